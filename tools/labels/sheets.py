"""Sheets of documents for a model to read, and the table that its answers go into."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from classifiers.scores import JUNK_KINDS
from tools.labels.pool import Entry

LABELS = Path(__file__).with_name("labels.csv")
KINDS = ("ok", *JUNK_KINDS)

_SHEET_LENGTH, _ID_LENGTH = 50, 6
_CHARACTERS, _BYTES, _WINDOWS = 1400, 2200, 4
_ANSWER = re.compile(rf"(\w{{{_ID_LENGTH}}}) ({'|'.join(KINDS)}) ([0-5])(?: ([acms]+))?")


@dataclass(frozen=True)
class Label:
    sha256: str
    source: str
    draw: str
    """`random`, or `unsure` where a model's doubt chose it. Only the first kind is fit for testing."""
    kind: str
    score: int
    flags: str


def read_labels() -> dict[str, Label]:
    if not LABELS.exists():
        return {}
    with LABELS.open() as file:
        return {row["sha256"]: Label(**row | {"score": int(row["score"])}) for row in csv.DictReader(file)}  # type: ignore[arg-type]


def write_sheets(entries: Sequence[Entry], draw: str, folder: Path) -> None:
    """Beside each `N.txt` is `N.keys`. The sheet names no source, so that a reader can't lean on it."""
    folder.mkdir(parents=True)
    for number, start in enumerate(range(0, len(entries), _SHEET_LENGTH)):
        sheet = entries[start : start + _SHEET_LENGTH]
        (folder / f"{number:03}.txt").write_text("".join(map(_show, sheet)))
        (folder / f"{number:03}.keys").write_text("".join(f"{each.sha256} {each.source} {draw}\n" for each in sheet))


def read_answers(keys: Path) -> Iterator[Label]:
    """`N.answers` must answer each document of its sheet, in order."""
    answers = [line.strip() for line in keys.with_suffix(".answers").read_text().splitlines() if line.strip()]
    documents = [line.split() for line in keys.read_text().splitlines()]
    for number, (sha256, source, draw) in enumerate(documents):
        answer = _ANSWER.fullmatch(answers[number]) if number < len(answers) else None
        if not answer or answer[1] != sha256[-_ID_LENGTH:]:
            raise ValueError(f"Line {number + 1} of {keys.stem}.answers is no answer for {sha256[-_ID_LENGTH:]}.")
        yield Label(sha256, source, draw, answer[2], int(answer[3]), "".join(sorted(set(answer[4] or ""))))


def collect(folder: Path) -> int:
    """Add a folder's answers to the table. Returns how many rows that has."""
    labels = read_labels() | {each.sha256: each for keys in folder.glob("*.keys") for each in read_answers(keys)}
    with LABELS.open("w") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Label)], lineterminator="\n")
        writer.writeheader()
        writer.writerows(asdict(labels[key]) for key in sorted(labels))
    return len(labels)


def _show(entry: Entry) -> str:
    """A line break is written as ¶. Excerpts are spread over the text, since raw pages start and end with menus."""
    lines = [" ".join(line.split()) for line in entry.page.text.split("\n") if line.strip()]
    text = " ¶ ".join(lines)
    length = min(_CHARACTERS, _BYTES * len(text) // len(text.encode())) if text else 0
    if len(text) > length:
        width = length // _WINDOWS
        starts = (number * (len(text) - width) // _WINDOWS for number in range(_WINDOWS))
        text = " […] ".join(text[start : start + width] for start in starts) + " […]"
    size = f"{len(entry.page.text):,} characters, {len(lines):,} lines"
    head = f"## {entry.sha256[-_ID_LENGTH:]} {size} {(entry.url or '')[:90]}"
    return "".join(each if each.isprintable() else " " for each in head.rstrip()) + f"\n{text}\n"
