"""Write sheets of documents for a model to label, collect its answers, or compare them with people's."""

import argparse
from pathlib import Path

from tools.classifiers.rows import SOURCES, read_rows
from tools.data import DATA
from tools.labels.agreement import describe_agreement
from tools.labels.draws import QUOTAS, draw_at_random, draw_unsure
from tools.labels.pool import read_pool
from tools.labels.sheets import collect, read_labels, write_sheets


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.labels", description=__doc__)
    parser.add_argument("step", choices=("random", "unsure", "collect", "agreement"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path("out/sheets"), help="of the sheets")
    parser.add_argument("--count", type=int, default=2500, help="how many unsure documents")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, default=Path("out/classifiers"), help="of tools.classifiers")
    options = parser.parse_args()
    if options.step == "agreement":
        print(describe_agreement(options.data))
        return
    if options.step == "collect":
        print(f"{collect(options.folder):,} documents are labelled.")
        return
    if options.step == "random":
        labelled = read_labels()
        entries = [each for each in draw_at_random(read_pool(options.data, QUOTAS)) if each.sha256 not in labelled]
    else:
        chosen = draw_unsure(read_rows(options.work / "rows.parquet"), options.work, options.count)
        entries = [each for each in read_pool(options.data, SOURCES) if each.sha256 in chosen]
    write_sheets(entries, options.step, options.folder)
    print(f"{len(entries):,} documents are on the sheets in {options.folder}.")


if __name__ == "__main__":
    main()
