"""The media of a tar or zip file, such as a WebDataset shard. It is read as the folder that it would unpack to."""

import io
from collections.abc import Generator
from contextlib import closing
from functools import cache
from itertools import accumulate
from typing import BinaryIO

from curation.document import Drop, Record
from curation.media.reading.modalities import modality_by_name
from curation.media.reading.pairing import MAX_SIDECAR_BYTES, pair, records_of
from curation.reading import InputSettings, Split
from curation.reading.bundles import ALWAYS_ALLOWED_BYTES, within_limits
from curation.reading.compression import codec_of
from curation.reading.containers import Member, list_tar, list_zip
from curation.reading.model import Items
from curation.reading.shapes import as_damage
from curation.reading.streams import Decompressed


def list_members(file: BinaryIO, format: str) -> Generator[Member | Drop, None, None]:
    return list_zip(io.BufferedReader(Decompressed(file))) if format == "zip" else list_tar(Decompressed(file))


def read_archive(file: BinaryIO, split: Split, settings: InputSettings) -> Items:
    """A record belongs to the split that has its start, when the members are scaled to the stored size."""
    stored, is_compressed = max(1, file.seek(0, io.SEEK_END)), bool(codec_of(file))
    with closing(list_members(file, split.format)) as listing:
        listed, faults = within_limits(listing, max(ALWAYS_ALLOWED_BYTES, settings.max_archive_ratio * stored))
    for number, fault in enumerate(faults if split.holds(0) else (), 1):
        yield Record(-number, drop=fault) if isinstance(fault, Drop) else fault, 0, 0
    members = {each.path: each for each in listed if "/." not in f"/{each.path}"}
    *starts, total = accumulate((each.size + 1 for each in members.values()), initial=0)
    offsets = {path: start * stored // total for path, start in zip(members, starts, strict=True)}
    found = pair(members, lambda path: members[path].open())
    own = [path for path in found if split.holds(offsets[path]) and not split.ends_before(offsets[path])]

    @cache
    def read_sidecar(path: str) -> bytes | Drop:
        try:
            with members[path].open() as content:
                return content.read(MAX_SIDECAR_BYTES + 1)
        except Exception as error:
            return as_damage(error)

    if is_compressed:  # A step back means decompressing from the start, so all are read in one pass.
        for sidecar in sorted((each for path in own for each in found[path].sidecars), key=offsets.__getitem__):
            read_sidecar(sidecar)
    for path in own:
        for record in records_of(modality_by_name(path), members[path].open, found[path], read_sidecar, settings):
            record.member = path
            yield record, offsets[path], offsets[path]
