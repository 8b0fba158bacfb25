"""Which documents are labelled."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from classifiers.network import SCORES
from tools.classifiers.rows import Columns
from tools.classifiers.training import HELD_OUT
from tools.labels.pool import Entry

# Documents of each language that the source states. None stands for its other languages.
QUOTAS: dict[str, dict[str | None, int]] = {
    "archives": {},
    "chinese_raw": {None: 836},
    "commoncrawl_cc_licensed": {None: 661},
    "cc_multilingual_llama31": {None: 100},
    "fineweb2_multilingual": {None: 150},
    "fineweb_english": {None: 100},
    "fineweb_edu_llama3": {None: 400},
    "weborganizer": {None: 300},
    "hplt2_excerpts": {"th": 420, "hi": 420, None: 80},
    "hplt2_excerpts_more": {"zh": 577, None: 340},
    "hplt2_human": {"tur_Latn": 145, "zho_Hans": 167, None: 30},
    "dclm_human": {None: 200},
    "jql_human_edu": {None: 200},
    "japanese_good_bad": {None: 300},
    "pages": {None: 700},
    "other_languages": {None: 429},
    "registers_human": {"zh": 239, "ja": 74, None: 0},
}
_ARCHIVE_SHARE = 0.4
_FOR_THE_UNSURE = sorted({*QUOTAS, "line_noise_human", "fineweb_c_danish"} - {"archives"})


def draw_at_random(pool: Sequence[Entry]) -> Iterator[Entry]:
    """Most of the archives' addresses are left out, so that a corpus made of them can be judged on unlabelled pages."""
    drawn: Counter[tuple[str, str | None]] = Counter()
    for entry in pool:
        if entry.source == "archives":
            if hashlib.sha256((entry.url or "").encode()).digest()[0] < 256 * _ARCHIVE_SHARE:
                yield entry
            continue
        language, quotas = entry.columns.get("language"), QUOTAS[entry.source]
        drawn[entry.source, language] += 1
        if drawn[entry.source, language] <= quotas.get(language, quotas[None]):
            yield entry


def draw_unsure(rows: Columns, work: Path, count: int) -> set[str]:
    """The training rows whose scores, as last trained, are nearest to even odds. Adult and code pages are rarer."""
    with np.load(work / HELD_OUT) as arrays:
        doubts = -np.abs(arrays["encoder"])
    is_open = (rows["split"] == "train") & np.isnan(rows["score"]) & ~rows["is_copy"]
    open_rows = np.flatnonzero(is_open & np.isin(rows["source"], _FOR_THE_UNSURE))
    chosen: set[str] = set()
    for score, share in (("adult", 0.08), ("code", 0.2), ("junk", 1.0)):
        for row in open_rows[np.argsort(-doubts[open_rows, SCORES.index(score)])]:
            if len(chosen) < share * count:
                chosen.add(rows["sha256"][row])
    return chosen
