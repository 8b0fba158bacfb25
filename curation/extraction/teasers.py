"""Links to other articles that stand between an article's paragraphs, such as "READ MORE: Ten seaside towns"."""

import re

from curation.extraction import marks
from curation.extraction.marks import LINK, LINK_END, unmark

_LABELS = (
    r"(?:also |must[ -]|now )?read(?: (?:more|also|next|this|on))?|see (?:also|more)|also(?: see)?|"
    r"related(?: (?:articles?|stor(?:y|ies)|posts?|reading|content|news|coverage|links?))?|"
    r"more(?: (?:news|stories|on this(?: story| topic)?))?|recommended(?: (?:reading|for you))?|"
    r"(?:don['’]?t|do not) miss|you (?:may|might) (?:also )?(?:like|be interested in)|"
    r"trending(?: now)?|up next|watch|icymi|in case you missed it|editor['’]?s picks?|"
    r"lesen sie (?:auch|mehr|hier)|lies auch|auch (?:interessant|lesen|lesenswert)|mehr zum thema|"
    r"lesetipp|passend dazu|"
    r"(?:[àa] )?(?:lire|voir) (?:aussi|également)|sur le même sujet|"
    r"(?:lee|lea|leer|ver) (?:también|más)|(?:también )?te (?:puede|podría) interesar|relacionad[oa]s?|"
    r"(?:leia|veja|saiba) (?:também|mais)|leggi anche|potrebbe interessarti(?: anche)?|lees (?:ook|meer)|"
    r"(?:czytaj|przeczytaj|zobacz) (?:też|także|również|więcej)|čtěte také|läs (?:också|mer|även)|l[eæ]s også|lue myös|"
    r"citește și|ilgili haber|διαβάστε επίσης|читайте (?:также|також|ещ[её]|по теме)|смотрите также|по теме|"
    r"baca juga|(?:xem|đọc) thêm|(?:यह|ये) भी पढ़ें|اقرأ أيض(?:ا|اً|ًا)|อ่านเพิ่มเติม|"
    r"(?:相关|相關|延伸|推荐|推薦)(?:阅读|閱讀|文章|新闻|新聞)|関連記事|あわせて読みたい|관련 ?기사"
)
_LABEL = re.compile(rf"\W*(?:{_LABELS})\s*(?:(?P<sign>[:：|>»→\]】–—-])\W*|$)", re.I)
_LAST_SENTENCE = re.compile(rf"(?<=[.!?”\"。])[\s{marks.ALL}]+(?=[\[(]?[^.!?:{LINK}]{{3,32}}[:：])")
_AFTER_A_LINK = f" \t\n\xa0.!)]{marks.BOLD_END}{marks.GAP}{marks.SEAM}"
_SHORTEST_TEASER, _LONGEST_TEASER = 10, 400
_SHORTEST_PARAGRAPH = 100


def without_teasers(texts: list[str]) -> list[str]:
    """Return the marked texts of a page's blocks, with "" for each teaser."""
    written = list(texts)
    under_label = False
    for at, text in enumerate(texts):
        if LINK_END not in text or len(text) < _SHORTEST_TEASER or not text.rstrip(_AFTER_A_LINK).endswith(LINK_END):
            under_label = False
            continue
        text = text.strip()
        start = text.rfind(LINK, 0, text.rfind(LINK_END))
        headline, before = " ".join(unmark(text[max(start, 0) :][:_LONGEST_TEASER]).split()), text[: max(start, 0)]
        if not _is_headline(headline):
            under_label = False
            continue
        lead = " ".join(unmark(before).split()) if start < _LONGEST_TEASER else "."
        if not lead.strip("•-–>»→ "):
            follows_label = at > 0 and len(texts[at - 1]) < 80 and _is_label(unmark(texts[at - 1]).strip())
            if follows_label:
                written[at - 1], under_label = "", True
            if under_label or _announces_itself(headline, texts[max(at - 1, 0) : at + 2]):
                written[at] = ""
        elif _is_label(lead) and not lead[-1].islower():  # "Read" and a link is a sentence.
            written[at], under_label = "", True
        elif (ends := list(_LAST_SENTENCE.finditer(before, max(start - 60, 0)))) and _is_label(
            unmark(before[ends[-1].end() :])
        ):
            written[at] = before[: ends[-1].end()]
    return written


def _announces_itself(headline: str, neighbourhood: list[str]) -> bool:
    """Say whether a link starts with its own label, or is all in capitals between two paragraphs."""
    if (label := _LABEL.match(headline)) and label["sign"]:
        return _is_headline(headline[label.end() :])
    return headline.isupper() and len(neighbourhood) == 3 and min(map(len, neighbourhood[::2])) > _SHORTEST_PARAGRAPH


def _is_label(text: str) -> bool:
    return _LABEL.fullmatch(text) is not None


def _is_headline(text: str) -> bool:
    """A reference to a function or to a section has a word or two."""
    return text.count(" ") >= 3 or (len(text) >= 8 and max(text) > "\u3040") or (len(text) > 20 and text[0] > "\u0e00")
