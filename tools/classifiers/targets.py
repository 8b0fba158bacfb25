"""What each head is trained towards, from our labels and from those that came with the data."""

from typing import NamedTuple

import numpy as np

from tools.classifiers.rows import Columns
from tools.labels.sheets import KINDS

# The mean of Llama 3 70B's ratings, on the pages that got each of our scores, smoothed. Junk is put lower than it was.
_OK_QUALITY, _JUNK_QUALITY = np.array([0.55, 1.15, 1.75, 2.4, 3.3, 4.2]), np.array([0.2, 0.7, 0.7, 0.7, 0.7, 0.7])
_JUDGED_POSITIVE = {"code": 3, "reasoning": 6}
_PRESUMED_SOUND = ("wikipedia", "udhr", "code_github", "math_stackexchange", "math_without_tex")
_SOUND_FORMATS = ("Knowledge Article", "Tutorial", "Academic Writing", "Documentation", "Q&A Forum", "Creative Writing")
_NOT_ADULT = (*_PRESUMED_SOUND, "hplt2_human", "weborganizer", "pages", "other_languages")


class Target(NamedTuple):
    values: np.ndarray
    """One row a text. One column, or one for each class."""
    weights: np.ndarray
    """0 for a text without a label."""
    labels: tuple[str, ...] = ()


def read_targets(rows: Columns) -> dict[str, Target]:
    """The networks' outputs come first, in their order, and the score for Wikipedia last."""
    source, is_read = rows["source"], np.isin(rows["kind"], KINDS)
    is_ok, score = rows["kind"] == "ok", np.nan_to_num(rows["score"]).astype(int)
    sells, codes, reasons = (np.array([flag in (flags or "") for flags in rows["flags"]]) for flag in "acm")
    is_sound, is_spam = np.isin(source, _PRESUMED_SOUND), rows["format"] == "Spam / Ads"
    is_recast = np.isin(source, ("songs", "statutes"))
    is_rated = source == "fineweb_edu_llama3"

    # These are excerpts of a few lines, which the rubric takes for stubs. People judged them as parts of a page.
    is_fragment, is_excerpt = source == "japanese_good_bad", source == "hplt2_human"
    is_whole, rejected = is_read & ~is_fragment, np.nan_to_num(rows["rejected"])
    # The unsure are the noisiest. Hacked Chinese sites are so many that their language would pass for junk.
    trust = is_whole * np.where((rows["draw"] == "unsure") | ((source == "chinese_raw") & ~is_ok), 0.5, 1)
    is_sound_format = np.isin(rows["format"], _SOUND_FORMATS) | (rows["page_type"] == "forum")
    # A page that says nothing and sells is junk. One that only says nothing, or says little and sells, is in between.
    junk = np.select([~is_ok, (score == 0) & sells, score == 0, (score == 1) & sells], [1, 0.9, 0.45, 0.3], 0)
    return {
        "quality": _mean(
            (np.where(is_ok, _OK_QUALITY[score], _JUNK_QUALITY[score]), trust),
            (rows["quality"], 4 * is_rated + 0.5 * (source == "cc_multilingual_llama31")),
            (np.where(rejected, 0.5, 1.3), 0.7 * is_fragment),
            (2, 0.3 * (source == "udhr")),
            (1.3, 0.7 * is_recast),
        ),
        "junk": _mean(
            (junk, trust * np.where(is_ok & (score >= 2), 1.5, 1)),
            (0, 0.3 * is_sound + 1.0 * (is_sound_format | is_recast)),
            (1, 1.5 * is_spam),
            (rejected, 1.5 * is_fragment + 0.5 * is_excerpt + 0.5 * np.equal(rows["is_unanimous"], True)),
            (rows["quality"] == 0, 1.5 * (is_rated & (rows["quality"] != 1))),
        ),
        "adult": _mean((rows["kind"] == "adult", is_read), (0, 0.2 * (np.isin(source, _NOT_ADULT) & ~is_read))),
        "code": _flagged(rows, "code", codes, is_read),
        "reasoning": _flagged(rows, "reasoning", reasons, is_read),
        "kind": _classes(rows["kind"], is_whole, KINDS),
        "topic": _classes(rows["topic"], np.where(source == "weborganizer", 1, 0.1)),
        "format": _classes(rows["format"], np.where(is_recast, 0.2, 1)),
        # Each judge has habits of its own, which a linear model learns better apart. The networks weigh them.
        "rated": _mean((rows["quality"], is_rated)),
        "rejected": _mean((rejected, is_fragment)),
        "advert": _mean((sells, is_read)),
        "wikipedia": _mean((1, 1.5 * (source == "cited_sentences")), (0, 0.5 * (source == "web_sentences"))),
    }


def _flagged(rows: Columns, task: str, flag: np.ndarray, is_read: np.ndarray) -> Target:
    """Real positives are the scarcest rows, and the clean ones from GitHub and Stack Exchange the least telling."""
    is_presumed = ~np.isnan(rows[task]) & ~rows["is_judged"] & ~is_read
    is_ordinary = np.isin(rows["source"], ("udhr", "wikipedia"))
    judged = rows["is_judged"] * np.where(rows[task] == 1, _JUDGED_POSITIVE[task], 2)
    return _mean((rows[task], judged + 0.25 * is_presumed), (flag, is_read), (0, 0.1 * (is_ordinary & ~is_read)))


def _mean(*votes: tuple[np.ndarray | float, np.ndarray]) -> Target:
    """Each vote is a value and its weight."""
    weights = sum(weight * 1.0 for _, weight in votes)
    total = sum(np.where(weight > 0, value, 0) * weight for value, weight in votes)
    return Target((total / np.maximum(weights, 1e-9))[:, None].astype(np.float32), np.asarray(weights, np.float32))


def _classes(names: np.ndarray, weights: np.ndarray, labels: tuple[str, ...] = ()) -> Target:
    labels = labels or tuple(sorted(set(names) - {None}))
    shares = np.column_stack([names == label for label in labels]).astype(np.float32)
    return Target(shares, (shares.sum(1) * weights).astype(np.float32), labels)
