"""The pipeline's timetable, and the tokens and keys of context ranks."""

from itertools import accumulate, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from training.model.attention import Layout, attend
from training.objectives.tuning.packing import pack_examples
from training.parallelism.context_split import deal_chunks, find_runs
from training.parallelism.timetable import Pass, rank_passes, timetable


@given(st.integers(2, 6), st.integers(1, 4), st.integers(1, 25), st.booleans(), st.randoms())
def test_every_pass_is_taken_once_and_after_the_one_that_feeds_it(ranks, each, micro_batches, backward, random):
    costs = tuple(random.randint(1, 3) for _ in range(ranks * each))
    order = list(timetable(ranks, costs, micro_batches, backward))
    for at in range(micro_batches):
        there = [Pass(stage, at) for stage in range(len(costs))]
        back = [Pass(stage, at, True) for stage in reversed(range(len(costs))) if backward]
        assert [each for each in order if each.micro_batch == at] == there + back
    # Gradients are reduced after the last micro-batch, and a step ends with a rank's first stage.
    for stage in range(len(costs)):
        assert [each for each in order if each.stage == stage][-1] == (stage, micro_batches - 1, backward)
    for rank in range(ranks * backward):
        assert [each for each in order if each.stage % ranks == rank][-1].stage == rank


@pytest.mark.parametrize(("ranks", "each"), list(product([2, 4, 5], [1, 2, 8])))
def test_the_bubble_is_about_the_papers_whether_or_not_the_ranks_divide_the_micro_batches(ranks, each):
    for micro_batches in range(ranks, 4 * ranks + 2):
        work = 3 * each * micro_batches
        bubble = max(timetable(ranks, (1,) * ranks * each, micro_batches).values()) / work - 1
        papers = (ranks - 1) / (each * micro_batches)
        assert bubble == pytest.approx(papers, rel=0.25 if micro_batches % ranks else 1e-9)


@given(st.integers(2, 6), st.integers(1, 8), st.integers(1, 60))
def test_held_activations_do_not_grow_with_the_micro_batches_and_the_loss_holds_one(ranks, each, micro_batches):
    def most_held(passes):
        return max(accumulate(-1 if each.backward else 1 for each in passes))

    by_rank = [list(rank_passes(rank, ranks, ranks * each, micro_batches)) for rank in range(ranks)]
    assert max(map(most_held, by_rank)) < 2 * ranks * each
    assert most_held(one for one in by_rank[-1] if one.stage == ranks * each - 1) == 1


def test_a_rank_has_a_chunk_from_each_end():
    assert deal_chunks(np.arange(12), 3).tolist() == [[0, 1, 10, 11], [2, 3, 8, 9], [4, 5, 6, 7]]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.lists(st.integers(1, 7), min_size=1, max_size=3)), max_size=4),
    st.integers(2, 4),
)
def test_context_ranks_attend_as_a_whole_mask_does(rows, ranks):
    """Each row is a prompt and its responses. A token sees what comes before it in its response, and the prompt."""
    examples, owners = [], []
    for row, (shared, lengths) in enumerate(rows):
        zeros = np.zeros(shared + sum(lengths), int)
        examples.append(
            SimpleNamespace(inputs=zeros, targets=zeros, formatting=zeros > 0, shared=shared, lengths=lengths)
        )
        owners += [(row, -1)] * shared + [(row, at) for at, length in enumerate(lengths) for _ in range(length)]
    owners += [(-1, -1)] * (2 * ranks - len(owners) % (2 * ranks))
    row, response = torch.tensor(owners).T
    mask = ((row[:, None] == row) & ((response[:, None] == response) | (response < 0))).tril()
    queries, keys, values = torch.randn(3, len(owners), 1, 4, generator=torch.manual_seed(0))
    expected = (queries[:, 0] @ keys[:, 0].T / 2).masked_fill(~mask, -torch.inf).softmax(1) @ values[:, 0]

    batch, dealt = pack_examples(examples, [], 100, len(owners)), deal_chunks(np.arange(len(owners)), ranks)
    for rank, own in enumerate(dealt):
        boundaries, key_boundaries, needed = map(torch.from_numpy, find_runs(batch, rank, ranks))
        layout = Layout(boundaries, 100, None, None, key_boundaries, needed)
        output = attend(queries[own], keys[dealt.ravel()][needed], values[dealt.ravel()][needed], layout)
        torch.testing.assert_close(output[:, 0], expected[own])
