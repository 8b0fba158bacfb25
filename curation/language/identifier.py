"""Finding a fastText language model, and asking it about documents."""

import filecmp
import os
import re
from collections import defaultdict
from pathlib import Path

from curation.language.codes import UNDETERMINED, label_codes
from curation.language.garbled import is_garbled
from curation.language.model_file import load_fasttext
from curation.language.neighbours import settle_neighbours
from curation.language.sampling import is_plain_latin, prose_of, spelled_words, spread_sample, without_borrowed_terms
from curation.language.settings import LanguageSettings
from curation.language.shares import choose_language, is_rare
from fodder_core import storage
from fodder_core.errors import FodderError

SHIPPED_MODEL = Path(__file__).with_name("languages.ftz")
ROMANIZED_MODEL = Path(__file__).with_name("romanized.ftz")

_KNOWN_MODELS = {
    "lid.176": "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin",
    "glotlid": "cis-lmu/glotlid",
}
_HUB_NAME = re.compile(r"(\w[\w.-]*/(?![\w.-]*\.(?:bin|ftz)$)[\w.-]+)(?:/(.+))?")

# Most pages are settled by a short sample. Only those in doubt pay for a long one.
_SHORT_SAMPLE, _LONG_SAMPLE = 240, 1600
_SETTLED_SCORE = 0.9
_LABELS_SUMMED = 12
_MOSTLY_CODE = 0.8
_FEWEST_PROSE_CHARACTERS = 40
_ROMANIZED_SCORE, _SHORTEST_ROMANIZED = 0.7, 20


class LanguageIdentifier:
    """A fastText language model, whose labels are given as Fodder's language codes."""

    def __init__(self, path: str | Path = SHIPPED_MODEL) -> None:
        self._model = load_fasttext(str(path))
        self._codes = label_codes(self._model.labels)
        self.languages = frozenset(self._codes.values())
        # The shipped model knows each language in its own script, and has no prior. A worker may be given a copy of it.
        self._romanized = LanguageIdentifier(ROMANIZED_MODEL) if filecmp.cmp(path, SHIPPED_MODEL) else None

    def identify(self, text: str, line_kinds: bytes = b"") -> tuple[str, float]:
        """Return the language of the text's prose and its probability, or `und` and 0 if it is in none.

        A page of code or formulas whose prose leaves doubt counts as English, with their share of it as its score.
        """
        prose = prose_of(text, line_kinds)
        code, score = self._predict(spread_sample(prose, _SHORT_SAMPLE))
        is_settled = score >= _SETTLED_SCORE and not is_rare(code) and code != "ms"  # Most `ms` at first sight is `id`.
        if not is_settled and len(prose) > _SHORT_SAMPLE:
            code, score = self._predict(spread_sample(prose, _LONG_SAMPLE))
        code_share = 1 - len(prose) / len(text) if text else 0
        if code_share >= _MOSTLY_CODE and (score < _SETTLED_SCORE or len(prose.strip()) < _FEWEST_PROSE_CHARACTERS):
            return "en", code_share
        return code, score

    def _predict(self, sample: str) -> tuple[str, float]:
        words = without_borrowed_terms(spelled_words(sample))
        if not words or is_garbled(sample):
            return UNDETERMINED, 0.0
        scores = self._ask(words)
        code, score = _best(scores)
        if self._romanized is None or code == UNDETERMINED:
            return code, score
        if (code != "en" or score < _SETTLED_SCORE) and len(words) >= _SHORTEST_ROMANIZED and is_plain_latin(words):
            romanized_code, romanized_score = _best(self._romanized._ask(words))
            if romanized_score >= max(_ROMANIZED_SCORE, min(score, _SETTLED_SCORE)):
                return romanized_code, romanized_score
        settle_neighbours(scores, words)
        code, score = choose_language(scores, words)
        return _best({code: score})

    def _ask(self, words: str) -> dict[str, float]:
        # Varieties that share a code, such as the Arabic dialects, share their probability.
        scores: dict[str, float] = defaultdict(float)
        labels, probabilities = self._model.predict(words, k=_LABELS_SUMMED)
        for label, probability in zip(labels, probabilities.tolist(), strict=True):
            scores[self._codes[label]] += probability
        return scores


def _best(scores: dict[str, float]) -> tuple[str, float]:
    code = max(scores, key=scores.__getitem__, default=UNDETERMINED)
    return code, 0.0 if code == UNDETERMINED else min(scores[code], 1.0)


def resolve_model(settings: LanguageSettings) -> Path:
    """Return the model's local file, downloading it if need be, once sure that it knows the languages to keep."""
    path = SHIPPED_MODEL if settings.model is None else _fetch_model(settings.model)
    if settings.keep or settings.model:
        known = LanguageIdentifier(path).languages
        if unknown := [code for code in settings.keep if code not in known]:
            raise FodderError(
                f"The language model {path.name} does not know {', '.join(unknown)}. Leave that out of --languages, "
                "or name a model that does, such as --set language.model=glotlid"
            )
    return path


def _fetch_model(name: str) -> Path:
    name = os.path.expanduser(name)
    if os.path.exists(name):
        return storage.fetch(name)
    name = _KNOWN_MODELS.get(name.lower(), name)
    on_hub = _HUB_NAME.fullmatch(name)
    if not on_hub or os.path.isdir(name.partition("/")[0]):
        return storage.fetch(name)

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(on_hub[1], on_hub[2] or "model.bin"))
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        raise FodderError(
            f"The language model {name} is not a file here, and the Hugging Face hub did not give it "
            f"({type(error).__name__}). Set language.model to a path, or leave it out to use the shipped model."
        ) from error
