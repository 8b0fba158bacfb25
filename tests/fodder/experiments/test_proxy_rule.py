import pytest

from fodder.experiments.proxy_rule import with_proxy_defaults
from training.settings import TrainSettings


def proxy(width=64, tokens=1_000_000, **given):
    return with_proxy_defaults(TrainSettings.model_validate(given), tokens, width)


@pytest.mark.parametrize(("width", "best"), [(32, 0.024), (64, 0.012), (96, 0.012)])
def test_a_narrow_proxy_gets_a_rate_that_is_nearest_to_the_best_of_a_sweep_in_doublings(width, best):
    assert best / 2**0.5 < proxy(width).optimizer.learning_rate < best * 2**0.5


@pytest.mark.parametrize(("width", "papers"), [(4096, 3e-4), (8192, 1.5e-4)])
def test_a_wide_proxy_gets_the_papers_rate(width, papers):
    assert proxy(width).optimizer.learning_rate == papers


def test_a_short_run_gets_a_thousand_steps_unless_they_would_be_too_small():
    assert [proxy(tokens=tokens).batch.tokens for tokens in (100_000, 1_000_000)] == [512, 1000]


def test_what_the_user_sets_is_kept():
    settings = proxy(optimizer={"learning_rate": 0.001, "decay": "cosine"}, batch={"tokens": 4096})
    optimizer = settings.optimizer
    assert (optimizer.learning_rate, optimizer.decay, settings.batch.tokens) == (0.001, "cosine", 4096)
    assert optimizer.final_rate_share == 0
