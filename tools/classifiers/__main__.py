"""Train the models in classifiers/weights again, and write their cards."""

import argparse
from pathlib import Path

from tools.classifiers.cards import write_cards
from tools.classifiers.rows import read_rows, write_rows
from tools.classifiers.training import train
from tools.data import DATA

STEPS = ("rows", "train", "cards")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.classifiers", description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, default=Path("out/classifiers"), help="for what passes between steps")
    options = parser.parse_args()
    steps, work = options.steps, options.work
    work.mkdir(parents=True, exist_ok=True)
    if "rows" in steps:
        write_rows(options.data, work / "rows.parquet")
    rows = read_rows(work / "rows.parquet")
    if "train" in steps:
        train(rows, work)
    if "cards" in steps:
        write_cards(rows, work)


if __name__ == "__main__":
    main()
