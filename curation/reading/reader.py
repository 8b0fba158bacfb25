"""Reading one split."""

import pkgutil
from collections.abc import Iterator
from dataclasses import replace

from curation.document import Record
from curation.reading.documents import is_document
from curation.reading.formats import is_tree
from curation.reading.model import InputSettings, Items, Skipped, Split
from curation.reading.opening import open_input
from curation.reading.shapes import read_stored, read_tree
from curation.reading.trees import folder_tree


class SplitReader(Iterator[Record | Skipped]):
    """The items of a split, in the order of the file. Nothing is read before it is asked for."""

    def __init__(self, split: Split, settings: InputSettings) -> None:
        self._split, self._kinds = split, settings.kinds
        self._items = _read(split, settings)
        self.bytes_read = 0
        """How many of the split's stored bytes the items so far stand for. It ends at `split.size`."""
        self.offset = split.start
        """Where the last item starts, in the units of `split.start`."""

    def __next__(self) -> Record | Skipped:
        split = self._split
        try:
            item, self.offset, reached = next(self._items)
        except StopIteration:
            self.bytes_read = split.size
            raise
        passed = max(reached, self.offset + 1) - split.start
        self.bytes_read = min(split.size, split.size * passed // max(1, split.end - split.start))
        if isinstance(item, Record) and (split.dataset or item.dataset):
            self._label(item)
        return item

    def _label(self, record: Record) -> None:
        """Plain rows and files of the domain `code` are source code. Pages about programming are not."""
        split = self._split
        record.dataset, record.domain = split.dataset or record.dataset, split.domain or record.domain
        is_plain = record.html is None and not (record.is_conversion or record.headers or split.is_curated)
        if split.domain == "code" and record.kind == "web" and is_plain:
            record.kind = "code"
        record.kind = self._kinds.get(record.dataset or "", record.kind)

    def close(self) -> None:
        """Let go of the file before its end."""
        self._items.close()


def read_split(split: Split, settings: InputSettings) -> SplitReader:
    return SplitReader(split, settings)


def _read(split: Split, settings: InputSettings) -> Items:
    if is_tree(split.format):
        tree = folder_tree(split.path)
        documents = frozenset(path for path in tree.sizes if is_document(path, split.format, split.domain))
        yield from read_tree(replace(tree, documents=documents), split, settings)
        return
    with open_input(split.path) as file:
        yield from (pkgutil.resolve_name(settings.reader) if settings.reader else read_stored)(file, split, settings)
