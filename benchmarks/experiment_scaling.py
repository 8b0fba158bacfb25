"""Does `scaling sweep` predict a larger model's loss? It adds to `runs/scaling.jsonl`, and skips the runs there.

  fit       the sweep, and its prediction for ten times the largest budget
  confirm   the model that it asks for, on seeds that the sweep didn't use

`--recipe` is the one that `experiment_mix.py sweep` writes. The budgets and seeds were fixed before the first run.
Smaller budgets are left out: in single runs of that mix, the loss fell more slowly there than it did later.
"""

import argparse
from pathlib import Path
from statistics import fmean, stdev

from experiment_ledger import new_parser, open_ledger
from experiment_plots import draw_scaling
from scipy.stats import t

from fodder.cli.experiment_tables import show_cost, show_summary
from fodder.experiments.experiment import shape_of
from fodder.experiments.jobs import Job
from fodder.experiments.scaling_sweep import ScalingSweep
from fodder.experiments.settings import ScalingSweepSettings
from fodder.experiments.summaries import ScalingSweepSummary
from mixes.recipe import load_recipe

BUDGETS, FLOPS, SEEDS = [2.5e12, 5e12, 1e13, 2e13], 2e14, (1, 2, 3)


def new_sweep(options: argparse.Namespace) -> ScalingSweep:
    """With the targets of the mix sweep."""
    recipe = load_recipe(str(options.recipe))
    settings = {"budgets": BUDGETS, "flops": FLOPS, "evaluation_tokens": 100_000}
    targets = dict.fromkeys(recipe.stages[0].weights, 1)
    return ScalingSweep(recipe, ScalingSweepSettings.model_validate(settings | {"targets": targets}))


def larger_jobs(sweep: ScalingSweep, summary: ScalingSweepSummary) -> list[Job]:
    """Rounding keeps a job's identity when another machine's arithmetic differs."""
    params, tokens = (int(float(f"{summary.prediction[key]:.3g}")) for key in ("params", "tokens"))
    shape = shape_of(params, tokens, sweep.vocab_size)
    return [sweep.maker.job(f"larger-seed{seed}", shape, sweep.sources, sweep.weights, tokens, seed) for seed in SEEDS]


def main() -> None:
    parser = new_parser(__doc__, ("fit", "confirm"))
    parser.add_argument("--recipe", type=Path, required=True)
    options = parser.parse_args()
    sweep = new_sweep(options)
    show_cost(sweep.cost(), [options.device], quiet=True)
    with open_ledger(options, "scaling", options.output / "scaling") as lab:
        lab.publish(summary := sweep.run(lab))
        show_summary(summary, lab.folder)
        if options.part == "confirm":
            losses = [run.overall(sweep.shares) for run in lab.run("Train larger models", larger_jobs(sweep, summary))]
            margin = t.ppf(0.975, len(losses) - 1) * stdev(losses) / len(losses) ** 0.5
            error = summary.prediction["loss"] / fmean(losses) - 1
            print(f"Observed: {fmean(losses):.4f} ± {margin:.4f} nats a token. The prediction is off by {error:+.1%}.")
            draw_scaling(summary, losses, options.tables / "scaling.png")


if __name__ == "__main__":
    main()
