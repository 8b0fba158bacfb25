"""Compares `fodder eval` with a direct computation in transformers, on real weights and real benchmark questions."""

import argparse
import platform
from pathlib import Path

import numpy as np
import torch
import transformers

from tools.data import DATA
from training.batches import Piece, pack
from training.evaluation.measures import evaluate_questions, evaluate_texts, sample
from training.evaluation.questions import Question, read_questions
from training.inference.language_model import load_model

BENCHMARKS = ("arc_easy_test", "piqa_validation")


class Reference:
    """Scores one continuation at a time, splitting its tokens from the prompt's as lm-eval does."""

    def __init__(self, name: str) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        # For SmolLM2, the AutoTokenizer of transformers 5 drops the rule in tokenizer.json that splits off digits.
        self.tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name)

    def nats(self, tokens: list[int], given: int) -> float:
        logits = self.model(torch.tensor([tokens[:-1]]), logits_to_keep=len(tokens) - given).logits[0]
        return torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[given:]), reduction="sum").item()

    def choice_nats(self, question: Question) -> np.ndarray:
        given = len(self.tokenizer.encode(question.prompt))
        return np.array(
            [self.nats(self.tokenizer.encode(question.prompt + choice), given) for choice in question.choices]
        )


def read_benchmark(data: Path, name: str, count: int) -> list[Question]:
    return sample(read_questions(f"{data}/labelled/benchmarks/{name}.jsonl.gz"), count)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=8, help="from each benchmark")
    options = parser.parse_args()
    ours, theirs = load_model(options.model, "cpu"), Reference(options.model)
    print(f"{options.model} in fp32 on {platform.machine()}, transformers {transformers.__version__}")

    text = "\n".join(question.prompt for question in read_benchmark(options.data, BENCHMARKS[0], 10))
    tokens = [ours.start_id, *theirs.tokenizer.encode(text, add_special_tokens=False), ours.tokenizer.eos_id]
    logits = ours.network.encode(pack([Piece(np.array(tokens), np.array(tokens))], len(tokens))) @ ours.network.head().T
    gap = (logits - theirs.model(torch.tensor([tokens])).logits[0]).abs().max()
    print(f"logits of {len(tokens)} tokens: largest difference {gap:.1e}")
    print(
        f"text: loss {evaluate_texts(ours, [text]).loss:.5f} against {theirs.nats(tokens, 1) / (len(tokens) - 1):.5f}"
    )

    for name in BENCHMARKS:
        questions = read_benchmark(options.data, name, options.questions)
        answers = evaluate_questions(ours, questions)
        losses = [theirs.choice_nats(q) / [len(choice) - 1 for choice in q.choices] for q in questions]
        correct = [loss.argmin() == q.right for loss, q in zip(losses, questions, strict=True)]
        right = np.mean([loss[q.right] for loss, q in zip(losses, questions, strict=True)])
        print(
            f"{name}: loss per character {answers.loss_per_character:.5f} against {right:.5f}, "
            f"same verdict on {np.sum(answers.correct == correct)} of {len(questions)}"
        )


if __name__ == "__main__":
    main()
