"""The texts of any input that `fodder curate` reads, or of a folder that it wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from curation.document import Drop, Record
from curation.extraction import Extracted, ExtractSettings, extract, from_plain_text
from curation.reading import InputSettings, Split, find_inputs, plan_splits, read_split


def plan_reading(addresses: Sequence[str], settings: InputSettings) -> list[Split]:
    """Every split of the inputs, in the order given. An input that can't be read is refused here."""
    files = [file for address in addresses for file in find_inputs([address])]
    if len(addresses) > 1:  # Only a search of all of them at once tells namesakes apart.
        names = {file.path: file.name for file in find_inputs(addresses)}
        files = [replace(file, name=names.get(file.path, file.name)) for file in files]
    return [split for file in files for split in plan_splits(file, settings)]


def read_records(splits: Sequence[Split], settings: InputSettings) -> Iterator[tuple[str, Record]]:
    """Each candidate record, with the name of the file that it is from."""
    for split in splits:
        yield from ((split.name, item) for item in read_split(split, settings) if isinstance(item, Record))


def page_of(record: Record, settings: ExtractSettings) -> Extracted | Drop:
    """The text as `fodder curate` has it after extraction."""
    if record.drop:
        return record.drop
    if record.html is not None:
        return extract(record.html, record.url, record.headers.get("content-type"), settings)
    return from_plain_text(record.text or "")
