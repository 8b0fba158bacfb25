"""What disturbed a run: `events.jsonl`, and the documents of each loss spike. Needs no torch."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from fodder_core import storage
from fodder_core.notices import notify
from training.outputs.folders import EVENTS_NAME, SPIKES

_DOCUMENTS_SHOWN = 5


class Origin(NamedTuple):
    """A document, or the part of one, that a step trains on."""

    source: str
    file: str
    """Its name, without the folders that all the source's files share."""
    document: int | str
    """Its number in a token file, from 0, or the id of a dialogue."""
    tokens: int


class Event(BaseModel):
    format_version: int = 1
    kind: Literal["restart", "straggler", "hang", "lost rank", "corruption", "spike", "rollback", "upload"]
    step: int
    message: str
    time: float = Field(default_factory=time.time)
    ranks: list[int] = []
    """Those at fault."""
    documents: list[Origin] = []
    """Those with the most tokens in a spike's batch."""


class _Listing(BaseModel):
    format_version: int = 1
    step: int
    documents: list[dict[str, int | str]]


def record_event(run: Path, event: Event) -> None:
    """Say it in the log, and keep it for the report."""
    notify(event.message)
    with (run / EVENTS_NAME).open("ab") as file:
        file.write(event.model_dump_json().encode() + b"\n")


def read_events(run: str | Path) -> list[Event]:
    """Oldest first. A spike that a restart met again counts once, and a line that a kill cut short not at all."""
    path = storage.join(str(run), EVENTS_NAME)
    events: dict[str | int, Event] = {}
    for number, line in enumerate(storage.read_bytes(path).splitlines() if storage.is_file(path) else ()):
        with suppress(ValidationError):
            event = Event.model_validate_json(line)
            events[event.message if event.kind == "spike" else number] = event
    return list(events.values())


def list_documents(run: Path, step: int, pieces: Sequence[Origin]) -> list[Origin]:
    """Write down all the documents of a step, those with the most tokens first, and return the first few."""
    tokens = Counter[tuple[str, str, int | str]]()
    for piece in pieces:
        tokens[piece.source, piece.file, piece.document] += piece.tokens
    documents = [Origin(*place, count) for place, count in tokens.most_common()]
    listing = _Listing(step=step, documents=[document._asdict() for document in documents])
    storage.write_bytes(str(run / listing_name(step)), listing.model_dump_json(indent=1).encode())
    return documents[:_DOCUMENTS_SHOWN]


def listing_name(step: int) -> str:
    return f"{SPIKES}/step-{step:08d}.json"
