"""The pages of a PDF as images, each paired with its text."""

import base64
import io
import json
from functools import partial
from itertools import count
from typing import BinaryIO

from curation.document import Drop, Record
from curation.input_columns.spelling import storable, to_json
from curation.media.reading.records import MediaReaders, MediaRecord
from curation.media.row import IMAGE
from curation.pdf.isolation import convert_in_isolation
from curation.reading import Split
from curation.reading.model import Items, too_large

_PIXELS_AT_ONCE = 50_000_000


def read_pages(file: BinaryIO, split: Split, settings: MediaReaders) -> Items:
    if not split.holds(0):
        return
    if len(data := file.read(settings.max_file_bytes + 1)) > settings.max_file_bytes:
        yield Record(0, drop=too_large(settings.max_file_bytes, "max_file_bytes")), 0, split.end
        return
    step = _PIXELS_AT_ONCE // settings.page_pixels
    for first in count(0, step):
        found = convert_in_isolation(data, settings.pdf, first=first, count=step, pixels=settings.page_pixels)
        if isinstance(found, Drop):
            yield Record(first, drop=found), 0, split.end
            return
        for number, (picture, text, words) in enumerate(pages := json.loads(found), first):
            record = MediaRecord(number, text=storable(text), metadata=to_json({"page": number + 1}), modality=IMAGE)
            record.open, record.page_words = partial(io.BytesIO, base64.b64decode(picture)), json.dumps(words)
            yield record, 0, split.end
        if len(pages) < step:
            return
