"""How a file is cut into splits. The cut depends on the file and the settings alone."""

import io
import re
from dataclasses import replace
from itertools import islice, pairwise
from typing import BinaryIO

from curation.document import Drop
from curation.reading import jsonl, parquet, tables
from curation.reading.archives import DIALECTS
from curation.reading.compression import GZIP, codec_of, read_pieces
from curation.reading.formats import BUNDLES, SHARED_BY_BYTES, TABLES, format_of, is_stream, read_head
from curation.reading.model import InputFile, InputSettings, Split
from curation.reading.names import name_file
from curation.reading.opening import open_input
from curation.reading.rows import check_fields
from curation.reading.streams import Decompressed
from fodder_core import storage
from fodder_core.errors import FodderError

# Files below `split_bytes` are cut too, so that one modest file keeps a laptop's cores busy.
_PARTS = 16
_PARTS_OF_A_COMPRESSED_TAR = 4  # Each decompresses it twice, the first time to list it.
_MIN_SPLIT_BYTES = 2 << 20
_ONE_JSON_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*\{|\{\r?\n\s*")')


def plan_splits(file: storage.FileInfo, settings: InputSettings) -> list[Split]:
    """At least one split, in the order of the file. Rows without the fields that `settings` name are refused.

    A remote archive is not opened, JSON Lines only at its start, and Parquet at its footer.
    """
    whole = whole_file(file if isinstance(file, InputFile) else name_file(file))
    limit = min(settings.split_bytes, max(_MIN_SPLIT_BYTES, -(-file.size // _PARTS)))
    if whole.format == "parquet":
        return _plan_rows(whole, checked_row_groups(whole, settings), limit)
    direct = whole.format == "jsonl" and check_jsonl(file.path, settings)
    if whole.format in TABLES:
        _check_table(whole, settings, isinstance(file, InputFile) and file.is_named)
    can_be_cut = whole.format in (*SHARED_BY_BYTES, *BUNDLES) or is_stream(whole.format)
    if file.size_is_estimate or file.size <= limit or not can_be_cut:
        return [whole]
    if whole.format in DIALECTS:
        direct = _seems_gzip_by_record(file.path, whole.format)
    parts = -(-file.size // limit)
    if not direct:
        # Each reader passes over what comes before its split. That is cheap on a disk, and dear over a network.
        parts = min(parts, _PARTS) if storage.is_local(file.path) else 1
    if whole.format == "tar" and not file.path.lower().endswith(".tar"):
        parts = min(parts, _PARTS_OF_A_COMPRESSED_TAR)
    return [
        replace(whole, start=start, end=end, size=end - start, last=end == file.size, direct=direct)
        for start, end in _cut(file.size, parts)
    ]


def whole_file(file: InputFile) -> Split:
    format = file.format or file.tree_format or format_of(file.path)
    whole = Split(file.path, file.name, 0, file.size, file.size, format, is_curated=file.is_curated)
    whole = replace(whole, input_columns=file.input_columns, fixed_domains=file.fixed_domains)
    return replace(whole, dataset=file.dataset, domain=file.domain, beside=file.beside)


def _cut(total: int, parts: int) -> list[tuple[int, int]]:
    parts = max(1, min(parts, total))
    return list(pairwise(total * part // parts for part in range(parts + 1)))


def _seems_gzip_by_record(path: str, kind: str) -> bool:
    if not storage.is_local(path):  # A request for each file would hold up the start. A wrong guess costs only speed.
        return storage.name(path).lower().endswith(".gz")
    with open_input(path) as file:
        return is_gzip_by_record(file, kind)


def is_gzip_by_record(file: BinaryIO, kind: str) -> bool:
    if codec_of(file) is not GZIP:
        return False
    members = [piece.data for piece in islice(read_pieces(file, GZIP), 4) if piece.opens_member]
    return len(members) > 1 and all(map(DIALECTS[kind].record_start.match, members))


def check_jsonl(path: str, settings: InputSettings) -> bool:
    """Refuse a file that is not what the settings expect, and say whether it is uncompressed."""
    with open_input(path) as file:
        is_plain, head = codec_of(file) is None, read_head(file)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise FodderError(f"{storage.redact(path)} is in UTF-16, and JSON Lines must be UTF-8. Save it as UTF-8.")
        if _ONE_JSON_DOCUMENT.match(head):
            raise FodderError(
                f"{storage.redact(path)} is JSON, but not JSON Lines, which has one object a line. "
                "If it is an array, end its name in .json. Otherwise convert it with: jq -c"
            )
        if rows := jsonl.first_rows(file, settings):
            check_fields(path, rows, settings)
        return is_plain


def _check_table(whole: Split, settings: InputSettings, is_named: bool) -> None:
    with open_input(whole.path) as file:
        first, _ = tables.first_rows(whole.format, io.BufferedReader(Decompressed(file)), settings)
    if (rows := [row for row in first if isinstance(row, dict)]) and (is_named or not tables.is_stray(first, settings)):
        check_fields(whole.path, rows, settings)


def checked_row_groups(whole: Split, settings: InputSettings) -> list[tuple[int, int]]:
    """The rows and stored bytes of each row group of a file whose columns fit the settings. A damaged file has none."""
    with open_input(whole.path) as file:
        table = parquet.open_parquet(file)
        if isinstance(table, Drop):
            return []
        if not whole.is_curated and (rows := parquet.telling_rows(table, settings)):
            check_fields(whole.path, rows, settings)
        return parquet.row_groups(table)


def _plan_rows(whole: Split, groups: list[tuple[int, int]], limit: int) -> list[Split]:
    splits: list[Split] = []
    first = 0
    for count, size in groups:
        if splits and splits[-1].size + size <= limit:
            splits[-1] = replace(splits[-1], end=first + count, size=splits[-1].size + size)
        elif count:
            # Within a row group, too, each reader passes over the rows before its own.
            for start, end in _cut(count, min(_PARTS, round(size / limit))):
                share = size * (end - start) // count
                splits.append(replace(whole, start=first + start, end=first + end, size=share, last=False))
        first += count
    last = splits.pop() if splits else replace(whole, end=0)
    return [*splits, replace(last, size=max(0, whole.size - sum(split.size for split in splits)), last=True)]
