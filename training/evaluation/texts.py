"""A user's own text to evaluate on. Needs no torch."""

from pathlib import PurePosixPath

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables import read_table

_TABLE_SUFFIXES = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".pq"}


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer takes."""
    return text.encode(errors="replace").decode()


def read_texts(path: str) -> list[str]:
    """The `text` column of a table, or a plain UTF-8 file as one document."""
    if _TABLE_SUFFIXES.intersection(PurePosixPath(str(path).lower()).suffixes[-2:]):
        table = read_table(str(path))
        column = table.require("text", "content")
        texts = [row.get(column) for row in table.rows]
    else:
        try:
            texts = [storage.read_bytes(str(path)).decode("utf-8-sig").replace("\r\n", "\n")]
        except UnicodeDecodeError as error:
            raise FodderError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    texts = [encodable(text) for text in texts if isinstance(text, str) and text.strip()]
    if not texts:
        raise FodderError(f"{path} holds no text to evaluate.")
    return texts
