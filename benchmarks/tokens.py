"""Encoding speed beside the tokenizers library's fastest call, and whether both give the same tokens.

python benchmarks/tokens.py [--data DIR] [--tokenizer NAME]
"""

import argparse
import os
import platform
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from mixes.tokenizer import Encoder, load_tokenizer
from tools.data import DATA

SETS = {
    "English web pages": ["webtext/fineweb_english.parquet", "quality/fineweb_edu_llama3.parquet"],
    "Wikipedia, many languages": ["webtext/wikipedia.parquet"],
}
BATCH = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--tokenizer")
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    tokenizer = options.tokenizer or "the default tokenizer"
    print(f"One core of {platform.machine()}, {tokenizer}, CPU time, starting with an empty cache")
    for name, paths in SETS.items():
        tables = [pq.read_table(options.data / "labelled" / path, columns=["text"]) for path in paths]
        compare(name, [text for table in tables for text in table["text"].to_pylist()], options.tokenizer)


def compare(name: str, texts: list[str], tokenizer: str | None) -> None:
    loaded = load_tokenizer(tokenizer)
    with tempfile.TemporaryDirectory() as folder:
        library, encoder = loaded.build(), Encoder(loaded.save(folder))
    theirs = ours = 0.0
    tokens = different = 0
    for start in range(0, len(texts), BATCH):
        batch, began = texts[start : start + BATCH], time.process_time()
        expected = [encoding.ids for encoding in library.encode_batch_fast(batch, add_special_tokens=False)]
        between = time.process_time()
        documents = encoder.encode(batch)
        theirs, ours = theirs + between - began, ours + time.process_time() - between
        tokens += sum(map(len, expected))
        different += sum(document[:-1].tolist() != ids for document, ids in zip(documents, expected, strict=True))
    print(
        f"{name}: {len(texts):,} documents, {tokens:,} tokens, {different} documents differ. Tokens a second: "
        f"library {tokens / theirs:,.0f}, Fodder {tokens / ours:,.0f} ({theirs / ours:.1f} times)"
    )


if __name__ == "__main__":
    main()
