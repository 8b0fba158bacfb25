"""What `fodder curate` keeps of each real set, in which domain, and how fast the fast tier is.

Only rows that the shipped models were not trained on are used.
"""

import argparse
import hashlib
import platform
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from classifiers import FastTier, QualitySettings, resolve_models
from classifiers.fitting.evaluation import markdown_table
from fodder_core.manifest import read_manifest
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tools.data import DATA

# Each set's file, the domain that its rows belong in, and a filter on them.
SETS = {
    "math_stackexchange": ("topics/math_stackexchange", "reasoning", None),
    "code_github": ("topics/code_github", "code", None),
    "weborganizer, Documentation": ("topics/weborganizer", None, [("format", "=", "Documentation")]),
    "weborganizer, Knowledge Article": ("topics/weborganizer", None, [("format", "=", "Knowledge Article")]),
    "weborganizer, Spam or Ads": ("topics/weborganizer", None, [("format", "=", "Spam / Ads")]),
    "fineweb_edu_llama3, rated 0": ("quality/fineweb_edu_llama3", None, [("score", "=", 0)]),
    "fineweb_edu_llama3, rated 2 or more": ("quality/fineweb_edu_llama3", None, [("score", ">=", 2)]),
    "fineweb_english": ("webtext/fineweb_english", None, None),
    "wikipedia, English": ("webtext/wikipedia", "general", [("language", "=", "en")]),
    "wikipedia, other languages": ("webtext/wikipedia", "multilingual", [("language", "!=", "en")]),
    "hplt2_human": ("quality/hplt2_human", None, None),
    "fineweb2_multilingual": ("webtext/fineweb2_multilingual", None, None),
    "cc_multilingual_llama31": ("quality/cc_multilingual_llama31", None, None),
}


def untrained_texts(data: Path, name: str, most: int) -> list[str]:
    file, _, filters = SETS[name]
    texts = pq.read_table(data / "labelled" / f"{file}.parquet", columns=["text"], filters=filters)["text"].to_pylist()
    hashed = sorted((int(hashlib.sha256(text.encode()).hexdigest(), 16), text) for text in texts)
    return [text for number, text in hashed if number % 100 < 13][:most]


def fates(texts: dict[str, list[str]], preset: str) -> Counter[tuple[str, str]]:
    """How many texts of each set ended in each domain, or were dropped at each stage."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = [f"{folder}/{name}.parquet" for name in texts]
        for path, rows in zip(inputs, texts.values(), strict=True):
            pq.write_table(pa.table({"text": rows}), path)
        curate(inputs, f"{folder}/out", load_config(preset), execution=Execution(workers=1))
        manifest = read_manifest(f"{folder}/out")
        return Counter(
            (Path(row["source"]).stem, shard.domain or row["stage"])
            for shard in manifest.shards_of("corpus") + manifest.shards_of("dropped")
            for row in pq.ParquetFile(f"{folder}/out/{shard.path}").read().to_pylist()
        )


def fast_tier_milliseconds(texts: list[str]) -> float:
    tier = FastTier(resolve_models(QualitySettings(encoder=False)))
    tier.score(texts[0], "en")
    start = time.process_time()
    for text in texts:
        tier.score(text, "en")
    return 1000 * (time.process_time() - start) / len(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--config", default="fast")
    parser.add_argument("--rows", type=int, default=500, help="the most rows of each set")
    options = parser.parse_args()
    texts = {name: untrained_texts(options.data, name, options.rows) for name in SETS}
    counts = fates(texts, options.config)
    lines = []
    for name, (_, domain, _) in SETS.items():
        kept = sum(counts[name, each] for each in ("general", "reasoning", "code", "multilingual"))
        in_domain = counts[name, domain] if domain else None
        numbers = [kept, in_domain, counts[name, "heuristics"], counts[name, "quality"]]
        shares = ["" if number is None else f"{number / len(texts[name]):.0%}" for number in numbers]
        lines.append([name, str(len(texts[name])), *shares])
    print(markdown_table(["Set", "Rows", "Kept", "In its domain", "Lost to heuristics", "Lost to quality"], lines))
    speed = fast_tier_milliseconds(texts["fineweb_english"])
    print(f"\nFast tier: {speed:.2f} ms of CPU a FineWeb page, on {platform.processor() or platform.machine()}")


if __name__ == "__main__":
    main()
