"""One record's story: each stage that it met, its values against the limits, and who won over it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from curation.document import Document
from fodder.reports.dropped_texts import DroppedText, find_texts
from fodder.reports.records import CuratedFolder
from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.engine import Limit, Stage
from pipelines.stage_list import list_stages, measure, way_of


@dataclass(frozen=True)
class Step:
    name: str
    outcome: Literal["passed", "dropped", "skipped"]
    remark: str = ""
    checks: list[tuple[Limit, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Winner:
    id: str
    record: Document | None = None
    """None if no folder that could be read has it."""
    earlier_folder: str | None = None


@dataclass(frozen=True)
class Story:
    record: Document
    steps: list[Step]
    winners: list[Winner]
    """The record that won over this one, then the one that won over that, and so on."""
    dropped_text: DroppedText | None


def explain(address: str, wanted: str, work: str | None = None) -> tuple[list[Story], list[str]]:
    """The stories of all records with this URL or id, the kept and the newest first, and any warnings."""
    folder = CuratedFolder(os.path.expanduser(address))
    wanted = wanted.encode(errors="replace").decode().strip().strip("\"'")
    records, remark = folder.find(wanted) if wanted else ([], None)
    if not records and wanted and folder.removals.lists(wanted, folder.config.url_dedup):
        raise FodderError(
            f'"{wanted}" is covered by a removal from {storage.redact(address)}. If a run read this page, it was '
            "dropped as removed, and its URL was not stored."
        )
    if not records:
        limit = f" That run read only its first {folder.manifest.limit:,} records." if folder.manifest.limit else ""
        raise FodderError(f'No record in {storage.redact(address)} has the URL or id "{wanted}".{limit}')
    records.sort(key=lambda each: (each.stage is not None, -(each.date.timestamp() if each.date else 0), each.id))
    warnings = [remark] if remark else []
    winners, stages = _find_winners(folder, records, warnings), list_stages(folder.config, load_own=False)
    texts = find_texts(folder, records, work)
    return [
        Story(record, list(_steps(record, stages, folder)), list(_chain(record, winners)), texts.get(record.id))
        for record in records
    ], warnings


def _steps(record: Document, stages: list[Stage], folder: CuratedFolder) -> Iterator[Step]:
    way = way_of(record, stages)
    for stage in way:
        if record.stage and stage is way[-1]:
            yield Step(
                stage.name,
                "dropped",
                ": ".join(filter(None, (record.reason, record.detail))),
                list(measure(record, stage)),
            )
        elif stage.group in folder.config.skip:
            if not stage.part_of:
                yield Step(stage.name, "skipped")
        elif record.source_kind in stage.skips:
            if not stage.part_of and folder.manifest.kind != "media":
                yield Step(stage.name, "skipped", f"it does not suit {record.source_kind}")
        elif stage.is_needed and (remark := stage.describe(record)) is not None:
            added = (name for name, owner in folder.manifest.columns.items() if owner == stage.name)
            remark = ", ".join(filter(None, [remark, *(f"{name} {getattr(record, name)}" for name in added)]))
            yield Step(stage.name, "passed", remark, list(measure(record, stage)))


def _find_winners(folder: CuratedFolder, records: list[Document], warnings: list[str]) -> dict[str, Winner]:
    """One scan serves a link of every chain. An earlier folder's documents were kept, so chains end there."""
    winners = {record.id: Winner(record.id, record) for record in records}
    missing: set[str] = set()
    while wanted := {record.duplicate_of for record in records if record.duplicate_of} - winners.keys():
        records = list(folder.with_ids(wanted))
        winners |= {record.id: Winner(record.id, record) for record in records}
        missing |= wanted - winners.keys()
    for address in folder.manifest.against:
        try:
            for record in _open_earlier(address, folder).with_ids(missing) if missing else ():
                winners[record.id] = Winner(record.id, record, address)
        except (FodderError, OSError) as error:
            warnings.append(f"The earlier folder {address} can't be searched. {error}")
        missing -= winners.keys()
    return winners


def _open_earlier(address: str, later: CuratedFolder) -> CuratedFolder:
    """The path starts at the folder that holds the later output. In version 1 it is as it was typed."""
    address = os.path.expanduser(address)
    if storage.is_local(address) and storage.is_local(later.address):
        parent = os.path.dirname(os.path.realpath(later.address))
        places = (os.path.join(parent, address), address, os.path.join(parent, os.path.basename(address.rstrip("/"))))
        address = next(filter(storage.exists, places), address)
    return CuratedFolder(address)


def _chain(record: Document | None, winners: dict[str, Winner]) -> Iterator[Winner]:
    seen = set()
    while record and record.duplicate_of and record.duplicate_of not in seen:
        seen.add(record.duplicate_of)
        yield (winner := winners.get(record.duplicate_of, Winner(record.duplicate_of)))
        record = winner.record
