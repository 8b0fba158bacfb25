"""Train the models in classifiers/weights again."""

import argparse
from pathlib import Path

from tools.classifiers.cards import write_cards
from tools.classifiers.encoders import RECIPES, train_encoder
from tools.classifiers.fast_models import train_fast_models
from tools.classifiers.measures import Tiers
from tools.classifiers.rows import read_rows, write_rows
from tools.classifiers.thresholds import write_thresholds
from tools.data import DATA

STEPS = ("rows", "fasttext", "encoders", "thresholds", "cards")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.classifiers", description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, default=Path("out/classifiers"), help="for what passes between steps")
    options = parser.parse_args()
    steps, data, work = options.steps, options.data, options.work
    work.mkdir(parents=True, exist_ok=True)
    if "rows" in steps:
        write_rows(data, work / "rows.parquet")
    rows = read_rows(work / "rows.parquet")
    if "fasttext" in steps:
        train_fast_models(data, rows)
    for role in RECIPES if "encoders" in steps else ():
        train_encoder(role, rows, work)
    if "thresholds" in steps:
        write_thresholds(rows, Tiers(rows, work))
    if "cards" in steps:
        write_cards(data, rows, Tiers(rows, work))


if __name__ == "__main__":
    main()
