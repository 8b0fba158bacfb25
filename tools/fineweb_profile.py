"""Scores FineWeb pages with the shipped fast tier, for the reference that reports show. Rerun it after any retraining.

python -m tools.fineweb_profile [--data DIR]
"""

import argparse
import hashlib
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fodder.reports.profiles import FINEWEB
from fodder_core.summary import read_summary
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tools.data import DATA

_SOURCES = ("quality/fineweb_edu_llama3", "webtext/fineweb_english")
# The reference is FineWeb as it was published, so nothing may be dropped or cut.
_SKIPPED = ("safety", "url_dedup", "minhash", "line_dedup", "heuristics", "decontamination", "quality", "pii")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    files = [parser.parse_args().data / "labelled" / f"{source}.parquet" for source in _SOURCES]
    texts = sorted({text for file in files for text in pq.read_table(file)["text"].to_pylist() if _is_unseen(text)})
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table({"text": texts}), pages := f"{folder}/pages.parquet")
        config = load_config("fast", ["language.min_score=0"], skip=_SKIPPED)
        manifest = curate(pages, f"{folder}/scored", config, execution=Execution(workers=1))
        counts = read_summary(f"{folder}/scored")["profile"]
    models = {"fast": manifest.models["fast"]}
    reference = {"documents": manifest.counts.kept, "models": models, "counts": counts}
    FINEWEB.write_text(json.dumps(reference, indent=1, sort_keys=True) + "\n")
    print(f"{manifest.counts.kept} of {len(texts)} pages are in {FINEWEB.name}, with: {', '.join(counts)}")


def _is_unseen(text: str) -> bool:
    """No shipped model is trained on these."""
    return not 13 <= int(hashlib.sha256(text.encode()).hexdigest(), 16) % 100 < 93


if __name__ == "__main__":
    main()
