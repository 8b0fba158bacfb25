"""What the stages share that have a model look at images. It is no stage itself."""

from collections.abc import Callable, Sequence
from typing import Any

import xxhash
from PIL import Image

from curation.media import pictures
from curation.media.row import IMAGE, MediaRow, all_but
from pipelines.engine import Batch, RowStage

# Models look at far fewer, and a batch of large pictures must fit in memory.
_MOST_PIXELS = 1 << 20


class Looking(RowStage):
    """Results are kept by the hash of what they depend on, so that a new threshold needs no model."""

    skips = all_but(IMAGE)
    memoizes = wants_gpu = True
    batch_rows, cost = 64, 20

    def look(
        self,
        batch: Batch,
        rows: Sequence[MediaRow],
        model: Callable[[list[Image.Image], list[str]], Sequence[Any]],
        text_of: Callable[[MediaRow], str] = lambda row: "",
    ) -> list[Any]:
        """For each row, the JSON value that `model` gives its picture and `text_of` it."""
        keys = [
            xxhash.xxh3_128_hexdigest(xxhash.xxh3_128_digest(row.data or b"") + text_of(row).encode()) for row in rows
        ]
        if missing := {key: row for key, row in zip(keys, rows, strict=True) if key not in batch.memo}:
            images = [pictures.shrink(pictures.decode(row.data or b""), _MOST_PIXELS) for row in missing.values()]
            batch.memo.update(zip(missing, model(images, list(map(text_of, missing.values()))), strict=True))
        return [batch.memo[key] for key in keys]
