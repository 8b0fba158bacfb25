"""Which rank is named: for being slow, for a hang, and for a copy that differs."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from training.reliability import diagnosis
from training.reliability.checksums import checksum, find_odd_copies
from training.reliability.flight_recorder import Collective
from training.reliability.stragglers import WINDOW, Share, Stragglers


def among(pipeline_ranks):
    return Stragglers([Share(rank) for rank in pipeline_ranks], 1.25)


def named(stragglers, seconds, flops=None):
    noise = np.random.default_rng(0).uniform(0.97, 1.03, (len(seconds), WINDOW))
    work = np.ones_like(noise) * np.array(flops or [1e9] * len(seconds))[:, None]
    return [straggler.rank for straggler in stragglers.find(np.array(seconds)[:, None] * noise, work)]


def test_a_slow_rank_is_named_once_and_again_after_it_has_recovered():
    stragglers, slow = among([0] * 4), [1, 1, 1.4, 1]
    assert [named(stragglers, seconds) for seconds in (slow, slow, [1] * 4, slow)] == [[2], [], [], [2]]


def test_more_layers_or_more_tokens_make_no_straggler():
    assert named(among([0, 1, 0, 1]), [1, 3, 1, 3]) == []
    assert named(among([0, 1, 0, 1]), [1, 3, 2, 3]) == [2]
    assert named(among([0, 0]), [1, 3], flops=[1e9, 3e9]) == []
    assert named(among([0, 0]), [0.2, 3], flops=[0, 3e9]) == []


def test_a_pause_or_a_few_milliseconds_make_no_straggler():
    seconds = np.ones((2, WINDOW))
    seconds[1, :3] = 100
    assert among([0, 0]).find(seconds, np.ones_like(seconds)) == []
    assert named(among([0, 0]), [0.005, 0.015]) == []


def test_a_pipeline_rank_without_peers_is_compared_with_its_past():
    stragglers = Stragglers([Share(0, 1, 9), Share(1, 2), Share(2, 1, 9)], 1.25)
    windows = ([1, 2, 9], [1, 2, 3], [2, 4, 6], [1, 3, 3])
    assert [named(stragglers, seconds) for seconds in windows] == [[], [], [], [1]]
    stragglers.forget_the_past()
    assert named(stragglers, [4, 1, 1]) == []


def test_a_pipeline_rank_that_is_slow_from_the_start_is_named_if_its_layers_cannot_explain_it():
    shares = [Share(0, 0, 4), Share(1, 2), Share(2, 3), Share(3, 1, 4)]
    runs = ([0.1, 2, 3, 5], [4, 2, 3, 1], [1, 3, 3, 2], [1, 2, 3, 9])
    assert [named(Stragglers(shares, 1.25), seconds) for seconds in runs] == [[], [], [1], [3]]


def said(*collectives, is_blocked=True):
    return diagnosis.Testimony(activity="step 7", place="loader", collectives=collectives, is_blocked=is_blocked)


def test_the_collective_that_is_named_is_one_that_the_stuck_rank_is_missing_from():
    everyone, left, right = (
        Collective(f"c{len(ranks)}{ranks[0]}", "g", ranks) for ranks in ([0, 1, 2, 3], [0, 1], [2, 3])
    )
    waiting = {0: said(everyone), 1: said(left), 2: said(right)}
    for stuck in ({}, {3: said()}, {3: said(right, is_blocked=False)}):
        ranks, cause = diagnosis.diagnose(waiting | stuck, list("abcd"))
        assert ranks == [3]
        assert "rank 3 on d" in cause and "Rank 2 waits in c22" in cause
    assert diagnosis.diagnose(waiting | {3: said(right)}, list("abcd"))[0] == []


@given(st.sampled_from([torch.float32, torch.bfloat16]), st.integers(0, 127), st.integers(0, 7))
def test_any_flipped_bit_changes_the_checksum(dtype, byte, bit):
    weight = torch.randn(8, 8, generator=torch.Generator().manual_seed(0)).to(dtype)
    flipped = weight.clone()
    flipped.view(torch.uint8).view(-1)[byte] ^= 1 << bit
    assert checksum(flipped) != checksum(weight)


@pytest.mark.parametrize(
    ("sums", "odd"), [([1, 1, 1], []), ([2, 1, 1], [0]), ([1, 2], [0, 1]), ([1, 1, 2, 2], [0, 1, 2, 3])]
)
def test_a_majority_tells_which_copy_is_wrong(sums, odd):
    faults = find_odd_copies({rank: {"shared": value, f"own{rank}": rank} for rank, value in enumerate(sums)})
    assert faults == ([("shared", odd)] if odd else [])
