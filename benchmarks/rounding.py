"""Shows why greedy replies in bf16 part from those of transformers, by measuring both against fp32.

Run it from the repository's root: python benchmarks/rounding.py [--model MODEL]

transformers writes greedy replies in bf16. Fodder's cache is then led along the same tokens, so that every place can
be compared. So is transformers itself, in one pass without its cache.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor

from training.inference.cache import Cache
from training.inference.language_model import load_model
from training.model.llama import Llama
from training.outputs.folders import find_export

PROMPTS, PROMPT_TOKENS, REPLY_TOKENS = 16, 32, 32


def follow(network: Llama, prompts: np.ndarray, replies: Tensor) -> Tensor:
    """The logits before each token of the replies."""
    cache, rows = Cache(network), range(len(prompts))
    logits = [cache.advance({}, dict(enumerate(prompts)), ())]
    for tokens in replies.T[:-1].tolist():
        logits.append(cache.advance(dict(zip(rows, tokens, strict=True)), {}, ()))
    return torch.stack(logits, 1)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    folder = find_export(parser.parse_args().model)
    ours = load_model(folder, "cpu", "bf16")
    [text] = ours.encode([(Path(__file__).parents[1] / "fodder/demo_crawl/texts/history.txt").read_text()])
    prompts = np.resize(text, (PROMPTS, PROMPT_TOKENS))

    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    theirs.generation_config = transformers.GenerationConfig(
        max_new_tokens=REPLY_TOKENS, output_logits=True, return_dict_in_generate=True
    )
    written = theirs.generate(inputs := torch.from_numpy(prompts), attention_mask=torch.ones_like(inputs))
    replies, whole = written.sequences[:, PROMPT_TOKENS:], written.sequences[:, :-1]
    contenders = {
        "transformers": torch.stack(written.logits, 1),
        "transformers, no cache": theirs(whole, logits_to_keep=REPLY_TOKENS).logits,
        "Fodder": follow(ours.network, prompts, replies),
    }
    exact = theirs.float()(whole, logits_to_keep=REPLY_TOKENS).logits.log_softmax(-1)
    print(f"{replies.numel()} tokens, torch {torch.__version__}, transformers {transformers.__version__}")
    for name, logits in (contenders | {"transformers, fp32": exact}).items():
        divergence = (exact.exp() * (exact - logits.float().log_softmax(-1))).sum(-1).mean()
        chosen = logits.argmax(-1)
        gaps = (exact.gather(2, chosen[..., None]) - exact.gather(2, replies[..., None])).abs()
        print(
            f"{name}: KL from fp32 {divergence:.2e} nats. Its token is not fp32's at "
            f"{(chosen != exact.argmax(-1)).sum()} places, and not the reply's at {(chosen != replies).sum()}, in "
            f"{(chosen != replies).any(1).sum()} of {PROMPTS} replies. In fp32 those are within {gaps.max():.2f} nats."
        )
    top = exact.topk(2).values
    print(f"The median gap between the two likeliest tokens is {(top[..., 0] - top[..., 1]).median():.2f} nats.")
    print(f"The median top logit is {contenders['transformers'].amax(-1).median():.1f}.")


if __name__ == "__main__":
    main()
