"""Which files of a folder or an archive caption which: by a shared name, or by the rows of a table."""

import io
import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from typing import Any, BinaryIO, ClassVar

from curation.document import Drop, Record
from curation.media.reading.modalities import modality_by_name
from curation.media.reading.records import TEXT_FIELDS, Fields, MediaRecord, find_fields, make_record, publishable
from curation.reading import InputSettings, Split
from curation.reading.formats import format_by_content, format_by_name, read_head
from curation.reading.shapes import as_damage, read_stored
from curation.reading.streams import as_text

_SIDECARS = ("txt", "caption", "lab", "json")
_TABLES = ("jsonl", "csv", "tsv", "parquet", "json")
_TABLES_AS_TEXT = ("captions.txt", "metadata.txt")
_FIRST_ROWS = 20
MAX_SIDECAR_BYTES = 1 << 20


_FILE_FIELDS = (
    *("file_name", "file", "filename", "path", "file_path", "filepath", "image", "audio", "video", "img"),
    *(f"{kind}_{end}" for kind in ("image", "audio", "video") for end in ("path", "file", "name", "filepath")),
)


class _TableRows(InputSettings):
    # A header is told from a title above it by any of these.
    row_fields: ClassVar[tuple[str, ...]] = tuple(
        name.replace("_", space) for name in (*_FILE_FIELDS, *TEXT_FIELDS) for space in "_ -"
    )

    def to_record(self, row: dict[str, Any], position: int) -> Record:
        return Record(position, columns=row)


@dataclass
class Beside:
    """What belongs to one file."""

    sidecars: list[str] = field(default_factory=list)
    rows: list[Fields] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)
    """Of a table: the reason and the detail for each row that leads to no file."""


def pair(paths: Collection[str], open: Callable[[str], BinaryIO]) -> dict[str, Beside]:
    """An entry for each path that is not used up as a caption. A table is only ever matched against `paths`."""
    found = {path: Beside() for path in paths}
    media = [path for path in paths if modality_by_name(path)]
    spellings = {(stem, extension.lower()): path for path in paths for stem, _, extension in [path.rpartition(".")]}
    for path in media:
        stems = (path.rpartition(".")[0], path)
        found[path].sidecars = [spellings[stem, end] for end in _SIDECARS for stem in stems if (stem, end) in spellings]
    for path in chain(*(found[path].sidecars for path in media), _of_img2dataset(paths)):
        found.pop(path, None)
    known = _Media(media)
    for table in sorted(filter(is_table, found)):
        if _deal_out(_read_table(open, table), table, found, known) and not found[table].faults:
            del found[table]
    return found


def is_table(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return format_by_name(name) in _TABLES or name.endswith((".json", ".json.gz")) or name in _TABLES_AS_TEXT


def records_of(
    modality: str | None,
    open: Callable[[], BinaryIO],
    beside: Beside,
    read: Callable[[str], bytes | Drop],
    settings: InputSettings,
) -> Iterator[Record]:
    """What one file gives. `read` gives a sidecar, up to a byte past `MAX_SIDECAR_BYTES`."""
    if modality:
        record = _describe(beside, read, settings)
        record.modality, record.open = modality, open
        yield record
    elif not beside.faults:
        yield Record(0, drop=Drop("unknown_format", "it is no image, video or sound, nor a table whose rows name any"))
    for number, fault in enumerate(beside.faults):
        yield Record(number, drop=Drop(*fault))


def _describe(beside: Beside, read: Callable[[str], bytes | Drop], settings: InputSettings) -> MediaRecord:
    rows, text = list(beside.rows), None
    for path in beside.sidecars:
        if isinstance(stored := read(path), Drop):
            return MediaRecord(0, drop=stored)
        if len(stored) > MAX_SIDECAR_BYTES:
            return MediaRecord(0, drop=Drop("too_large", f"a file beside it is over {MAX_SIDECAR_BYTES:,} bytes"))
        content = as_text(io.BytesIO(stored)).read()
        try:
            content.encode()
            if not path.lower().endswith(".json"):
                text = text or content.replace("\r\n", "\n")
            elif isinstance(row := json.loads(content, strict=False, parse_constant=lambda _: None), dict):
                rows.append(row)
        except UnicodeError:
            return MediaRecord(0, drop=Drop("invalid_utf8", "a file beside it is not UTF-8. Save it as UTF-8"))
        except (ValueError, RecursionError):
            return MediaRecord(0, drop=Drop("invalid_json", "the .json beside it is broken"))
    return make_record(rows, text, settings)


def _of_img2dataset(paths: Collection[str]) -> Iterator[str]:
    """Beside each tar or folder, it lists the downloads again, with those that failed."""
    shards = {path.removesuffix(".tar") for path in paths if path.endswith(".tar")} | set(map(posixpath.dirname, paths))
    for path in paths:
        if path.endswith("_stats.json") and (stem := path.removesuffix("_stats.json")) in shards:
            yield from (path, f"{stem}.parquet")
        elif path.endswith(".parquet") and f"{path.removesuffix('.parquet')}.tar" in paths:
            yield path


def _read_table(open: Callable[[str], BinaryIO], path: str) -> Iterator[Fields | Drop]:
    try:
        with open(path) as file:
            format = (
                "csv" if path.lower().endswith(".txt") else format_by_name(path) or format_by_content(read_head(file))
            )
            file.seek(0)
            items = (
                read_stored(file, Split(path, path, 0, 1 << 62, 0, format), _TableRows()) if format in _TABLES else ()
            )
            for record in (item for item, _, _ in items if isinstance(item, Record)):
                if record.drop or any((record.columns or {}).values()):
                    yield record.drop or record.columns or {}
    except Exception as error:
        yield as_damage(error)


def _deal_out(rows: Iterator[Fields | Drop], table: str, found: dict[str, Beside], media: "_Media") -> bool:
    """Give each row to the file that it names. False for a table that names none."""
    first = list(islice(rows, _FIRST_ROWS))
    if not any(isinstance(row, dict) and _file_field(row) for row in first):
        return False
    for number, row in enumerate(chain(first, rows), 1):
        if isinstance(row, Drop):
            found[table].faults.append((row.reason, str(row.detail)))
        elif len(matches := media.named(row.pop(_file_field(row) or "", ""), posixpath.dirname(table))) == 1:
            found[matches[0]].rows.append(publishable(row))
        else:
            reason, count = ("ambiguous_file", "several files") if matches else ("missing_file", "no file")
            found[table].faults.append((reason, f"row {number} names {count} of the input"))
    return True


def _file_field(row: Fields) -> str | None:
    """One that holds a name with the extension of a medium or, failing that, one that is named like such a field."""
    texts = [name for name, value in row.items() if isinstance(value, str)]
    known = find_fields(texts, _FILE_FIELDS)
    others = [name for name in texts if "://" not in row[name] and name not in find_fields(texts, TEXT_FIELDS)]
    return next(chain((name for name in known + others if modality_by_name(row[name].strip())), known), None)


class _Media:
    """The files that a table may name."""

    def __init__(self, paths: list[str]) -> None:
        self._by_path = {posixpath.normpath(path): path for path in paths}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for path in paths:
            self._by_name[name := posixpath.basename(path)].append(path)
            self._by_name[name.rpartition(".")[0]].append(path)
            self._folders.update(accumulate(path.split("/")[:-1], "{}/{}".format))

    def named(self, named: str, folder: str) -> list[str]:
        """Some tables leave out the subfolder or the extension, and some have the paths of another machine."""
        named = str(named).strip().replace("\\", "/")
        if path := self._by_path.get(posixpath.normpath(posixpath.join(folder, named))):
            return [path]
        # A table that has no media in or below its folder is for those of other folders.
        top = f"{folder}/" if folder in self._folders else ""
        paths = (path for path in self._by_name.get(posixpath.basename(named), ()) if path.startswith(top))
        return [path for path in paths if "/" not in named or _end_alike(f"/{named}", f"/{path[len(top) :]}")]


def _end_alike(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)
