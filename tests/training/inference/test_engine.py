import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare
from transformers import TopPLogitsWarper

from fodder_core.errors import FodderError
from training.inference.cache import Cache
from training.inference.drawing import draw_tokens
from training.inference.engine import Request, generate, generate_as_ready
from training.inference.settings import Sampling


def prompt(length):
    return np.random.default_rng(length).integers(1, 256, length)


def tokens_of(network, requests, batch_size=None):
    return [[each.tokens for each in samples] for samples in generate(network, requests, batch_size)]


@pytest.fixture
def passes(monkeypatch):
    """For each forward pass, the count of running samples and the lengths of the new prompts."""
    seen, advance = [], Cache.advance

    def noting(self, tokens, prompts, shared):
        seen.append((len(tokens), [len(each) for each in prompts.values()]))
        return advance(self, tokens, prompts, shared)

    monkeypatch.setattr(Cache, "advance", noting)
    return seen


def test_greedy_output_is_that_of_transformers(network, their_model):
    cases, stops = [(1, 70), (130, 9), (7, 1), (64, 20), (65, 30), (3, 40)], [5, 17, 40, 99, 101, 200]
    requests = [Request(prompt(length), Sampling(max_tokens=most), frozenset(stops)) for length, most in cases]
    ours = [samples[0] for samples in generate(network, requests, batch_size=3)]
    for (length, most), completion in zip(cases, ours, strict=True):
        inputs = torch.from_numpy(prompt(length))[None]
        theirs = their_model.generate(
            inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=most, eos_token_id=stops
        )
        assert completion.tokens == theirs[0, length:].tolist()
        assert completion.finish_reason == ("stop" if completion.tokens[-1] in stops else "length")
    assert {completion.finish_reason for completion in ours} == {"stop", "length"}


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(1, 12), st.integers(1, 5)), min_size=1, max_size=6),
    st.integers(1, 9),
)
def test_any_batch_gives_the_probabilities_of_a_pass_without_a_cache(network, their_model, cases, batch_size):
    requests = [
        Request(prompt(length), Sampling(max_tokens=most, samples=samples, temperature=1), frozenset(range(30)))
        for length, most, samples in cases
    ]
    for request, completions in zip(requests, generate(network, requests, batch_size), strict=True):
        assert len(completions) == request.sampling.samples
        for completion in completions:
            whole, count = torch.tensor([*request.prompt, *completion.tokens]), len(completion.tokens)
            with torch.no_grad():
                logprobs = their_model(whole[None, :-1]).logits[0, -count:].log_softmax(-1)
            assert completion.logprob == pytest.approx(logprobs[range(count), whole[-count:]].sum().item(), abs=1e-3)


def test_a_draw_depends_on_its_seed_and_not_on_its_batch(network):
    sampling = Sampling(max_tokens=12, temperature=1.2, top_p=0.9, samples=3)
    requests = [Request(prompt(length), sampling, frozenset(range(20))) for length in (4, 33, 9)]
    together = tokens_of(network, requests)
    assert tokens_of(network, requests[::-1], batch_size=2) == together[::-1]
    assert len({tuple(tokens) for tokens in together[0]}) == 3
    fewer, reseeded = (
        Request(prompt(4), sampling.model_copy(update=change), frozenset(range(20)))
        for change in ({"samples": 1}, {"seed": -1})
    )
    assert tokens_of(network, [fewer]) == [together[0][:1]]
    assert tokens_of(network, [reseeded]) != together[:1]


@pytest.mark.parametrize(("temperature", "top_p"), [(1, 1), (0.5, 1), (2, 0.8), (1, 0.45), (1, 1e-9)])
def test_draws_follow_the_distribution_of_transformers(temperature, top_p):
    logits, count = torch.tensor([[0.3, 2.0, -1.0, 1.1, 0.0, 1.7, -np.inf, -0.4, 0.9, 1.3, 0.5]]), 4000
    expected = TopPLogitsWarper(top_p)(None, logits / temperature).double().softmax(-1)[0].numpy()
    sampling = Sampling(temperature=temperature, top_p=top_p)
    drawn = draw_tokens(logits.expand(count, -1), [sampling] * count, [np.random.default_rng(0)] * count)
    counts, possible = np.bincount(drawn, minlength=11), expected > 0
    assert (counts > 0).tolist() == possible.tolist()
    assert possible.sum() == 1 or chisquare(counts[possible], count * expected[possible]).pvalue > 0.01


def test_a_prompt_is_computed_once_for_all_its_samples(network, passes):
    tokens_of(network, [Request(prompt(50), Sampling(max_tokens=2, temperature=1, samples=5))], batch_size=3)
    assert passes == [(0, [50]), (3, []), (2, [])]


def test_a_new_request_takes_the_place_of_one_that_ends(network, passes):
    requests = [Request(prompt(length), Sampling(max_tokens=most)) for length, most in [(5, 5), (6, 1), (7, 2), (8, 1)]]
    assert [number for number, _ in generate_as_ready(network, requests, batch_size=2)] == [1, 2, 3, 0]
    assert passes == [(0, [5, 6]), (1, [7]), (2, []), (1, [8]), (1, [])]


def test_a_long_prompt_does_not_pad_a_whole_batch_past_the_memory_limit(network, passes, monkeypatch):
    requests = [Request(prompt(length), Sampling(max_tokens=2)) for length in (150, 5, 6, 7)]
    roomy = tokens_of(network, requests)
    passes.clear()
    monkeypatch.setattr("training.inference.cache._CPU_BYTES", 100 * Cache.bytes_per_token(network))
    assert tokens_of(network, requests) == roomy
    assert passes == [(0, [150]), (1, []), (0, [5, 6, 7]), (3, [])]


def test_a_reply_ends_with_the_context(network):
    [[completion]] = generate(network, [Request(prompt(197))])
    assert (len(completion.tokens), completion.finish_reason) == (3, "length")
    with pytest.raises(FodderError, match="has 200 tokens"):
        tokens_of(network, [Request(prompt(200))])


@pytest.mark.parametrize("temperature", [0, 1])
def test_damaged_weights_are_named(network, temperature):
    damaged = copy.deepcopy(network)
    damaged.norm.weight.data[0] = np.nan
    with pytest.raises(FodderError, match="not finite"):
        tokens_of(damaged, [Request(prompt(3), Sampling(temperature=temperature, top_p=0.9))])
