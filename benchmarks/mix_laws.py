"""How well the mixing law ranks RegMix's held-out runs, and how often its intervals hold the truth."""

import argparse
import platform
import time
from pathlib import Path

import numpy as np

from mixes.laws.mix_fitting import fit_mix_table, rank_correlation
from mixes.laws.mixing import MixLaw
from mixes.laws.runs import read_runs
from tools.data import DATA

SIZES = ("1m", "60m", "1b")
SUBSET_RUNS = 32


def held_out(law: MixLaw, path: Path) -> tuple[np.ndarray, np.ndarray]:
    runs = read_runs(str(path))
    weights = runs.weights([f"w_{source}" for source in law.sources])
    return weights, np.column_stack([runs.losses(f"loss_{target}") for target in law.targets])


def measure(folder: Path, rows: np.ndarray) -> list[float]:
    runs = read_runs(str(folder / "regmix_train_1m.csv"))
    runs.rows = [runs.rows[row] for row in rows]
    start = time.process_time()
    law = fit_mix_table(runs)
    seconds = time.process_time() - start
    means, pile_cc, column = [], [], law.targets.index("pile_cc")
    for size in SIZES:
        weights, losses = held_out(law, folder / f"regmix_test_{size}.csv")
        predicted = law.predict(weights)
        means.append(rank_correlation(predicted.mean(axis=1), losses.mean(axis=1)))
        pile_cc.append(rank_correlation(predicted[:, column], losses[:, column]))
    return [*means, *pile_cc, law.mean_score.spearman, coverage(law, folder), seconds]


def coverage(law: MixLaw, folder: Path) -> float:
    """The share of pairs of held-out 1M runs whose difference in mean loss lies in the law's 95% interval."""
    weights, losses = held_out(law, folder / "regmix_test_1m.csv")
    misses = (law.predict(weights) - losses).mean(axis=1)
    pairs = np.arange(len(weights)).reshape(-1, 2)
    errors = np.array([law.difference_errors(weights[pair], law.importance())[1] for pair in pairs])
    return float(np.mean(np.abs(misses[pairs[:, 0]] - misses[pairs[:, 1]]) < 1.96 * errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--subsets", type=int, default=5)
    options = parser.parse_args()
    folder = options.data / "experiments"
    subsets = [np.random.default_rng(seed).permutation(512)[:SUBSET_RUNS] for seed in range(options.subsets)]
    print(f"{platform.machine()}, {platform.system()}, Python {platform.python_version()}")
    headings = [f"{target} {size}" for target in ("mean", "pile_cc") for size in SIZES]
    print("runs", *(f"{heading:>12}" for heading in [*headings, "own CV", "coverage", "CPU s"]))
    for selections in (subsets, [np.arange(512)]):
        figures = np.mean([measure(folder, rows) for rows in selections], axis=0)
        print(f"{len(selections[0]):>4}", *(f"{figure:>12.4f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
