"""The text of dropped records, redacted: from `dropped/` where the run kept it, and else from the work folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from curation import privacy
from curation.document import Document
from curation.removal.record import REASONS
from fodder.reports.records import CuratedFolder
from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.engine.lookup import rows_as_read
from pipelines.engine.workspace import Workspace, work_folder

_NO_TEXT = {
    "documents": "It has no text: the page was unreadable, empty, opted out, or dropped before extraction.",
    "dialogues": "It has no text, as its row gave no dialogue.",
    "media": "It came with no caption or transcript, or was unreadable or opted out.",
}


@dataclass(frozen=True)
class DroppedText:
    text: str | None
    remark: str
    """Where the text is from or, without one, why there is none."""


def find_texts(folder: CuratedFolder, records: Sequence[Document], work: str | None) -> dict[str, DroppedText]:
    """By id, for each record that was dropped, unless it was removed on request."""
    ids = [record.id for record in records if record.stage and record.reason not in REASONS]
    if folder.manifest.is_selection:
        advice = "Its text is in corpus/ of the folder that it was selected from, or name the run's work with --work."
    else:
        advice = (
            "To read its text, name the run's work folder with --work, "
            "or curate again with --set output.dropped_text=true."
        )
    origin, texts = "dropped/", {}
    if folder.config.output.dropped_text:
        texts = dict(folder.dropped_texts(ids)) if ids else {}
    elif ids:
        code = {record.id for record in records if record.source_kind == "code"}
        try:
            origin, texts = "the work folder", dict(_read_work(folder, ids, code, work))
        except (FodderError, OSError, ValueError) as error:  # Arrow's and JSON's errors are ValueErrors.
            advice = f"The work folder gave no text: {str(error).rstrip('.')}. {advice}"
    found = {
        id: DroppedText(text, f"Its text, redacted, from {origin}:")
        if text
        else DroppedText(None, _NO_TEXT[folder.manifest.kind])
        for id, text in texts.items()
    }
    return {id: found.get(id, DroppedText(None, advice)) for id in ids}


def _read_work(folder: CuratedFolder, ids: list[str], code: set[str], work: str | None) -> Iterator[tuple[str, str]]:
    workspace = Workspace(folder.address, work_folder(folder.address, work))
    if work and not workspace.steps_named("read"):
        raise FodderError(f"{storage.redact(work)} holds no run's work")
    # With --against, the keys of an earlier folder may have the same id, and no text.
    rows = sorted(rows_as_read(workspace, ids, pa.schema({"text": pa.string()})), key=lambda row: bool(row["text"]))
    pii = folder.config.pii.hiding_all()
    for row in rows:
        yield row["id"], row["text"] and privacy.scrub(row["text"], pii, is_code=row["id"] in code)
