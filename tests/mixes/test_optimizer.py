import itertools
import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fodder_core.errors import FodderError
from mixes.laws.mix_fitting import fit_mix_law
from mixes.laws.mixing import MixRuns
from mixes.optimizer import optimize_mix
from mixes.optimizer_outputs import optimize_recipe
from mixes.optimizer_request import MixRequest
from mixes.optimizer_space import MixSpace
from mixes.selection import Cell
from mixes.stored import save_json
from tests.mixes.inventories import make_inventory

SOURCES = ["code", "general", "reasoning"]
HEIGHTS = np.array([0.2, 0.9, 0.5])
GRID = np.array([(a, b, 200 - a - b) for a, b in itertools.product(range(201), repeat=2) if a + b <= 200]) / 200


def true_losses(weights):
    return 2 + HEIGHTS / (weights + 0.02) ** 0.3


def bowl(weights):
    """None of the law's own forms."""
    return 3 + ((weights - [0.2, 0.5, 0.3]) ** 2).sum(axis=1, keepdims=True)


def law_of(losses_of, weights, noise=0.0, **fields):
    losses = losses_of(weights)
    losses = losses + noise * np.random.default_rng(1).normal(size=losses.shape)
    targets = SOURCES[: losses.shape[1]]
    return fit_mix_law(
        MixRuns(sources=SOURCES, targets=targets, weights=weights.tolist(), losses=losses.tolist(), **fields)
    )


@pytest.fixture(scope="module")
def measured():
    return np.random.default_rng(0).dirichlet(np.ones(3), 48)


@pytest.fixture(scope="module")
def law(measured):
    return law_of(true_losses, measured, noise=0.002)


def weights_of(optimum):
    return np.array([optimum.weights[source] for source in SOURCES])


@pytest.mark.parametrize(
    ("wishes", "importance", "allowed"),
    [
        ({}, [1, 1, 1], GRID[:, 0] >= 0),
        ({"targets": "CODE=3,loss_general"}, [3, 1, 0], GRID[:, 0] >= 0),
        ({"min_weights": "code=40%"}, [1, 1, 1], GRID[:, 0] >= 0.4),
        ({"max_weights": {"general": 0.2}}, [1, 1, 1], GRID[:, 1] <= 0.2),
    ],
)
def test_the_known_optimum_is_found(law, wishes, importance, allowed):
    best = GRID[allowed][(true_losses(GRID[allowed]) @ importance).argmin()]
    assert weights_of(optimize_mix(law, MixRequest(**wishes))) == pytest.approx(best, abs=0.02)


def test_the_optimum_of_a_law_of_another_form_is_found(measured):
    assert weights_of(optimize_mix(law_of(bowl, measured), MixRequest())) == pytest.approx([0.2, 0.5, 0.3], abs=0.02)


def test_the_interval_holds_the_true_gain(law):
    other = np.array([0.7, 0.1, 0.2])
    optimum = optimize_mix(law, MixRequest(), baselines={"natural": dict(zip(SOURCES, other, strict=True))})
    low, high = optimum.baselines["natural"].interval
    assert 0 < low < true_losses(other).mean() - true_losses(weights_of(optimum)).mean() < high


def test_a_short_source_is_capped_and_its_repeats_are_discounted(law):
    sizes = {"code": 1e12, "general": 1e7, "reasoning": 1e12}
    capped = optimize_mix(law, MixRequest(tokens="1B", max_epochs=4), sizes)
    assert capped.epochs["general"] == pytest.approx(4)
    free = optimize_mix(law, MixRequest(tokens="1B"), dict.fromkeys(SOURCES, 1e12))
    repeated = optimize_mix(law, MixRequest(tokens="1B", max_epochs=1000), sizes)
    assert 0.04 < repeated.weights["general"] < free.weights["general"] - 0.1
    assert free.loss < repeated.loss < capped.loss


def test_repeats_that_the_runs_went_through_are_not_discounted_again(measured):
    law = law_of(true_losses, measured[:16], simulated_tokens=1e9)
    short = optimize_mix(law, MixRequest(tokens="1B", max_epochs=1000), dict.fromkeys(SOURCES, 1e7))
    assert short.weights == optimize_mix(law, MixRequest()).weights


def test_the_mix_stays_within_what_was_measured_and_says_so(measured):
    narrow = measured[measured[:, 1] < 0.25]
    optimum = optimize_mix(law_of(true_losses, narrow), MixRequest())
    assert optimum.weights["general"] == pytest.approx(narrow[:, 1].max())
    assert "edge of what was measured" in optimum.warnings[-1]


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"tokens": 2000}, "largest budget that would work is 1,200 tokens"),
        ({"tokens": 1000, "min_weights": "code=0.5"}, '"code" can\'t fill its least weight.* 800 tokens'),
        ({"min_weights": "code=0.6,general=0.6"}, "least weights sum to 1.2"),
        ({"max_weights": "cod=0.5"}, 'no source "cod"'),
        ({"targets": "code=0"}, "one must be above zero"),
    ],
)
def test_an_impossible_request_is_explained(law, wishes, message):
    with pytest.raises(FodderError, match=message):
        optimize_mix(law, MixRequest(**wishes), dict.fromkeys(SOURCES, 100))


@given(st.lists(st.tuples(st.floats(0, 0.3), st.floats(0, 1)), min_size=2, max_size=6))
def test_sampled_mixes_keep_to_their_bounds(bounds):
    space = MixSpace(*np.sort(bounds, axis=1).T)
    assume(not space.is_empty)
    mixes = space.sample(8, np.random.default_rng(0))
    assert mixes.sum(axis=1) == pytest.approx(1)
    assert ((mixes >= space.low) & (mixes <= space.high)).all()


def test_without_a_corpus_the_command_gives_weights_and_baselines(fodder, law, tmp_path):
    save_json(law, str(tmp_path / "law.json"))
    (tmp_path / "sizes.csv").write_text("Source;Tokens\ncode;1B\nGeneral;8B\nreasoning;1B\n")
    command = ("mix", "optimize", tmp_path / "law.json", "--sizes", tmp_path / "sizes.csv")
    assert "--tokens" in fodder(*command).err
    optimum = json.loads(fodder(*command, "--tokens", "20B", "--json").out)
    assert optimum["epochs"]["reasoning"] == pytest.approx(4)
    assert optimum["baselines"]["natural"]["weights"] == pytest.approx({"code": 0.1, "general": 0.8, "reasoning": 0.1})
    assert list(optimum["baselines"]) == ["natural", "unimax", "llama3"]
    (tmp_path / "sizes.csv").write_text("source,tokens\ncode,1B\n,8B\n")
    assert 'line 3: "source" is empty' in fodder(*command, "--tokens", "20B").err


def test_the_cap_on_epochs_holds_for_documents_that_two_sources_share(law, tmp_path):
    make_inventory(tmp_path, {Cell("web", "general"): 90, Cell("web", "code"): 10})
    shared = {"reasoning": {"domain": "code"}}
    request = MixRequest(tokens=20_000, sequence_length=16, sources=shared)
    optimum, recipe = optimize_recipe(law, request, [str(tmp_path)])
    draws = recipe.stages[0].mix
    assert draws["code"].epochs + draws["reasoning"].epochs == pytest.approx(4, abs=0.01)
    assert not optimum.baselines["unimax"].allowed
    with pytest.raises(FodderError, match="share documents"):
        optimize_recipe(law, MixRequest(tokens=43_000, sources=shared), [str(tmp_path)])
