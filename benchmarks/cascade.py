"""Whether the default preset decides as it would with the encoder on every page, on rows that no model was trained on.

The rows are split in two by their hashes. The rule for what is in doubt was chosen on the first half.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from curation.extraction.page import to_utf8
from curation.selection import SelectSettings
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.select import select
from tools.classifiers.rows import SOURCES, split_of
from tools.data import DATA
from tools.labels.pool import read_pool

HALVES = ("first", "second")
Rows = dict[str, dict]


def write_inputs(data: Path, folder: Path) -> None:
    lines: dict[str, list[str]] = {half: [] for half in HALVES}
    for each in read_pool(data, SOURCES):
        if split_of(each) == "test":
            html = each.html and to_utf8(each.html, each.url, None).decode(errors="replace")
            content = {"html": html} if html else {"text": each.columns.get("text", each.page.text)}
            lines[HALVES[int(each.digest[:8], 16) % 2]].append(json.dumps({"url": each.url, **content}) + "\n")
    for half, some in lines.items():
        (folder / f"{half}.jsonl").write_text("".join(some))


def decide(source: Path, reads: str) -> tuple[Rows, set[str]]:
    """The signals of each page that was scored, and the ids that `select --top 0.1` keeps afterwards."""
    output, best = source.with_name(f"{source.stem}-{reads}"), source.with_name(f"{source.stem}-{reads}-best")
    config = load_config("llama3", ["safety.default_list=false", f"quality.encoder_reads={reads}"])
    curate(source, output, config, work=source.with_suffix(".work"), replace=True)
    select(output, best, SelectSettings(top=0.1), replace=True)
    rows = pq.read_table(output / "signals").to_pylist()
    chosen = pq.read_table(best / "corpus", columns=["id"])["id"].to_pylist()
    return {row["id"]: row for row in rows if row["quality_score"] is not None}, set(chosen)


def outcome(row: dict) -> str:
    return "dropped" if row["stage"] else row["domain"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--half", choices=HALVES, default=HALVES[1])
    parser.add_argument("--output", type=Path, help="keep the inputs and the curated folders here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.output or Path(temporary)).mkdir(parents=True, exist_ok=True)
        if not (source := folder / f"{options.half}.jsonl").exists():
            write_inputs(options.data, folder)
        (wanted, wanted_best), (rows, best) = decide(source, "all"), decide(source, "doubtful")
    read = sum("fast_quality_score" in dict(row["values"]) for row in rows.values())
    same = sum(outcome(row) == outcome(wanted[key]) for key, row in rows.items())
    for name, count, total in (
        ("Read by the encoder", read, len(rows)),
        ("Dropped in both runs, or kept in the same domain", same, len(rows)),
        ("The best tenth of each domain and language", len(best & wanted_best), len(wanted_best)),
    ):
        print(f"{name}: {count / total:.1%} ({count:,} of {total:,})")


if __name__ == "__main__":
    main()
