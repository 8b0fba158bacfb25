import json

import numpy as np
import pytest

from fodder_core.errors import FodderError
from mixes.laws.repetition import C4_BASE, effective, repetition_loss
from mixes.laws.runs import read_runs
from mixes.laws.scaling import Query
from mixes.laws.scaling_kinds import fit_scaling_law

TRUE = {"E": 1.7, "A": 400.0, "B": 410.0, "alpha": 0.34, "beta": 0.28}


def true_loss(params, tokens):
    return 1.7 + 400 / params**0.34 + 410 / tokens**0.28


def true_optimum(flops):
    params = np.geomspace(1e5, 1e13, 200_001)
    return params[true_loss(params, flops / 6 / params).argmin()]


def isoflop_runs(budgets=(1e18, 1e19, 1e20, 1e21), noise=0.0):
    flops = np.repeat(budgets, 5)
    params = np.outer([true_optimum(budget) for budget in budgets], 2 ** np.linspace(-1.5, 1.5, 5)).ravel()
    tokens = flops / 6 / params
    losses = true_loss(params, tokens) * (1 + noise * np.random.default_rng(0).normal(size=len(flops)))
    return {"flops": flops, "params": params, "tokens": tokens, "loss": losses}


def fit(kind, path, *where, draws=0, **options):
    return fit_scaling_law(kind, read_runs(str(path), where), draws=draws, **options)


def test_isoflop_gives_llama_3s_flagship(fodder, shared_data, tmp_path):
    runs, law = shared_data / "experiments/llama3_isoflops.csv", tmp_path / "law.json"
    assert fodder("scaling", "fit", runs, "--law", "isoflop", "--output", law).code == 0
    predicted = json.loads(fodder("scaling", "predict", law, "--flops", "4.0e25", "--json").out)
    assert json.loads(law.read_text())["constants"]["alpha"] == pytest.approx(0.537, rel=0.01)
    assert predicted["tokens"] == pytest.approx(16.55e12, rel=0.01)
    assert predicted["params"] == pytest.approx(402e9, rel=0.01)


def test_parametric_gives_epochs_constants(shared_data):
    law = fit("parametric", shared_data / "experiments/chinchilla_points.csv")
    published = {"E": 1.8172, "A": 477.84, "B": 2143.86, "alpha": 0.3473, "beta": 0.3672}
    assert law.constants == pytest.approx(published, rel=0.01)


def test_repetition_gives_the_published_decays(shared_data):
    law = fit("repetition", shared_data / "experiments/datablations_repeats.csv")
    assert (law.constants["Rd"], law.constants["Rn"]) == pytest.approx((15.387756, 5.309743), rel=0.02)


def test_the_repetition_formula_gives_the_papers_worked_example():
    constants = {**C4_BASE, "Rd": 15.387756, "Rn": 5.309743}
    assert repetition_loss(constants, 6.34e9, 242e9, 25e9) == pytest.approx(2.2256440889984477)
    assert effective(np.array([0, 50, 1e9]), 100, decay=15) == pytest.approx([0, 50, 1600])


@pytest.mark.parametrize(("first_step", "least", "most"), [("params-tokens", 0, 0.04), ("flops", 0.08, 1)])
def test_downstream_predicts_the_olmo_targets_and_a_line_in_flops_does_not(shared_data, first_step, least, most):
    path = shared_data / "experiments/olmo_ladder.csv"
    law = fit("downstream", path, first_step=first_step)
    assert max(run.params for run in law.runs) < 2e9
    for run in ("7B-4T", "13B-5T"):
        target = read_runs(str(path), ["split=target", f"run={run}"])
        predicted = law.predict(Query(params=target.numbers("params")[-1], tokens=target.numbers("tokens")[-1]))
        errors = [predicted[name] - target.numbers(name)[-5:].mean() for name in target.prefixed("acc_").values()]
        assert least < np.abs(errors).mean() < most


def test_several_corpora_must_be_told_apart(shared_data):
    path = shared_data / "experiments/marin_isoflops.csv"
    with pytest.raises(FodderError, match="--where dataset=comma"):
        fit("isoflop", path)
    assert fit("isoflop", path, "Dataset=DCLM").constants["alpha"] == pytest.approx(0.552, abs=0.001)


@pytest.mark.parametrize("kind", ["isoflop", "parametric"])
@pytest.mark.parametrize("missing", ["flops", "params", "tokens"])
def test_a_made_up_law_is_recovered_from_any_two_scale_columns(write_runs, kind, missing):
    columns = isoflop_runs()
    del columns[missing]
    law = fit(kind, write_runs(**columns))
    best = true_optimum(1e23)
    assert law.predict(Query(flops=1e23))["params"] == pytest.approx(best, rel=0.03)
    assert law.predict(Query(params=1e9, tokens=2e10))["loss"] == pytest.approx(true_loss(1e9, 2e10), rel=0.005)


@pytest.mark.parametrize(("kind", "budgets"), [("isoflop", 3), ("isoflop", 6), ("parametric", 6)])
def test_intervals_hold_the_truth_and_widen_with_noise(write_runs, kind, budgets):
    widths = []
    for noise in (0.0003, 0.002):
        law = fit(kind, write_runs(**isoflop_runs(np.geomspace(1e18, 1e21, budgets), noise)), draws=40)
        low, high = law.predict(Query(flops=1e22))["intervals"]["params"]
        widths.append(np.log(high / low))
    assert low < true_optimum(1e22) < high
    assert widths[1] > 2 * widths[0] > 0


def test_repetition_fits_its_own_base_where_the_papers_does_not_describe_the_runs(write_runs):
    params, unique, epochs = (axis.ravel() for axis in np.meshgrid([2e7, 1e8, 1e9], [1e8, 1e9, 4e9], [1, 4, 16, 64]))
    tokens = unique * epochs
    losses = repetition_loss({**TRUE, "Rd": 6.0, "Rn": 3.0}, params, tokens, unique)
    law = fit("repetition", write_runs(params=params, tokens=tokens, unique_tokens=unique, loss=losses))
    assert law.base == "fit"
    assert law.constants == pytest.approx({**TRUE, "Rd": 6.0, "Rn": 3.0}, rel=0.02)
    short = law.predict(Query(flops=1e21, unique_tokens=5e9))
    sizes = np.geomspace(1e7, 1e11, 20_000)
    assert short["loss"] == pytest.approx(repetition_loss(law.constants, sizes, 1e21 / 6 / sizes, 5e9).min())


def test_a_diverged_run_is_named_and_left_out(write_runs):
    columns = isoflop_runs()
    clean = fit("isoflop", write_runs(**{name: np.delete(values, 6) for name, values in columns.items()}))
    columns["loss"][6] = 9.0
    law = fit("isoflop", write_runs(**columns))
    assert "line 8: left out as a diverged run" in law.warnings[0]
    assert law.constants == clean.constants


def test_a_budget_without_a_minimum_is_named_and_left_out(write_runs):
    columns = isoflop_runs()
    columns["loss"][:5] = [3.3, 3.5, 3.6, 3.65, 3.66]
    law = fit("isoflop", write_runs(**columns))
    assert len(law.budgets) == 3
    assert "1e+18 FLOPs: its losses don't curve upwards" in law.warnings[0]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("isoflop", {"loss": [3.0, "NaN", *[3.0] * 18]}, 'line 3: "loss" is NaN, so this run diverged'),
        ("isoflop", {"tokens": [0, *[1e9] * 19]}, 'line 2: "tokens" is 0'),
        ("isoflop", {"flops": np.geomspace(1e18, 1e21, 20)}, "use --law parametric"),
        ("parametric", {"params": [1e8] * 20}, 'the same "params"'),
        ("repetition", {}, 'no column "unique_tokens"'),
        ("repetition", {"unique_tokens": [1e15] * 20}, "repeats its data"),
        ("downstream", {}, '"acc_<task>" columns'),
        ("downstream", {"acc_quiz": [55] * 20}, 'line 2: "acc_quiz" is 55'),
    ],
)
def test_runs_that_cannot_give_the_law_are_refused(write_runs, kind, change, message):
    with pytest.raises(FodderError, match=message):
        fit(kind, write_runs(**isoflop_runs() | change))


@pytest.mark.parametrize("kind", ["isoflop", "parametric", "repetition", "downstream"])
def test_each_law_is_saved_drawn_and_read_back(fodder, write_runs, tmp_path, kind):
    columns = isoflop_runs()
    extra = {
        "unique_tokens": np.minimum(columns["tokens"], 3e10),
        "acc_$x": 0.25 + 0.75 / (1 + columns["loss"] ** 4 / 20),
    }
    runs, law, plot = write_runs(**columns, **extra), tmp_path / "law.json", tmp_path / "law.svg"
    assert fodder("scaling", "fit", runs, "--law", kind, "--output", law, "--draws", 3, "--plot", plot).code == 0
    assert "<svg" in plot.read_text()
    predicted = json.loads(fodder("scaling", "predict", law, "--params", "1B", "--tokens", "20B", "--json").out)
    assert (predicted["params"], predicted["tokens"]) == (1e9, 2e10)
    assert predicted["loss"] == pytest.approx(true_loss(1e9, 2e10), rel=0.02)
    assert "Give either --flops" in fodder("scaling", "predict", law, "--params", "1B").err
    assert "needs one from `fodder mix fit`" in fodder("mix", "optimize", law).err
    law.write_text(law.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert "newer Fodder" in fodder("scaling", "predict", law, "--flops", "1e20").err


@pytest.mark.parametrize(("name", "summarise"), [("Grand Total", np.sum), ("Total:", np.sum), ("Avg", np.mean)])
def test_a_summary_row_does_not_move_the_law(write_runs, name, summarise):
    runs = isoflop_runs()
    summed = {column: [*values, summarise(values)] for column, values in runs.items()}
    law = fit("parametric", write_runs(run=[*(f"run{number}" for number in range(20)), name], **summed))
    assert law.constants == fit("parametric", write_runs(**runs)).constants
    assert law.warnings == [f'runs.csv, line 22: left out "{name}", which sums up other rows.']


def test_a_plot_that_cannot_be_written_leaves_the_earlier_law(fodder, write_runs, tmp_path):
    (law := tmp_path / "law.json").write_text("earlier")
    runs = write_runs(**isoflop_runs())
    run = fodder("scaling", "fit", runs, "--law", "isoflop", "--output", law, "--draws", 0, "--plot", f"{runs}/law.png")
    assert (run.code, law.read_text()) == (1, "earlier")
