# ruff: noqa: F811
import json

import pytest

from tests.training.inference.conftest import base_folder, their_model  # noqa: F401
from tests.training.ranks.group import run_fodder
from tests.training.ranks.writing import PROMPTS, refusal, write
from training.inference.quantized import write_quantized
from training.pretrain import train


def assert_same_replies(results, wanted):
    assert results[1:] == [None] * (len(results) - 1)
    assert [tokens for tokens, _ in results[0]] == [tokens for tokens, _ in wanted]
    assert [logprob for _, logprob in results[0]] == pytest.approx([logprob for _, logprob in wanted], rel=1e-4)


@pytest.mark.parametrize(
    ("count", "tensor_parallel", "micro_batches"), [(2, 2, None), (2, 1, 1), (3, None, None), (4, 2, 3), (4, 1, 9)]
)
def test_tensor_and_pipeline_ranks_write_what_one_rank_does(ranks, base_folder, count, tensor_parallel, micro_batches):
    assert_same_replies(ranks(count).run(write, base_folder, tensor_parallel, micro_batches), write(base_folder))


def test_an_fp8_model_has_the_same_scales_however_it_is_split(ranks, base_folder, tmp_path):
    write_quantized(base_folder, tmp_path)
    assert_same_replies(ranks(4).run(write, tmp_path), write(tmp_path))


def test_a_checkpoint_with_tied_embeddings_is_split_too(ranks, recipe, settings, tmp_path):
    train(recipe, tmp_path, settings("model.shape.tied_embeddings=true"), stop_at_tokens=1)
    prompts = ["w3 w4", "w9", "w50 w1 w7"]
    assert_same_replies(ranks(4).run(write, tmp_path, 2, None, prompts), write(tmp_path, prompts=prompts))


def test_the_command_writes_one_ranks_file(ranks, base_folder, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"prompt": text}) + "\n" for text in [*PROMPTS, "x " * 300]))
    arguments = ["generate", base_folder, "--input", tmp_path / "in.jsonl", "--max-tokens", 6, "--device", "cpu"]
    run_fodder(*arguments, "--output", tmp_path / "one.jsonl")
    ranks(4).run(run_fodder, *arguments, "--output", tmp_path / "four.jsonl")
    assert (tmp_path / "four.jsonl").read_text() == (tmp_path / "one.jsonl").read_text()


def test_an_error_on_the_first_rank_lets_the_others_go(ranks, base_folder):
    message, other = ranks(2).run(refusal, base_folder, None, None, ["A", "x " * 300])
    assert ("room for a reply" in message, other) == (True, None)


def test_a_split_that_the_model_does_not_allow_is_refused(ranks, base_folder):
    assert all("key-value heads (2)" in message for message in ranks(4).run(refusal, base_folder, 4))
    assert "must divide the ranks (1)" in refusal(base_folder, 2)
