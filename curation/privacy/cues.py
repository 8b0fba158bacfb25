"""Words beside a number that tell what it is."""

import re


class Cue:
    """Lower-case words, as a regular expression, to look for just before or after a candidate."""

    def __init__(self, words: str, *, unspaced: str = "", then: str = "", reach: int = 40) -> None:
        """`unspaced` words need no boundaries. `then` must match all that lies between a word and the candidate."""
        either = rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])" + (f"|{unspaced}" if unspaced else "")
        self._source = f"(?:{either})" + (rf"(?:{then})\Z" if then else "")
        self._reach = reach

    def before(self, text: str, start: int) -> bool:
        return self._within(text, max(0, start - self._reach), start)

    def after(self, text: str, end: int) -> bool:
        return self._within(text, end, end + self._reach // 2)

    def _within(self, text: str, start: int, end: int) -> bool:
        # One more character shows whether the window starts in the middle of a word. `re` compiles on first use.
        lead = min(start, 1)
        return re.compile(self._source).search(text[start - lead : end].lower(), lead) is not None


# What a number is called when it identifies a thing, not a person.
REFERENCE = Cue(
    r"isbn(?:-1[03])?|issn|doi|ean|upc|gtin|imei|sku|id|uid|order|invoice|serial|tracking|part|item|model|product|code"
    r"|catalog(?:ue)?|cat|ref(?:erence)?|case|docket|patent|permit|parcel|lot|cas|ndc|nsn|seed|hash|timestamp|version"
    r"|build|arxiv|pmid|pmc|oclc|lccn|orcid|isni|iso|iec|din|ieee|astm|ansi|gost|rfc|cve|standard|accession|grant|p/n",
    then=r"[\W_]{0,3}(?:number|no|nr|is)?[\W_]{0,4}",
)

_OPERATOR_BEFORE = re.compile(r"(?:[=^×÷\\{\[]|\S ?\* |\w\*|\d [-+/] |\breturn) ?\Z")
_OPERATOR_AFTER = re.compile(r" ?(?:[=^×÷}\]%]|\\[a-z]{2}|\* ?\w)| [-+/] \d")
_DOI = re.compile(r"10\.(?<![\d.]10\.)\d{4,5}/[\w.()/:-]+", re.ASCII)


def is_operand(text: str, start: int, end: int) -> bool:
    """Whether the number is part of a formula or of a line of code."""
    return bool(_OPERATOR_BEFORE.search(text, max(0, start - 8), start) or _OPERATOR_AFTER.match(text, end))


def is_in_doi(text: str, start: int) -> bool:
    """Whether the number is part of a DOI, whose second half publishers fill as they like: `j.cell.2031.05.031`."""
    return any(doi.start() <= start < doi.end() for doi in _DOI.finditer(text, max(0, start - 80), start + 12))


def is_in_link(text: str, start: int) -> bool:
    """Whether the number is a segment of a path or the value of a query, where long identifiers abound."""
    word = text[max(0, start - 200) : start].rpartition(" ")[2].rpartition("\n")[2]
    return "://" in word or "www." in word or word.count("/") > 1
