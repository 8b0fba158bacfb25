from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fodder_core.errors import FodderError
from mixes.documents import Documents
from mixes.recipe import build_stage
from training.batches import IGNORED
from training.objectives.pretraining.loader import interleave, scatter
from training.objectives.pretraining.streams import SourceStream
from training.parallelism.batch_split import Split
from training.pretrain import plan_pretraining


def all_work(plan, split):
    return [plan.work(number + 1, split) for number in range(plan.schedule.steps)]


def real_targets(works):
    return [
        target for work in works for batch in work.batches for target in batch.targets.tolist() if target != IGNORED
    ]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=8))
def test_interleaving_keeps_each_group_in_order_and_near_its_share(counts):
    edges = [0, *accumulate(counts)]
    order = np.array([interleave(place, edges) for place in range(edges[-1])])
    for low, high in pairwise(edges):
        inside = (low <= order) & (order < high)
        assert order[inside].tolist() == list(range(low, high))
        assert np.all(np.abs(inside.cumsum() - np.linspace(0, high - low, len(order) + 1)[1:]) <= 1.5)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=8), st.integers(1, 50))
def test_scattering_permutes_each_group_within_windows_and_leaves_the_last_place(counts, window):
    edges = [0, *accumulate(counts)]
    order = [scatter(place, edges, window, 0) for place in range(edges[-1])]
    for low, high in pairwise(edges):
        for first in range(low, high, window):
            stop = min(first + window, high)
            assert sorted(order[first:stop]) == list(range(first, stop))
    assert order[-1:] == list(range(edges[-1]))[-1:]


def test_neighbouring_sequences_seldom_follow_each_other():
    order = [scatter(place, [0, 1000], 500, 0) for place in range(1000)]
    assert (np.abs(np.diff(order)) == 1).sum() < 20


@pytest.mark.parametrize("limit", [2**20, 13, 3])
def test_each_epoch_has_every_document_once_in_a_new_order(recipe, limit):
    documents = Documents(recipe.sources["web"].files)
    stream = SourceStream(documents, 0, "seed", limit)
    epochs = [[piece.targets.tolist() for piece in stream.read(n * documents.tokens, documents.tokens)] for n in (0, 1)]
    stored = [document.tolist() for document in documents]
    assert sorted(epochs[0]) == sorted(epochs[1]) == sorted(stored)
    assert stored != epochs[0] != epochs[1]


@given(offset=st.integers(1, 700), count=st.integers(1, 300))
def test_any_stretch_of_a_stream_is_a_slice_of_the_whole_with_inputs_one_behind(recipe, offset, count):
    documents = Documents(recipe.sources["code"].files)
    whole = np.concatenate([piece.targets for piece in SourceStream(documents, 0, "seed", 4).read(0, 1000)])
    inputs, targets = map(np.concatenate, zip(*SourceStream(documents, 0, "seed", 4).read(offset, count), strict=True))
    assert targets.tolist() == whole[offset : offset + count].tolist()
    assert inputs.tolist() == whole[offset - 1 : offset + count - 1].tolist()


@given(share=st.floats(0.001, 0.999), tokens=st.integers(1, 900), length=st.integers(2, 70), ramp=st.integers(1, 900))
def test_the_tokens_drawn_are_exactly_those_of_the_recipe(recipe, settings, share, tokens, length, ramp):
    stage = build_stage(recipe.sources, {"web": share, "code": 1 - share}, tokens, length)
    early = f"batch.ramp=[{{until_tokens: {ramp}, tokens: 40, sequence_length: 10}}]"
    works = all_work(plan_pretraining(recipe.model_copy(update={"stages": [stage]}), settings(early)), Split())
    assert sum((work.drawn for work in works), Counter()) == Counter({n: draw.tokens for n, draw in stage.mix.items()})
    expected = [
        piece.targets
        for name, draw in stage.mix.items()
        for piece in SourceStream(Documents(recipe.sources[name].files), 0, f"0 {name}").read(0, draw.tokens)
    ]
    assert Counter(real_targets(works)) == Counter(np.concatenate(expected).tolist())


@pytest.mark.parametrize(("ranks", "micro_batch_tokens"), [(1, 31), (2, 1000), (5, 1)])
def test_the_order_depends_on_the_seed_and_not_on_the_ranks(recipe, settings, ranks, micro_batch_tokens):
    plan = plan_pretraining(recipe, settings())
    by_rank = [all_work(plan, Split(rank, ranks, micro_batch_tokens)) for rank in range(ranks)]
    for alone, *shared in zip(all_work(plan, Split()), *by_rank, strict=True):
        assert real_targets(shared) == real_targets([alone])
        assert len({tuple(len(batch.inputs) for batch in work.batches) for work in shared}) == 1
    assert real_targets(all_work(plan_pretraining(recipe, settings("seed=1")), Split())) != real_targets(
        all_work(plan, Split())
    )


def test_a_piece_ends_where_its_document_does(recipe, settings):
    for work in all_work(plan_pretraining(recipe, settings()), Split()):
        for batch in work.batches:
            assert set(np.flatnonzero(batch.targets == 0) + 1) <= set(batch.boundaries)
            assert batch.attended_pairs == (batch.positions + 1)[batch.targets != IGNORED].sum()


def test_a_token_outside_the_vocabulary_is_named_before_it_reaches_the_model(recipe, settings):
    narrow = recipe.model_copy(update={"tokenizer": recipe.tokenizer.model_copy(update={"vocab_size": 5})})
    with pytest.raises(FodderError, match="not among the tokenizer's 5"):
        plan_pretraining(narrow, settings()).work(1, Split())
