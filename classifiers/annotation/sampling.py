"""A uniform sample of a corpus, which a larger sample of the same corpus contains."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from classifiers.pages import page_of
from curation.document import Record
from curation.extraction import Extracted, ExtractSettings
from curation.privacy import PiiSettings, find_pii, known_values, redact, scrub_url


@dataclass(frozen=True)
class Sampled:
    id: str
    """The SHA-256 of the record's text or HTML."""
    url: str | None
    text: str


def sample(records: Iterable[Record], size: int, extraction: ExtractSettings) -> tuple[list[Sampled], Counter[str]]:
    """The `size` distinct texts with the lowest hashes, and why records that were drawn had no text.

    Only pages that are drawn are ever extracted.
    """
    problems: Counter[str] = Counter()
    highest_first: list[tuple[int, str]] = []
    chosen: dict[str, Sampled] = {}
    for record in records:
        content = record.html or record.text or ""
        id_ = hashlib.sha256(content.encode(errors="replace") if isinstance(content, str) else content).hexdigest()
        if content and (id_ in chosen or (len(chosen) == size and id_ > highest_first[0][1])):
            continue
        if isinstance(page := page_of(record, extraction), Extracted):
            chosen[id_] = Sampled(id_, record.url, page.text.encode(errors="replace").decode())
            heapq.heappush(highest_first, (-int(id_, 16), id_))
            if len(chosen) > size:
                del chosen[heapq.heappop(highest_first)[1]]
        else:
            problems[page.reason] += 1
    return [chosen[id_] for id_ in sorted(chosen)], problems


def redacted(document: Sampled, settings: PiiSettings) -> Sampled:
    hits = find_pii(document.text, settings)
    url = document.url and scrub_url(document.url, settings, known_values(document.text, hits))
    return Sampled(document.id, url, redact(document.text, hits, settings))
