"""What a stage is that turns one recording into several records. It is no stage itself."""

from collections.abc import Iterator
from typing import BinaryIO

from curation.media.row import MediaRow
from pipelines.engine import Batch, Stage


class Cutting(Stage):
    """Rows never multiply once they are in a block, so the source calls it on each record that it doesn't `skip`."""

    can_skip = False
    reads: tuple[str, ...] = ("headers",)  # That makes it a part of reading.

    def cut(self, row: MediaRow, file: BinaryIO) -> Iterator[MediaRow]:
        """Yield `row.segment(...)` for each part, or the row itself. Each counts as a record, and may have a `drop`."""
        raise NotImplementedError

    def apply_batch(self, batch: Batch) -> None:
        """Its work is done by now."""
