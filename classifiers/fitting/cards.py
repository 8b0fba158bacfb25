"""The card that lies beside each trained model."""

import os
from dataclasses import dataclass
from pathlib import PurePosixPath

from fodder_core import storage


@dataclass(frozen=True)
class Card:
    purpose: str
    method: str
    data: list[str]
    credit: str
    licence: str
    scores: str
    """Markdown."""


def write_card(model: str, card: Card, draft: str | None = None) -> None:
    """Write `model`.md. `draft` is where the model's file lies, if it is not in its place yet."""
    sections = {
        "Training": card.method,
        "Data": "\n".join(f"- {line}" for line in card.data),
        "Credit": card.credit,
        "Licence": card.licence,
        "Scores on rows not trained on": card.scores,
    }
    head = f"# {PurePosixPath(model).name}\n\n{card.purpose}\n\nSHA-256: `{storage.sha256(draft or model)}`\n"
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items())
    storage.write_bytes(f"{model}.md", (head + body).encode(errors="replace"))


def describe_table(path: str) -> str:
    return f"`{storage.name(path)}`, {_checksum(path)}"


def was_trained_on(model: str, table: str) -> bool:
    """Whether the model has a card that lists this very file."""
    card = f"{model}.md"
    return os.path.isfile(card) and _checksum(table).encode() in storage.read_bytes(card)


def _checksum(path: str) -> str:
    return f"SHA-256 `{storage.sha256(path)}`"
