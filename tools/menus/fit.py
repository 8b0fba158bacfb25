"""Fits the lexicon and the trees."""

from collections.abc import Sequence

import numpy as np

from curation.extraction.words import Words
from curation.menus.features import WIDTH, Lines, line_features, measure_lines
from curation.menus.model import Model
from curation.words import split_words
from tools.extractor.examples import fold_of
from tools.extractor.fit import WordTally, fit_forest
from tools.menus.pages import Page

_FOLDS = 4
_ROUNDS = 120
_MADE_UP = ("clean", "rewritten", "verse", "shrunk")


def fit_model(pages: Sequence[Page]) -> Model:
    """The trees learn from what the lexicon says of hosts that it has not seen, and for some hosts do without it."""
    measured = [(page, measure_lines(split_words("\n".join(page.lines)))) for page in pages]
    measured = [(page, lines) for page, lines in measured if len(lines.numbers)]
    lexicons = [
        _fit_lexicon([pair for pair in measured if fold_of(pair[0].host, _FOLDS) != fold]) for fold in range(_FOLDS)
    ]
    rows = []
    for page, lines in measured:
        lexicon = lexicons[fold_of(page.host, _FOLDS)] * (fold_of(page.host, 5, "words") > 0)
        rows.append((line_features(lines, lexicon), page.labels[lines.numbers], _weigh(page, lines)))
    return Model(_fit_lexicon(measured), fit_forest(rows, _ROUNDS))


def _fit_lexicon(measured: Sequence[tuple[Page, Lines]]) -> np.ndarray:
    tally = WordTally()
    for page, lines in measured:
        if page.set not in _MADE_UP:
            weights = 1 / (1 + lines.shapes[WIDTH] / 50)
            tally.add(page.host, Words(lines.buckets, lines.offsets), page.labels[lines.numbers], weights)
    return tally.scores()


def _weigh(page: Page, lines: Lines) -> np.ndarray:
    """A line counts by its width, and a long page for little more than a short one."""
    widths = np.minimum(lines.shapes[WIDTH], 400) + 25
    # These few pages stand for all the web that is not in Latin letters.
    return widths / (widths.sum() + 1000) ** 0.7 * (3 if page.set == "chinese" else 1)
