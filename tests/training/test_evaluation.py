import math
import random

import numpy as np
import pytest
import torch
import transformers
from scipy.stats import binomtest

from fodder_core.errors import FodderError
from mixes.documents import Documents
from training.evaluation.measures import (
    Losses,
    evaluate_questions,
    evaluate_sources,
    evaluate_texts,
    sample,
    wilson_interval,
)
from training.evaluation.needle import find_needles
from training.evaluation.questions import Question
from training.inference.language_model import LanguageModel, load_model

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model(unbroken):
    return load_model(unbroken, "cpu")


@pytest.fixture(scope="module")
def reference(unbroken):
    return transformers.AutoModelForCausalLM.from_pretrained(unbroken / "model")


@pytest.fixture(scope="module")
def smollm():
    try:
        return load_model(SMOLLM, "cpu")
    except FodderError as error:
        if "can't be had" not in str(error):
            raise
        pytest.skip(f"needs {SMOLLM} from the Hugging Face hub")


@torch.no_grad()
def nats(reference, context, continuation):
    tokens = torch.tensor([*context, *continuation])
    scores = reference(tokens[None, :-1]).logits[0].log_softmax(-1)
    return -scores.gather(1, tokens[1:, None])[len(context) - 1 :].sum().item()


def words(tokens):
    return " ".join(f"w{token}" for token in tokens)


def test_source_losses_equal_those_of_transformers_window_by_window(model, reference, recipe):
    documents = [document.tolist() for document in Documents(recipe.sources["web"].validation)]
    assert max(map(len, documents)) > model.context_length == 47
    expected = [
        sum(nats(reference, [[0, *tokens][start]], tokens[start : start + 47]) for start in range(0, len(tokens), 47))
        for tokens in documents
    ]
    losses = evaluate_sources(model, recipe.sources)["web"]
    assert losses.nats == pytest.approx(expected, rel=1e-5)
    assert losses.bits_per_byte == pytest.approx(sum(expected) / math.log(2) / (4 * sum(map(len, documents))), rel=1e-5)
    assert evaluate_texts(model, [words(tokens[:-1]) for tokens in documents]).nats == pytest.approx(expected, rel=1e-5)


def test_a_token_limit_bounds_the_work(model, recipe):
    assert 60 <= evaluate_sources(model, recipe.sources, max_tokens=60)["web"].tokens.sum() < 120
    cut = evaluate_texts(model, [words([7] * 999)], max_tokens=100)
    assert (cut.tokens.tolist(), cut.bytes.tolist()) == ([100], pytest.approx([299.6]))


def test_accuracy_and_answer_losses_equal_those_from_transformers(model, reference):
    draw = random.Random(0)
    items = [
        ([draw.randint(2, 99) for _ in range(5)], [draw.choices(range(2, 99), k=n) for n in (1, 2, 3)])
        for _ in range(9)
    ]
    questions = [
        Question(words(prompt), tuple(f" {words(c)}" for c in choices), at % 3)
        for at, (prompt, choices) in enumerate(items)
    ]
    expected = np.array([[nats(reference, prompt, choice) for choice in choices] for prompt, choices in items])
    per_character = expected / [[len(words(choice)) for choice in choices] for _, choices in items]
    rights = np.arange(9) % 3
    answers = evaluate_questions(model, questions)
    assert answers.correct.tolist() == (per_character.argmin(1) == rights).tolist()
    assert answers.correct_unnormalised.tolist() == (expected.argmin(1) == rights).tolist()
    assert answers.loss_per_character == pytest.approx(per_character[range(9), rights].mean(), rel=1e-5)
    assert evaluate_questions(model, questions, right_only=True).right.nats == pytest.approx(
        expected[range(9), rights], rel=1e-5
    )


def test_a_question_longer_than_the_context_loses_its_start_and_none_of_its_answer(model, reference):
    tokens = list(range(2, 72))
    answers = evaluate_questions(
        model, [Question(words(tokens[:cut]), (f" {words(tokens[cut:])}",), 0) for cut in (67, 10)]
    )
    last_window = nats(reference, tokens[22:23], tokens[23:])
    expected = [nats(reference, tokens[22:67], tokens[67:]), nats(reference, tokens[:10], tokens[10:23]) + last_window]
    assert answers.right.nats == pytest.approx(expected, rel=1e-5)
    assert (answers.shortened, len(answers.correct)) == (2, 0)


@pytest.mark.parametrize(("right", "count"), [(0, 10), (7, 20), (500, 500)])
def test_the_accuracy_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(np.arange(count) < right) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_margin_of_a_loss_agrees_with_a_bootstrap():
    draw = np.random.default_rng(0)
    tokens = draw.integers(1, 100, 400)
    losses = Losses(tokens * draw.normal(3, 0.5, 400), tokens, tokens)
    picks = draw.integers(400, size=(2000, 400))
    assert losses.margin == pytest.approx(1.96 * np.std(losses.nats[picks].sum(1) / tokens[picks].sum(1)), rel=0.06)


def test_a_sample_comes_from_the_whole_file():
    assert 400 < np.mean(sample(range(1000), 100)) < 600
    assert sample("abc", None) == sample("abc", 5) == ["a", "b", "c"]


def test_on_real_weights_logits_and_answer_losses_are_those_of_transformers(smollm):
    from training.batches import Piece, pack

    reference = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    question = Question("Question: What do bees make?\nAnswer:", (" paper clips", " honey"), 1)
    prompt, whole = tokenizer([question.prompt, question.prompt + " honey"]).input_ids
    with torch.no_grad():
        ours = smollm.network.encode(pack([Piece(np.array(whole), np.array(whole))], 99)) @ smollm.network.head().T
        torch.testing.assert_close(ours, reference(torch.tensor([whole])).logits[0], atol=1e-3, rtol=0)
    answers = evaluate_questions(smollm, [question])
    assert answers.correct.all()
    assert answers.right.nats[0] == pytest.approx(nats(reference, prompt, whole[len(prompt) :]), abs=1e-3)


def test_a_real_model_finds_needles(smollm):
    results = find_needles(smollm, [48], trials=1)
    assert np.mean([result.found for result in results]) >= 0.8
    with pytest.raises(FodderError, match="too short"):
        find_needles(smollm, [10])


def test_a_needle_lies_at_its_depth_in_a_prompt_of_the_right_length(smollm, monkeypatch):
    seen = []
    monkeypatch.setattr(LanguageModel, "score", lambda _, pieces: seen.extend(pieces) or (np.ones(1), np.zeros(1)))
    results = find_needles(smollm, [1000], haystack=np.array([40_000]), trials=1)
    for result, piece in zip(results, seen, strict=True):
        assert (len(piece.inputs), result.found) == (999, 0)
        assert np.flatnonzero(piece.inputs != 40_000)[0] == pytest.approx(1000 * result.depth, abs=40)
        assert piece.targets[piece.targets >= 0].tobytes() in piece.inputs.tobytes()
