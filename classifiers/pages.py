"""The texts of any input that `fodder curate` reads, or of a folder that it wrote."""

from collections.abc import Iterator, Sequence

from curation.document import Drop, Record
from curation.extraction import Extracted, ExtractSettings, extract, from_plain_text
from curation.reading import InputSettings, Split, find_inputs, plan_splits, read_split
from fodder_core import storage
from fodder_core.manifest import MANIFEST_NAME, read_manifest


def plan_reading(addresses: Sequence[str], settings: InputSettings) -> list[Split]:
    """Every split of the inputs, in the order given. An input that can't be read is refused here."""
    files = [file for address in addresses for file in _files_of(address)]
    return [split for file in files for split in plan_splits(file, settings)]


def read_records(splits: Sequence[Split], settings: InputSettings) -> Iterator[tuple[str, Record]]:
    """Each candidate record, with the file that it is from."""
    for split in splits:
        source = storage.redact(split.path)
        yield from ((source, item) for item in read_split(split, settings) if isinstance(item, Record))


def page_of(record: Record, settings: ExtractSettings) -> Extracted | Drop:
    """The text as `fodder curate` has it after extraction."""
    if record.drop:
        return record.drop
    if record.html is not None:
        return extract(record.html, record.url, record.headers.get("content-type"), settings)
    return from_plain_text(record.text or "")


def _files_of(address: str) -> list[storage.FileInfo]:
    if storage.is_file(address) or not storage.is_file(storage.join(address, MANIFEST_NAME)):
        return find_inputs([address])
    return [storage.stat(storage.join(address, shard.path)) for shard in read_manifest(address).shards_of("corpus")]
