"""On the driver: what each input file is, which captions belong to it, and which modalities the input has."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import islice

import xxhash

from curation.document import Drop
from curation.input_columns.spelling import to_json
from curation.media.reading.archives import list_members
from curation.media.reading.modalities import modality_by_name
from curation.media.reading.pairing import Beside, is_table, pair
from curation.media.reading.reader import CRAWL, LOOSE, modality_in
from curation.media.reading.records import MediaReaders, MediaRecord, find_fields
from curation.media.row import IMAGE
from curation.reading import InputFile, read_split
from curation.reading.containers import Member
from curation.reading.folders import Folder
from curation.reading.formats import BUNDLES, format_by_name
from curation.reading.opening import open_input
from curation.reading.parquet import open_parquet
from curation.reading.planning import whole_file
from fodder_core import storage
from fodder_core.errors import FodderError

_FORMATS = {"warc": CRAWL, "arc": CRAWL, "pdf": "pdf", "tar": "tar", "zip": "zip"}
_FILES_OPENED, _MEMBERS_SEEN, _ROWS_SEEN = 32, 300, 20


def describe_files(files: Sequence[InputFile], settings: MediaReaders) -> list[InputFile]:
    """Each with its format and what lies beside it. Those that only caption others are left out."""
    holders = {file.path for file in files if _holds_bytes(file, settings)}
    known: dict[str, storage.FileInfo] = {file.path: file for file in files if file.path not in holders}
    found = pair(known, open_input)
    # A glob such as *.jpg leaves the captions behind.
    bare = [path for path, beside in found.items() if modality_by_name(path) and beside == Beside()]
    for folder in {posixpath.dirname(path) for path in bare if not path.startswith(("http://", "https://"))}:
        near = {file.path: file for file in Folder(folder, has_trees=False).files(("*",))}
        if any(path not in known and path not in holders for path in near):
            known |= near
            paired = pair([path for path in near if path not in holders], open_input)
            found |= {path: paired[path] for path in paired.keys() & found.keys() if found[path] == Beside()}
    described = []
    for file in (file for file in files if file.path in found or file.path in holders):
        beside = found.get(file.path, Beside())
        format = "parquet" if file.path in holders else _FORMATS.get(format_by_name(file.path) or "", LOOSE)
        rows = json.loads(to_json({"rows": beside.rows}))
        told = json.dumps(asdict(replace(beside, **rows)))
        versions = [(known[path].size, known[path].version) for path in beside.sidecars]
        version = f"{file.version} {xxhash.xxh3_128_hexdigest(ascii([told, versions]).encode())}"
        described.append(replace(file, format=format, beside=told, version=version))
    if all(file.format == LOOSE and not modality_by_name(file.path) for file in described):
        advice = "Name the folder that holds the files too." if is_table(files[0].path) else "Check the path."
        raise FodderError(
            f"The input holds no media, only such files as {files[0].name}. Fodder reads files of images, video and "
            "speech, and tar, zip, Parquet, WARC and PDF files that hold them. It fetches no address: for a list of "
            f"URLs, run img2dataset first. {advice}"
        )
    return described


def find_modalities(files: Sequence[InputFile], settings: MediaReaders) -> set[str]:
    """By the names of files, and by the start of some of those that hold many records."""
    found = {modality_in(file.domain, modality_by_name(file.path)) for file in files if file.format == LOOSE}
    found |= {IMAGE for file in files if file.format in (CRAWL, "pdf")}
    holders = [file for file in files if file.format in (*BUNDLES, "parquet")]
    spread = holders[:: -(-len(holders) // _FILES_OPENED) or 1]
    for file in {*spread, *{(file.dataset, posixpath.dirname(file.path)): file for file in holders}.values()}:
        found.update(modality_in(file.domain, modality) for modality in _first_modalities(file, settings))
    return {modality for modality in found if modality}


def _first_modalities(file: InputFile, settings: MediaReaders) -> Iterator[str | None]:
    if file.format == "parquet":
        with closing(read_split(replace(whole_file(file), end=_ROWS_SEEN), settings)) as items:
            yield from (item.modality for item in items if isinstance(item, MediaRecord))
        return
    with open_input(file.path) as stored, closing(list_members(stored, file.format or "")) as members:
        yield from (modality_by_name(each.path) for each in islice(members, _MEMBERS_SEEN) if isinstance(each, Member))


def _holds_bytes(file: InputFile, settings: MediaReaders) -> bool:
    """Whether it is a Parquet file with media in it, or a damaged one that may have had some."""
    if format_by_name(file.path) != "parquet":
        return False
    with open_input(file.path) as stored:
        if isinstance(table := open_parquet(stored), Drop):
            return True
        binary = [each.name for each in table.schema_arrow if "binary" in str(each.type)]
    if binary and not find_fields(binary, settings.row_fields):
        raise FodderError(
            f"{storage.redact(file.path)} has no column of media that Fodder knows by its name. Its columns of bytes "
            f"are: {', '.join(binary)}. Try --set input.media_field={binary[0]}"
        )
    return bool(binary)
