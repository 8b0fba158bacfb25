"""A question as a page would quote it: without the instructions, worked examples and choices of a prompt."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, takewhile

SHARED_BY = 4
"""What this many different examples have in common is an instruction or a source text, not a question."""

_WORDS_THAT_NEED_NO_CONTEXT = 12
# After a line, a sentence or a colon, and around the special tokens of a chat template.
_BREAK = re.compile(r"(?<=[\n。：？])|(?<=[.:?!] )|(?<=\|>)|(?=<\|)|(?<=INST\])|(?=\[/INST\])")
_LABELS = re.compile(r"\A\s*(?:Question|Q|Problem|Goal):|\n\s{0,4}(?:Answer|A|Solution):\s{0,4}\Z")
_WORKED_EXAMPLES = re.compile(
    r".*\n(?:(?:Answer|A|Solution): ?[^\n]+\n\n(?=\S)|(?=(?:Question|Q|Problem|Goal):))", re.DOTALL
)
_CHOICES = re.compile(r"\s(?:(?:Options|Choices):\s{1,4})?\(?A[.):] [^\n]{1,999}?\s\(?B[.):] ")
_GROUPED_DIGITS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_LONG_NUMBER = re.compile(r"(?<![\d.])[1-9]\d{4,11}\b")


def find_wordings(questions: Iterable[str]) -> dict[str, list[str]]:
    """For each of a benchmark's questions, the wordings to look for. The first lacks what most of them share."""
    pieces = {question: _BREAK.split(_LABELS.sub("", question)) for question in set(questions)}
    starts = _Beginnings(pieces.values())
    ends = _Beginnings(parts[::-1] for parts in pieces.values())

    def own_part(parts: list[str], sharers: float) -> str:
        first, last = starts.shared(parts, sharers), len(parts) - ends.shared(parts[::-1], sharers)
        own = "".join(parts[first:last])
        return _LABELS.sub("", own) if re.search(r"\w", own) else "".join(parts)

    wordings, sharers = {}, fewest_sharers(len(pieces))
    for question, parts in pieces.items():
        main, bare = own_part(parts, max(sharers, len(pieces) / 2)), own_part(parts, sharers)
        as_given = "".join(parts) if len(main.split()) < _WORDS_THAT_NEED_NO_CONTEXT else main
        last = _LABELS.sub("", bare[match.end() :]) if (match := _WORKED_EXAMPLES.match(bare)) else bare
        stem = _CHOICES.split(last, maxsplit=1)[0]
        numbers = _GROUPED_DIGITS.sub("", stem), _LONG_NUMBER.sub(lambda number: f"{int(number[0]):,}", stem)
        forms = (main, as_given, bare, last, stem, *numbers)
        wordings[question] = list(dict.fromkeys(form.strip() for form in forms))
    return wordings


def fewest_sharers(examples: int) -> int:
    return max(2, min(SHARED_BY, examples))


class _Beginnings:
    """How many texts begin with each run of pieces."""

    def __init__(self, texts: Iterable[list[str]]) -> None:
        self._counts = Counter(key for parts in texts for key in self._keys(parts))

    def shared(self, parts: list[str], sharers: float) -> int:
        """The number of first pieces that at least `sharers` texts have."""
        return len(list(takewhile(lambda key: self._counts[key] >= sharers, self._keys(parts))))

    @staticmethod
    def _keys(parts: list[str]) -> list[int]:
        return list(accumulate(parts, lambda key, part: hash((key, part.strip())), initial=0))[1:]
