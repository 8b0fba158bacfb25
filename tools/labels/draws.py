"""Which documents are labelled."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from tools.labels.pool import Entry

# Documents of each language that the source states. None stands for its other languages.
_QUOTAS: dict[str, dict[str | None, int]] = {
    "chinese_raw": {None: 836},
    "commoncrawl_cc_licensed": {None: 400},
    "cc_multilingual_llama31": {None: 100},
    "fineweb2_multilingual": {None: 75},
    "fineweb_english": {None: 100},
    "hplt2_excerpts": {"th": 220, "hi": 220, None: 80},
    "hplt2_excerpts_more": {None: 200},
    "hplt2_human": {"tur_Latn": 145, None: 30},
    "dclm_human": {None: 200},
    "jql_human_edu": {None: 200},
    "japanese_good_bad": {None: 300},
    "pages": {None: 400},
    "other_languages": {None: 150},
}
_ARCHIVE_SHARE = 0.4


def draw_at_random(pool: Sequence[Entry]) -> Iterator[Entry]:
    """Most of the archives' addresses are left out, so that a corpus made of them can be judged on unlabelled pages."""
    drawn: Counter[tuple[str, str | None]] = Counter()
    for entry in pool:
        if entry.source == "archives":
            if hashlib.sha256((entry.url or "").encode()).digest()[0] < 256 * _ARCHIVE_SHARE:
                yield entry
            continue
        drawn[entry.source, entry.language] += 1
        quotas = _QUOTAS[entry.source]
        if drawn[entry.source, entry.language] <= quotas.get(entry.language, quotas[None]):
            yield entry
