"""Running the rule sets over one document."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from curation.document import Drop
from curation.heuristics.c4 import find_boilerplate_lines, measure_c4, strip_citations
from curation.heuristics.divergence import Reference, measure_divergence
from curation.heuristics.judged_text import JudgedText
from curation.heuristics.non_text import measure_non_text
from curation.heuristics.quality import measure_lines, measure_quality
from curation.heuristics.refrains import has_refrain
from curation.heuristics.repetition import find_repetitive_lines, measure_repetition
from curation.heuristics.rules import RULES
from curation.heuristics.settings import HeuristicsSettings, active_rule_sets, active_rules
from curation.lockstep import Steps, run_alone
from curation.words import NEWLINE, SPACE, Words

# These rules give their signals' names as their reasons.
_REPETITION = frozenset(rule.signal for rule in RULES["gopher_repetition"])
_CHEAP_WORDS = 100_000


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the heuristics made of a document."""

    text: str
    line_kinds: bytes
    """What is left of the document, and the kinds of its lines."""
    removed_lines: list[tuple[int, str]]
    """The index of each removed line in the text that came in, and the reason."""
    drop: Drop | None
    """The first rule that the document broke."""
    signals: dict[str, float]
    """Every value measured, even after a rule was broken. One that means nothing for the document is absent."""


def apply_heuristics(
    words: Words,
    line_kinds: bytes,
    language: str,
    domain: str,
    settings: HeuristicsSettings,
    reference: Reference | None = None,
) -> Outcome:
    """Clean and judge a document. Without its language's `reference`, the KL rule stands down."""
    return run_alone(apply_in_steps(words, line_kinds, language, domain, settings, reference))


def apply_in_steps(
    words: Words,
    line_kinds: bytes,
    language: str,
    domain: str,
    settings: HeuristicsSettings,
    reference: Reference | None,
) -> Steps[Outcome]:
    if too_long := _refuse_if_too_long(words, line_kinds, language, domain, settings):
        return too_long
    judged = JudgedText.read(words, line_kinds, language, protect=not settings.published)
    signals: dict[str, float] = {}
    removed: list[tuple[int, str]] = []
    for rule_set in active_rule_sets(language, settings):
        yield None
        match rule_set:
            case "repeated_lines":
                found = find_repetitive_lines(judged, settings.max_line_repetition)
                found = found if settings.published else _without_refrains(found, judged)
                signals["removed_characters"] = judged.share_of_characters(sum(len(judged.lines[i]) for i, _ in found))
                judged = judged.without([index for index, _ in found])
                removed += found
            case "c4":
                found = find_boilerplate_lines(judged)
                judged = replace(judged.without([index for index, _ in found]), lines=strip_citations(judged))
                signals |= measure_c4(judged)
                removed += found
            case "gopher_quality":
                signals |= measure_quality(judged, settings.published)
            case "gopher_repetition":
                signals |= measure_repetition(judged)
            case "fineweb":
                signals |= measure_lines(judged)
            case "non_text":
                signals |= measure_non_text(judged)
            case "kl_divergence" if reference and not judged.is_romanized:
                signals["kl_divergence"] = measure_divergence(words, judged.is_prose, reference)
    yield None
    drop = _first_broken_rule(signals, language, domain, settings)
    # Looking for a refrain costs more than the rules do, so it is left until one of them is broken.
    if drop and drop.reason in _REPETITION and not settings.published and has_refrain(judged):
        signals = {name: value for name, value in signals.items() if name not in _REPETITION}
        drop = _first_broken_rule(signals, language, domain, settings)
    if drop is None and not judged.text.strip():
        drop = Drop("no_lines_left")
    kinds = bytes(compress(line_kinds, judged.is_kept.tobytes())) or bytes(1)
    return Outcome(judged.text, kinds, sorted(removed), drop, {name: float(value) for name, value in signals.items()})


def _refuse_if_too_long(
    words: Words, line_kinds: bytes, language: str, domain: str, settings: HeuristicsSettings
) -> Outcome | None:
    """Apply `max_words` before the other rules spend time and memory, by the words that follow a space."""
    if len(words) < _CHEAP_WORDS:
        return None
    before = words.classes[words.starts[1:] - 1]
    signals = {"words": 1.0 + int(np.count_nonzero((before == SPACE) | (before == NEWLINE)))}
    drop = _first_broken_rule(signals, language, domain, settings)
    return Outcome(words.text, line_kinds, [], drop, signals) if drop and drop.reason == "too_many_words" else None


def _without_refrains(found: list[tuple[int, str]], judged: JudgedText) -> list[tuple[int, str]]:
    """Spare a line that repeats itself if it is part of a song, or is a whole song or statute."""
    if any(reason == "repeated_n_grams" for _, reason in found) and has_refrain(judged):
        return [(line, reason) for line, reason in found if reason == "log_line"]
    return [(line, reason) for line, reason in found if reason == "log_line" or not has_refrain(judged.only(line))]


def _first_broken_rule(
    signals: dict[str, float], language: str, domain: str, settings: HeuristicsSettings
) -> Drop | None:
    for rule, limit in active_rules(language, domain, settings):
        value = signals.get(rule.signal)
        if value is not None and rule.is_broken(value, limit):
            return Drop(rule.reason, f"{rule.signal} is {round(value, 3):g}, and the limit is {limit:g}")
    return None
