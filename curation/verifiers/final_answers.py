"""Finding the one answer that a worked solution ends with."""

import re

from curation.verifiers.fences import without_thoughts

_TAIL_CHARS, _BARE_CHARS = 20_000, 200

_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|(?<=\s)([^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_JOINT = re.compile(r"(?:[\s$,]|\\[(),]|\\quad|\\text|[{}]|and|or|[a-z]\s*=){0,30}")
_TAGGED = re.compile(r'<answer>([^<]{1,500})</answer>|"(?:final_)?answer"\s{0,9}:\s{0,9}(?:"([^"]{1,500})"|(-?[\d.]+))')
# "####" also starts a Markdown heading, and "A:" a whole reply or a choice.
_ANNOUNCEMENT = re.compile(
    r"(?i:\banswer(?: to [^.\n]{1,40}?)?[*_ ]{0,4}(?:is\b(?! not\b)[*_]{0,2}:?|[:=])|final answer\**$)"
    r"|答案(?:是|为)?[:：]?"
    r"|####(?=[^\n]{0,200}\Z| ?-?\$?[\d,.]{1,40} *$)|^A:(?=[^\n]{0,40}\Z)",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"\.(?:\s|$)|[\n。]")
# As in Pandoc, a closing dollar sign follows no space and precedes no digit, which tells formulas from prices.
_FORMULA = re.compile(
    r"\$\$([^$]{1,500})\$\$|\\\[(.{1,500}?)\\\]|\\\((.{1,500}?)\\\)"
    r"|(?<![\\\d])\$(?!\s)((?:\\\$|[^$\n]){1,500}?)(?<![\s\\])\$(?!\d)",
    re.DOTALL,
)
_NUMBER = re.compile(
    r"(?<![A-Za-z\d.^_])(?:(?<![)\]])[-−])?(?:\\?[$€£])?"
    r"(?:\\[dt]?frac\{\d+\}\{\d+\}|(?:\d{1,9} )?\d+/\d+|\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?"
    # A plain space may as well part two numbers.
    r"|\d{1,3}(?:[\u00a0\u2009\u202f]\d{3})+(?!\d)(?:[.,]\d+)?"
    r"|\d+,\d\d?(?![\d,])|\d*\.\d+|\d+)"
    r"(?:e[-+]?\d{1,3}\b|:\d\d\b|\\?%| (?:thousand|million|billion|trillion)\b)?"
)
# Two letters may be a product, but not where a number follows them.
_WORD = re.compile(
    r"(?<![\\A-Za-z{])(?!sqrt|(?:sin|cos|tan|log|ln|pi)\b)(?:[A-Za-z]{3,}|[A-Za-z]{2}(?=[,:]? [-$]?\d|['’]))"
    r"|\b(?:or|is|of|so)\b|[\u0400-\u1fff\u3040-\ud7a3]"
)


def final_answer(response: str) -> str | None:
    """As it is written: what is boxed or announced last, or else the last formula or number."""
    text = without_thoughts(response)[-_TAIL_CHARS:].strip()
    if marked := marked_answer(text):
        return marked
    if text and len(text) <= _BARE_CHARS and "\n" not in text and not (_WORD.search(text) or _FORMULA.search(text)):
        return _trim(text) or None
    if mentions := _mentions(text):
        return mentions[-1][2]
    return (_trim(text) or None) if len(text.split()) <= 3 else None


def marked_answer(text: str) -> str | None:
    text = text[-_TAIL_CHARS:].strip()
    if _BOX.search(text):
        return _join_last(text, _boxes(text))
    if tagged := _TAGGED.findall(text):
        return _from_phrase("".join(tagged[-1]).replace("\\\\", "\\").strip())
    for announcement in list(_ANNOUNCEMENT.finditer(text))[:-4:-1]:
        rest = text[announcement.end() :].lstrip(" \t\r\n*_:")
        opening = _FORMULA.match(rest)
        end = _SENTENCE_END.search(rest, opening.end() if opening else 0)
        answer = _from_phrase(rest[: end.start() if end else None])
        if answer and not re.match(r"(?i)(?:in)?correct|right|wrong|indeed|reasonable|valid|consistent", answer):
            return answer
    return None


def _boxes(text: str) -> list[tuple[int, int, str]]:
    """The start, end and content of each. One that is never closed was cut off, and so voids those before it."""
    boxes, at = [], 0
    while box := _BOX.search(text, at):
        at, depth = box.end(), 0 if box[1] else 1
        while depth:
            if not (brace := _BRACE.search(text, at)):
                return []
            at, depth = brace.end(), depth + {"{": 1, "}": -1}.get(brace[0], 0)
        boxes.append((box.start(), at, (box[1] or text[box.end() : at - 1]).strip()))
    return [box for box in boxes if box[2]]


def _mentions(text: str) -> list[tuple[int, int, str]]:
    formulas = [(*found.span(), _trim(found[found.lastindex or 0])) for found in _FORMULA.finditer(text)]
    prose = _FORMULA.sub(lambda found: " " * len(found[0]), text)
    return sorted(formulas + [(*found.span(), found[0]) for found in _NUMBER.finditer(prose)])


def _join_last(text: str, found: list[tuple[int, int, str]]) -> str | None:
    """Answers side by side, as in "2 or 3", are one answer, so that hedging gains nothing."""
    first = len(found) - 1
    while first > 0 and _JOINT.fullmatch(joint := text[found[first - 1][1] : found[first][0]]) and "\n" not in joint:
        first -= 1
    return ", ".join(dict.fromkeys(answer for _, _, answer in found[first:])) or None


def _from_phrase(phrase: str) -> str | None:
    if not (_WORD.search(phrase) or _FORMULA.search(phrase)):
        return _trim(phrase) or None
    if not (found := _mentions(phrase)):
        return _trim(phrase) if len(phrase.split()) <= 4 else None
    # Of "3 boxes * 6 = 18 eggs in 2 days", the answer is 18.
    equals = _FORMULA.sub(lambda formula: " " * len(formula[0]), phrase).rfind("=")
    if "," not in phrase[:equals] and " or " not in phrase[:equals]:
        found = [mention for mention in found if mention[0] > equals] or found
    last = 1
    while last < len(found) and _JOINT.fullmatch(phrase[found[last - 1][1] : found[last][0]]):
        last += 1
    return _join_last(phrase, found[:last])


def _trim(answer: str) -> str:
    return answer.rstrip(" \t\r\n*_`.,").lstrip(" \t\r\n*_`")
