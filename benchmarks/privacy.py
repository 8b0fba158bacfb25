"""Personal data: recall and precision on labelled sentences, the hits in code and math, and speed.

python benchmarks/privacy.py [--data FOLDER] [--show] [--name-model SPACY_PIPELINE]
"""

import argparse
import platform
import time
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from curation.privacy import PiiSettings, find_pii, scrub
from tools.data import DATA

LABELS = {
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "card",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip",
    "US_SSN": "ssn",
}


def score_synthetic(rows: list[dict[str, Any]], settings: PiiSettings) -> dict[str, tuple[int, float, float]]:
    """Each type's number of spans, recall and precision. A hit is right only if its type and both its ends are."""
    labels = LABELS | ({"PERSON": "name"} if settings.name_model else {})
    wanted, found, right = Counter[str](), Counter[str](), Counter[str]()
    for row in rows:
        spans = {(span["start"], span["end"], labels[span["type"]]) for span in row["spans"] if span["type"] in labels}
        hits = set(find_pii(row["text"], settings))
        for counter, items in ((wanted, spans), (found, hits), (right, spans & hits)):
            counter.update(kind for _, _, kind in items)
    return {kind: (count, right[kind] / count, right[kind] / max(1, found[kind])) for kind, count in wanted.items()}


def report_hits(name: str, texts: list[str], show: bool) -> None:
    hits = [find_pii(text, PiiSettings()) for text in texts]
    types = Counter(hit.type for each in hits for hit in each)
    print(f"{name}: hits in {sum(map(bool, hits))} of {len(texts):,} documents: {dict(types)}")
    for number, (text, each) in enumerate(zip(texts, hits, strict=True)):
        for start, end, kind in each if show else ():
            print(f"  {number} {kind}: {text[max(0, start - 30) : start]!r} {text[start:end]!r}")


def report_speed(name: str, texts: list[str]) -> None:
    pieces, settings = [text[:3000] for text in texts if len(text) >= 3000][:2000], PiiSettings()
    start = time.process_time()
    for piece in pieces:
        scrub(piece, settings)
    print(f"{name}: {len(pieces) / (time.process_time() - start):,.0f} documents of 3,000 characters a CPU-second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--show", action="store_true", help="print every hit in code and math")
    parser.add_argument("--name-model", help="also score names, with this spaCy pipeline")
    options = parser.parse_args()

    def texts(name: str) -> list[str]:
        return pq.read_table(options.data / f"labelled/{name}.parquet", columns=["text"])["text"].to_pylist()

    print(f"One core, {platform.machine()}, Python {platform.python_version()}")
    rows = pq.read_table(options.data / "labelled/pii/presidio_synthetic.parquet").to_pylist()
    for kind, (count, recall, precision) in score_synthetic(rows, PiiSettings(name_model=options.name_model)).items():
        print(f"{kind:6} {count:4} spans, recall {recall:.3f}, precision {precision:.3f}")
    for name in ("topics/code_github", "topics/math_stackexchange"):
        report_hits(name, texts(name), options.show)
    for name in ("topics/weborganizer", "webtext/fineweb2_multilingual", "topics/code_github"):
        report_speed(name, texts(name))


if __name__ == "__main__":
    main()
