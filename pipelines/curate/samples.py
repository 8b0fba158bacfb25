"""The crawled text that a report shows: sample documents, the largest clusters and the most frequent lines.

All of it is redacted, whatever the run's own policy, since a report gets passed around.
"""

import bisect
import zlib
from collections.abc import Iterator
from typing import Any

import xxhash

from curation import privacy
from curation.document import Document
from curation.privacy import PiiSettings
from fodder_core.summary import KEPT, LINES, UNKNOWN
from pipelines.engine.tally import RANKING_LENGTH, Tally
from pipelines.stages.pii import redact_lines

SAMPLES, CLUSTERS = 5, 10

_TEXT_LENGTH, _LINE_LENGTH, _FIRST_LINES, _LATER_REMOVED_LINES = 900, 300, 16, 4
_FREQUENT_LINE_LENGTH = 160
_LIKELY_ADULT = 0.5
_FIELDS = (
    *("id", "language", "domain", "topic", "format", "quality_score", "junk_score", "words"),
    *("stage", "reason", "duplicate_of"),
)
_MEDIA_FIELDS = ("thumbnail", "width", "height", "seconds", "match_score")
_UNFIT_STAGES = ("safety", "guard", "unsafe", "hash_lists")


class Samples:
    """Enters documents into a tally's rankings. Ranks are ids, which are hashes, and counts.

    Redacting is dear, so it remembers the best ranks from block to block, and passes over what can no longer win.
    The winners are the same however blocks are dealt out or retried.
    """

    def __init__(self, pii: PiiSettings) -> None:
        self.pii = pii.hiding_all()
        self._best: dict[tuple[str, ...], list[Any]] = {}

    def enter(self, documents: list[Document]) -> Tally:
        samples: Tally = {}
        for document in sorted(documents, key=lambda document: document.id):
            rank = document.id
            groups = [group for group in _sample_groups(document) if self._may_win(group, rank, SAMPLES)]
            sample = self._sample(document) if groups else {}
            for stage, reason in groups:
                samples.setdefault(stage, {}).setdefault(reason, []).append([rank, sample])
        return {
            "samples": samples,
            "random_pages": self._draw_kept(documents),
            "clusters": self._rank_clusters(documents),
            "frequent_lines": self._rank_lines(documents),
        }

    def _draw_kept(self, documents: list[Document]) -> list[list[Any]]:
        kept = {_random_rank(each): each for each in documents if not each.drop}
        ranks = [rank for rank in sorted(kept) if self._may_win(("random",), rank, RANKING_LENGTH)]
        return [[rank, self._sample(kept[rank], with_removed_lines=False)] for rank in ranks]

    def _rank_clusters(self, documents: list[Document]) -> list[list[Any]]:
        copies = ((int(document.values.get("copies", 1)), document) for document in documents)
        winners = {(-count, document.id): document for count, document in copies if count > 1}
        ranks = [rank for rank in sorted(winners) if self._may_win(("clusters",), rank, CLUSTERS)]
        return [[*rank, self._sample(winners[rank])] for rank in ranks]

    def _rank_lines(self, documents: list[Document]) -> list[list[Any]]:
        removed = (line for document in documents if not is_unfit(document) for line in document.removed_lines)
        lines = {(-line["count"], line["text"]) for line in removed if line.get("count")}
        # A hash breaks ties, as the text may yet be changed by redaction.
        texts = {(count, zlib.crc32(text.encode())): text for count, text in sorted(lines)}
        ranks = [rank for rank in sorted(texts) if self._may_win(("lines",), rank, RANKING_LENGTH)]
        return [[*rank, privacy.scrub(texts[rank], self.pii)[:_FREQUENT_LINE_LENGTH]] for rank in ranks]

    def _may_win(self, ranking: tuple[str, ...], rank: Any, places: int) -> bool:
        best = self._best.setdefault(ranking, [])
        if len(best) == places and rank > best[-1]:
            return False
        if rank not in best:
            bisect.insort(best, rank)
            del best[places:]
        return True

    def _sample(self, document: Document, with_removed_lines: bool = True) -> dict[str, Any]:
        is_code = document.source_kind == "code"
        _, known, shown = redact_lines(document.whole_text(), self.pii, is_code)
        if is_unfit(document):
            shown = ""
        reasons = {removed["line"]: removed["reason"] for removed in document.removed_lines}
        lines = [(text, reasons.get(index)) for index, text in enumerate(shown.split("\n")) if text.strip()]
        if not document.drop:
            # What stays is shown as the corpus has it, as cleaning and redaction may have changed it further.
            staying = filter(str.strip, privacy.scrub(document.text, self.pii, known, is_code=is_code).split("\n"))
            lines = [(text if reason else next(staying, ""), reason) for text, reason in lines]
        extras = {name: value for name in _MEDIA_FIELDS if (value := getattr(document, name, None)) is not None}
        return (
            {name: getattr(document, name) for name in _FIELDS}
            | extras
            | {
                "url": document.url and _cut(privacy.scrub_url(document.url, self.pii, known)),
                "detail": document.detail and _cut(privacy.scrub(document.detail, self.pii)),
                "lines": _excerpt([line for line in lines if line[0] and (with_removed_lines or not line[1])]),
            }
        )


def is_unfit(document: Document) -> bool:
    """Whether its text is unfit to pass around. An adult page may fall to another rule before `safety` judges it."""
    is_adult = bool(document.drop) and (document.adult_score or 0) >= _LIKELY_ADULT
    return is_adult or document.stage in _UNFIT_STAGES or document.reason in ("dense_site", "missed_refusal")


def lots_of(document: Document) -> Iterator[tuple[tuple[str, ...], str, int]]:
    """The rankings of samples that it takes part in, each with its rank and the number of places."""
    yield from ((group, document.id, SAMPLES) for group in _sample_groups(document))
    if not document.drop:
        yield ("random",), _random_rank(document), RANKING_LENGTH


def _random_rank(document: Document) -> str:
    """Ids break ties in dedup and in `select`, so among the kept only a new hash of them is a fair lot."""
    return xxhash.xxh3_128_hexdigest(document.id.encode())


def _sample_groups(document: Document) -> Iterator[tuple[str, str]]:
    yield document.stage or KEPT, document.reason or document.domain or UNKNOWN
    for reason in {removed["reason"] for removed in document.removed_lines if not is_unfit(document)}:
        yield LINES, reason


def _excerpt(lines: list[tuple[str, str | None]]) -> list[Any]:
    """The first lines and a few removed ones from further on, as `[text, reason]`. A number counts lines left out."""
    shown: list[Any] = []
    length = later = 0
    for number, (text, reason) in enumerate(lines):
        is_early = length < _TEXT_LENGTH and number < _FIRST_LINES
        if is_early or (reason and later < _LATER_REMOVED_LINES):
            shown.append([_cut(text), reason])
            length, later = length + len(shown[-1][0]), later + (not is_early)
        elif isinstance(shown[-1], int):
            shown[-1] += 1
        else:
            shown.append(1)
    return shown


def _cut(text: str) -> str:
    return text if len(text) <= _LINE_LENGTH else f"{text[:_LINE_LENGTH]}…"
