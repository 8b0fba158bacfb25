import pytest

from fodder_core.errors import FodderError
from fodder_core.settings import build_settings
from mixes.documents import Documents
from mixes.plan import Plan
from mixes.recipe import load_recipe, save_recipe
from mixes.selection import Cell, Selection, grade
from mixes.staging import plan_recipe
from tests.mixes.inventories import make_inventory

# Twenty steps of one band for English code, and twenty of a lower one for German. Each cell has 100 tokens.
CELLS = {
    Cell("web", domain, language, band, year, None, band + step / 20): 1
    for domain, language, band in (("code", "en", 2), ("multilingual", "de", 1))
    for year in (2023, 2024)
    for step in range(20)
}


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    return make_inventory(tmp_path_factory.mktemp("tokens"), CELLS)


def scores(source):
    return sorted({list(CELLS)[document[0] - 1].score for document in Documents(source.files)})


def plan(inventory, **values):
    return plan_recipe(inventory, build_settings(Plan, {"sequence_length": 4, "mix": "natural"} | values))


def test_a_quantile_takes_its_share_of_each_language_from_within_one_band(inventory, tmp_path):
    recipe = plan(inventory, sources={"best": {"min_quantile": "90%"}, "rest": {"max_quantile": 0.9}})
    save_recipe(recipe, tmp_path / "recipe.json")
    best, rest = load_recipe(tmp_path / "recipe.json").sources.values()
    assert scores(best) == [1.9, 1.95, 2.9, 2.95]
    assert (best.unique_tokens, rest.unique_tokens, len(Documents(best.validation))) == (800, 7200, 8)


@pytest.mark.parametrize(("quantile", "steps"), [(0, 20), (0.52, 10), (0.525, 10), (0.53, 9)])
def test_a_bound_takes_the_nearer_edge_of_a_step(inventory, quantile, steps):
    above, below = Selection(min_quantile=quantile), Selection(max_quantile=quantile)
    assert (inventory.unique_tokens(above), inventory.unique_tokens(below)) == (400 * steps, 400 * (20 - steps))


def test_annealing_favours_the_best_quarter_of_one_band(inventory):
    recipe = plan(inventory, stages=[{"kind": "anneal", "tokens": "10%"}])
    assert scores(recipe.sources["best-code"]) == [2.75, 2.8, 2.85, 2.9, 2.95]


def test_later_stages_stay_within_the_quantiles_of_the_mix(inventory):
    sources = {"middle": {"domain": "code", "min_quantile": 0.5, "max_quantile": 0.7}}
    recipe = plan(inventory, sources=sources, stages=[{"kind": "anneal", "tokens": "10%", "recent": 0.2}])
    assert scores(recipe.sources["recent"]) == [2.5, 2.55, 2.6, 2.65]
    assert scores(recipe.sources["best-code"]) == [2.65]


def test_tokens_with_bands_alone_refuse_a_quantile_and_unscored_ones_meet_none(tmp_path):
    cells = {Cell("old", "general", "en", 2): 1, Cell("books", "general", "en"): 1}
    inventory = make_inventory(tmp_path, cells | {Cell("new", "general", "en", 2, score=2.5): 1})
    with pytest.raises(FodderError, match='"old" have only quality bands'):
        inventory.mask(Selection(min_quantile=0.5))
    assert inventory.mask(Selection(dataset=["books", "new"], min_quantile=0)).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("score", "expected"), [(-1, (0, 0)), (1.99, (1, 1.95)), (2, (2, 2)), (9, (4, 5)), (float("nan"), (None, None))]
)
def test_a_step_lies_in_its_band(score, expected):
    assert grade(score) == expected
