"""Finding and removing lines that are frequent in their bucket."""

import math
from collections.abc import Container, Sequence

import numpy as np
import xxhash

from curation.dedup.groups import make_rows
from curation.dedup.settings import LineDedupSettings
from curation.document import PROSE
from curation.hashing import scramble

LINE_COUNT = np.dtype([("key", "<u8"), ("block", "<u4"), ("count", "<u4")])


def hash_lines(text: str, line_kinds: bytes, language: str) -> np.ndarray:
    """A hash of each line, which only the same line in the same language has. Blank, code and math lines get 0."""
    seed = xxhash.xxh3_64_intdigest(language.encode())
    lines = zip(map(str.strip, text.split("\n")), line_kinds, strict=True)
    hashes = (xxhash.xxh3_64_intdigest(line.encode(), seed) if kind == PROSE and line else 0 for line, kind in lines)
    return np.fromiter(hashes, "<u8", len(line_kinds))


def in_bucket(hashes: np.ndarray, text_hash: int, documents: int, settings: LineDedupSettings) -> np.ndarray:
    """Keys that only the same line in the same bucket has.

    `documents` is how many the language has. A hash of the text picks the bucket, so the order of files can't.
    """
    bucket = text_hash % math.ceil(documents / settings.bucket_documents)
    return np.where(hashes != 0, hashes ^ scramble(np.array([bucket], np.uint64)), hashes) if bucket else hashes


def ask_lines(documents: Sequence[np.ndarray], block: int) -> np.ndarray:
    """From each document's keys. A line counts once in a document, or a play would lose its speakers."""
    keys = np.concatenate([np.zeros(0, np.uint64), *map(np.unique, documents)])
    distinct, counts = np.unique(keys, return_counts=True)
    return make_rows(LINE_COUNT, len(distinct), key=distinct, block=block, count=counts)[distinct != 0]


def find_frequent(rows: np.ndarray, settings: LineDedupSettings) -> np.ndarray:
    """The rows of frequent lines, each with its line's count over all blocks."""
    _, lines = np.unique(rows["key"], return_inverse=True)
    totals = np.bincount(lines, rows["count"])[lines]
    frequent = rows[totals > settings.max_count]
    frequent["count"] = np.minimum(totals[totals > settings.max_count], 2**32 - 1)
    return frequent


def lines_to_keep(lines: Sequence[str], removed: Container[int]) -> list[int]:
    """The indexes of the lines that stay. A removed paragraph takes its blank line with it."""
    kept: list[int] = []
    after_removal = False
    for index, line in enumerate(lines):
        if index in removed:
            after_removal = True
        elif line.strip():
            kept.append(index)
            after_removal = False
        elif not after_removal or (kept and lines[kept[-1]].strip()):
            kept.append(index)
    while after_removal and kept and not lines[kept[-1]].strip():
        kept.pop()
    return kept
