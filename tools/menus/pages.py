"""Pages of text whose lines are labelled as main content or not."""

import hashlib
import random
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from curation.extraction import Extracted, ExtractSettings, extract
from curation.extraction.page import to_utf8
from tools.extractor.examples import fold_of, read_rows
from tools.extractor.labels import label_by_text, split_words
from tools.menus.rendering import STYLES, render

# Thai, which has neither spaces between words nor full stops, is the least like the labelled pages.
_OTHER_SCRIPTS = ("th", "th", "th", "hi", "ar", "ko", "ja", "ru", "vi", "zh")
_PAGES_A_SCRIPT = 40
_VERSE_PAGES = 40
_SHORT_LINE = 60


@dataclass(slots=True)
class Page:
    set: str
    host: str
    is_held_out: bool
    lines: list[str]
    truth: np.ndarray
    """For each line, the share of it that is main content by its source's labels."""
    labels: np.ndarray
    """What the model is taught."""


def is_held_out(text: str | bytes) -> bool:
    """Whether a row is in the fifth that is kept for testing."""
    return not 13 <= int(hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest(), 16) % 100 < 93


def read_table(data: Path, name: str) -> list[dict[str, Any]]:
    return pq.read_table(data / "labelled" / f"{name}.parquet").to_pylist()


def read_marked_pages(data: Path) -> Iterator[Page]:
    for number, row in enumerate(read_table(data, "quality/line_noise_human")):
        labels = np.array(row["line_labels"], float)
        yield Page("line_noise_human", str(number), is_held_out(row["text"]), row["text"].split("\n"), labels, labels)


def render_pages(data: Path, held_out_only: bool = False) -> Iterator[Page]:
    """True texts often leave out code, captions or the end of a thread, so the extractor's choice counts too."""
    for row in read_rows(data, "pages", "other_languages"):
        if held_out_only and not is_held_out(row["html"]):
            continue
        source = to_utf8(row["html"], row["url"], None)
        lines = render(source, (*STYLES, STYLES[0])[fold_of(row["id"], len(STYLES) + 1)])
        found = extract(source, row["url"], "text/html; charset=utf-8", ExtractSettings())
        chosen = label_by_text(lines, found.text if isinstance(found, Extracted) else "")
        truth = label_by_text(lines, row["truth_text"]) if row["truth_text"] else chosen
        covered = sum(len(split_words(line)) * share for line, share in zip(lines, truth, strict=True))
        # Where most of the true text is not on the page, the labels would teach that its content is a menu.
        if lines and covered > 0.4 * len(split_words(row["truth_text"] or "")):
            labels = np.maximum(0.8 * truth + 0.2 * chosen, 0.7 * chosen)
            yield Page(row["set"], row["host"], is_held_out(row["html"]), lines, truth, labels)


def make_up_pages(data: Path, rendered: Sequence[Page]) -> Iterator[Page]:
    """Pages that have no menus, and real layouts filled with verse or with scripts that no labelled page has."""
    rng = random.Random(0)
    texts = defaultdict(list)
    for name in ("webtext/hplt2_excerpts", "webtext/hplt2_excerpts_more", "webtext/wikipedia"):
        for row in read_table(data, name):
            if not is_held_out(row["text"]):
                texts[row["language"]].append([line for line in row["text"].split("\n") if line.strip(". ")])
    for language in sorted(texts):
        for lines in rng.sample(texts[language], 12):
            lines = lines[: rng.choice((1, 3, 100))]
            yield Page("clean", language, False, lines, np.ones(len(lines)), np.ones(len(lines)))
    for language in _OTHER_SCRIPTS:
        prose = [line for lines in texts[language] for line in lines if len(line) > 2 * _SHORT_LINE]
        density = {"zh": 0.35, "ja": 0.4, "ko": 0.55}.get(language, 1.0)
        for page in rng.sample([page for page in rendered if page.set != "chinese"], _PAGES_A_SCRIPT):
            # A long row of links, filled with Thai prose, would have nothing to tell it from a paragraph.
            stays = [
                language == "th" and len(line) > _SHORT_LINE and label < 0.5
                for line, label in zip(page.lines, page.labels, strict=True)
            ]
            lines = [
                line if stay else _rewrite(line, prose, density, language != "th", rng)
                for line, stay in zip(page.lines, stays, strict=True)
            ]
            yield Page("rewritten", page.host, False, lines, page.truth, page.labels)
    for page in rng.sample(rendered, _VERSE_PAGES):
        width = rng.randint(12, 20) if page.set == "chinese" else rng.randint(28, 60)
        cut = [
            _verses(line, width) if label > 0.5 else [line] for line, label in zip(page.lines, page.labels, strict=True)
        ]
        labels = np.repeat(page.labels, [len(verses) for verses in cut])
        yield Page("verse", page.host, False, [verse for verses in cut for verse in verses], labels, labels)


def shrink_pages(pages: Sequence[Page]) -> Iterator[Page]:
    """The benchmarks' pages are large. Many on the web have a few lines of text, right beside a few of menus."""
    rng = random.Random(0)
    for page in pages:
        content = np.flatnonzero(page.labels > 0.7).tolist()
        starts = [place for place, at in enumerate(content) if len(page.lines[at]) > _SHORT_LINE or page.set == "verse"]
        if page.set == "clean" or not starts:
            continue
        others = [at for at in np.flatnonzero(page.labels < 0.1).tolist() if at]
        header, footer = [at for at in others if at < content[0]], [at for at in others if at > content[-1]]
        body = content[rng.choice(starts) :][: rng.choice((12, 20) if page.set == "verse" else (1, 2, 3, 5, 10))]
        chosen = [0] * (rng.random() < 0.5) + header[: rng.randint(1, 25)] + body + footer[-rng.randint(1, 15) :]
        yield Page(
            "shrunk", page.host, False, [page.lines[at] for at in chosen], page.truth[chosen], page.labels[chosen]
        )


def _verses(line: str, width: int) -> list[str]:
    return [verse[0].upper() + verse[1:] for verse in textwrap.wrap(line, width)[:8]]


def _rewrite(line: str, prose: list[str], density: float, has_stops: bool, rng: random.Random) -> str:
    """Equal lines stay equal. Some stay as they are, as English does on pages in any language."""
    if sum(map(str.isalpha, line)) < len(line) / 2 or (len(line) < _SHORT_LINE and fold_of(line, 5) == 0):
        return line
    length, text = int(len(line) * density) + 1, prose[fold_of(line, len(prose))]
    while len(text) < length:
        text += " " + rng.choice(prose)
    is_bare = line[-1].isalnum() or (line[-1] == "." and not has_stops)
    return text[:length].rstrip(" .,。、，") + ("" if is_bare else line[-1])
