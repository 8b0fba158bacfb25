"""The four scaling laws on published runs, beside the published values."""

import argparse
import platform
import time
from pathlib import Path
from typing import Any

import numpy as np

from mixes.laws.parametric import CHINCHILLA
from mixes.laws.runs import read_runs
from mixes.laws.scaling import Query, ScalingLaw
from mixes.laws.scaling_kinds import fit_scaling_law
from tools.data import DATA


def fit(path: Path, kind: str, where: tuple[str, ...] = (), **options: Any) -> ScalingLaw:
    start = time.process_time()
    law = fit_scaling_law(kind, read_runs(str(path), where), **options)
    print(f"{kind} on {path.name} {' '.join(where)} {options or ''}: {time.process_time() - start:.1f} CPU s")
    for warning in law.warnings:
        print(f"  ({warning})")
    return law


def compare(values: dict[str, Any], intervals: dict[str, Any], published: dict[str, float]) -> None:
    for name, reference in published.items():
        low, high = intervals[name]
        off = values[name] / reference - 1
        print(
            f"  {name:>7} {values[name]:<10.5g} 95%: {low:.4g} to {high:<10.4g} reference {reference:<10.5g} {off:+.2%}"
        )


def ladder_errors(law: ScalingLaw, path: Path) -> None:
    for run in ("7B-4T", "13B-5T"):
        target = read_runs(str(path), ["split=target", f"run={run}"])
        predicted = law.predict(Query(params=target.numbers("params")[-1], tokens=target.numbers("tokens")[-1]))
        columns = target.prefixed("acc_").values()
        errors = [predicted[column] - target.numbers(column)[-5:].mean() for column in columns]
        print(f"  {run}: mean absolute error {100 * np.abs(errors).mean():.2f} points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    folder = parser.parse_args().data / "experiments"
    print(f"{platform.machine()}, {platform.system()}, Python {platform.python_version()}")

    law = fit(folder / "llama3_isoflops.csv", "isoflop")
    compare(law.constants, law.intervals, {"alpha": 0.537})
    flagship = law.predict(Query(flops=4e25))
    compare(flagship, flagship["intervals"], {"tokens": 16.55e12, "params": 402e9})
    for dataset, exponent in {"comma": 0.572, "dclm": 0.552, "nemotron": 0.553}.items():
        law = fit(folder / "marin_isoflops.csv", "isoflop", (f"dataset={dataset}",))
        compare(law.constants, law.intervals, {"alpha": exponent})
    law = fit(folder / "chinchilla_points.csv", "parametric")
    compare(law.constants, law.intervals, dict(CHINCHILLA))
    law = fit(folder / "datablations_repeats.csv", "repetition")
    compare(law.constants, law.intervals, {"Rd": 15.387756, "Rn": 5.309743})
    for first_step in ("params-tokens", "flops"):
        ladder_errors(fit(folder / "olmo_ladder.csv", "downstream", first_step=first_step), folder / "olmo_ladder.csv")


if __name__ == "__main__":
    main()
