"""`train` and `eval` report one measure."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.made_up_corpus import write_source
from mixes.recipe import build_stage
from training.batches import IGNORED, Piece
from training.outputs import folders
from training.parallelism.batch_split import Split
from training.pretrain import train


@pytest.mark.parametrize("limit", [None, 70])
def test_the_validation_loss_of_a_run_is_that_of_eval(fodder, recipe, settings, tmp_path, limit):
    """The run is shorter than its validation set, and its documents are both shorter and longer than its context."""
    sources = {"web": write_source(tmp_path / "web", [90, 5, 200, 31, 7, 64, 12, 130, 50], 101)}
    short = recipe.model_copy(update={"sources": sources, "stages": [build_stage(sources, {"web": 1}, 300, 24)]})
    chosen = settings("checkpoints.at_end=false", *([f"validation.tokens={limit}"] if limit else []))
    summary = train(short, tmp_path / "run", chosen)
    assert not folders.list_checkpoints(tmp_path / "run")
    card = json.loads(fodder("eval", tmp_path / "run", "--json", *(["--max-tokens", limit] if limit else [])).out)
    assert summary.sources["web"].validation_loss == pytest.approx(card["sources"]["web"]["loss"], rel=1e-6)
    assert card["sources"]["web"]["tokens"] < 140 if limit else card["sources"]["web"]["tokens"] == 539


def test_eval_samples_as_many_tokens_by_default(fodder, settings):
    assert str(settings().validation.tokens) in fodder("eval", "--help").out


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(1, 4), st.integers(1, 50), st.integers(1, 4))
def test_packing_gives_each_piece_whole_to_one_rank_in_batches_of_one_shape(lengths, ranks, tokens, multiple):
    pieces = [Piece(np.full(length, at), np.full(length, at)) for at, length in enumerate(lengths)]
    by_rank = [Split(rank, ranks, tokens, multiple).pack(pieces, 30) for rank in range(ranks)]
    batches = [batch for of_rank in by_rank for batch in of_rank]
    assert len(set(map(len, by_rank))) == len({len(batch.inputs) for batch in batches}) == 1
    assert len(batches[0].inputs) % multiple == 0
    parts = [part for batch in batches for part in np.split(batch.targets, batch.boundaries[1:-1])]
    assert max(map(len, parts)) <= batches[0].max_length
    assert sorted((part[0], len(part)) for part in parts if part[0] != IGNORED) == list(enumerate(lengths))
