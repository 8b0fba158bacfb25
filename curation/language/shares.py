"""How common each language is on the web, as a prior. The shipped model saw nearly as much of one as of another."""

from collections.abc import Mapping

from curation.language.codes import UNDETERMINED

# Ranks of about a power of ten each, written by a language model. Languages that aren't listed have rank 0.
_RANKED = {
    3: f"en ru de zh ja es fr it pt nl pl tr cs vi id ko fa ar sv uk ro hu el da fi th {UNDETERMINED}",
    2: "nb bg sk he hi hr sr lt sl ca et lv bn ms bs ta az sq ka is ne mk hy kk ur ml mr te eu gl la mn nn be uz tl",
    1: "af kn gu my si km cy sw eo ga pa ky tg am lo mt lb tt or ps ku so ha fy oc br yi mg ba sd ug bo fo as tk",
}
_RANKS = {code: rank for rank, codes in _RANKED.items() for code in codes.split()}
# A rank weighs far less than ten, since the model's probabilities don't grow surer as a text goes on.
_RANK_WEIGHT = 1.2
_FEW_BYTES = 70
_RARE_SCORE, _RARE_BYTES = 0.5, 8


def is_rare(code: str) -> bool:
    return _RANKS.get(code, 0) <= 1


def choose_language(scores: Mapping[str, float], words: str) -> tuple[str, float]:
    """Return the likeliest language given the prior, which counts for more the fewer distinct words there are.

    The prior never makes an answer surer than the model's own. A rare language that is in doubt gives `und`.
    """
    evidence = len(" ".join(set(words.split())).encode())
    doubt = 1 + (_FEW_BYTES / (evidence + 10)) ** 2
    weighed = {code: score * (_RANK_WEIGHT * doubt) ** _RANKS.get(code, 0) for code, score in scores.items()}
    # English is a rank above the rest, but on long pages that would let its menus and quotations win.
    weighed["en"] = weighed.get("en", 0) * doubt
    if words.isascii():  # The model learned these with English terms among them.
        weighed |= dict.fromkeys(("zh", "ja", "ko"), 0.0)
    code = max(weighed, key=weighed.__getitem__)
    score = min(weighed[code] / sum(weighed.values()), max(scores.values()))
    is_unsure = is_rare(code) and (score < _RARE_SCORE or evidence < _RARE_BYTES)
    return (UNDETERMINED, 0.0) if is_unsure else (code, score)
