"""The passages whose presence in a document gives an example away, and which of their words are telling."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from string import ascii_lowercase

import numpy as np

from curation.array_file import locate
from curation.decontamination.examples import Example
from curation.decontamination.grams import REPORT_GRAM, covered_words, hash_grams
from curation.decontamination.wordings import SHARED_BY

# Words of which the stock phrases of exams are made. They say nothing about which question is asked.
_STOCK_WORDS = """
    a about above according accurate accurately after all alternative alternatives always an and answer answers any
    apply appropriate appropriately are as at author be because been before being below best between blank blanks but
    by called can cannot case characteristic choice choices choose closest complete completes completion concerning
    conclusion considered context correct correctly could definition describe described describes description did do
    does each example examples except explain explains explanation false fill fits following follows for four from
    given has have how i idea if ii iii illustrates in inaccurate incorrect indicate inferred information into is it
    item items its iv least likely listed main many matches may meaning mentioned more most much must no none not of
    on one only option options or other paragraph passage pick please possible primary probably provided purpose
    question questions read reason refers regarding represents respect right select sentence sentences should so some
    statement statements step suitable summarizes supported term terms text than that the their them then there these
    they this those three to true two underlined untrue valid was we were what when where which who why will with word
    words would wrong you your
    welche der die das folgenden aussagen antwort ist sind nicht richtig falsch trifft zu laquelle parmi des les
    affirmations propositions suivantes est vraie fausse correcte cuál de la las siguientes afirmaciones opciones es
    correcta verdadera falsa quale delle seguenti affermazioni è corretta vera qual seguintes afirmações alternativas
    é correta verdadeira
    下列以说法叙述中不正确错误的是哪一项个关于
"""
_FEWEST_TELLING_WORDS = 2
_WORD_WEIGHT = 5  # Against 1 for a single character: a variable, a digit, or one of a script without spaces.
_SHORTEST_STOCK_PASSAGE = 30
_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True)
class Passages:
    """Passages laid end to end. Each array but `starts` has a value for each word."""

    starts: np.ndarray
    words: np.ndarray
    owners: np.ndarray
    """The number of the word's passage."""
    telling: np.ndarray
    """Whether the word sets its passage apart. A passage without such words never causes a drop."""
    seeds: np.ndarray
    """Whether a document that has the 8-gram which starts here is worth comparing with the passage."""

    @property
    def findable(self) -> np.ndarray:
        return np.bincount(self.owners[self.telling], minlength=len(self.starts) - 1) > 0


def find_passages(examples: list[Example]) -> tuple[Passages, np.ndarray]:
    """Return all passages, and the number of each example's first: the whole of it, which its question follows."""
    parts = [[*example.questions, *example.answers] for example in examples]
    texts = _Texts([*ascii_lowercase, *chain(*parts)])
    numbers = [list(range(*ends)) for ends in pairwise(len(ascii_lowercase) + starts_of(list(map(len, parts))))]
    stock = _stock_grams(texts, numbers)
    questions = [own[: len(example.questions)] for own, example in zip(numbers, examples, strict=True)]
    asked = list(chain(*questions))
    stands_alone = dict(zip(asked, _judge(texts, [[number] for number in asked], stock).findable, strict=True))
    groups = [_forms(first, own[len(first) :], stands_alone) for first, own in zip(questions, numbers, strict=True)]
    return _judge(texts, list(chain(*groups)), stock), starts_of([len(group) for group in groups])


def starts_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where pieces of these lengths start when laid end to end, and where the last one ends."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def grams_within(words: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each word, the 8-gram that starts there, and whether that lies within one passage."""
    grams, inside = np.zeros_like(words), np.zeros(len(words), bool)
    count = max(0, len(words) - REPORT_GRAM + 1)
    grams[:count], inside[:count] = hash_grams(words, REPORT_GRAM), owners[:count] == owners[REPORT_GRAM - 1 :]
    return grams, inside


def _forms(questions: list[int], answers: list[int], stands_alone: dict[int, bool]) -> list[list[int]]:
    """A question too plain to stand alone is sought with its choices, lettered or not, and with each one of them."""
    whole, choices = [questions[0], *answers], answers[: len(ascii_lowercase)]
    forms = []
    for question in questions:
        if stands_alone[question]:
            forms.append([question])
        elif len(answers) > 1:
            # The first texts are the letters, so a choice's position is the number of its letter.
            forms += [[question, *chain(*enumerate(choices))], *([question, choice] for choice in choices)]
        if answers and not stands_alone[question] and question != questions[0]:
            forms.append([question, *answers])
    return [whole] if forms == [whole] else [whole, *forms]


class _Texts:
    """The words of many texts, and how much each tells: nothing if it is stock, little if it is one character."""

    def __init__(self, texts: list[str]) -> None:
        from curation.words import split_words

        hashes, lengths, counts = [], [], []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[first : first + _TEXTS_AT_ONCE]
            words = split_words("\n".join(text.replace("\n", " ") for text in batch))
            hashes.append(words.hashes)
            lengths.append(words.ends - words.starts)
            counts.append(np.bincount(words.lines, minlength=len(batch)))
        self.words, self._starts = np.concatenate(hashes), starts_of(np.concatenate(counts))
        self.weights = np.where(np.concatenate(lengths) == 1, 1, _WORD_WEIGHT).astype(np.uint8)
        self.weights[locate(np.sort(split_words(_STOCK_WORDS).hashes), self.words)[1]] = 0
        self.weights[: len(ascii_lowercase)] = 0

    def join(self, passages: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """For passages given as numbers of texts, each word's place in `words` and the number of its passage."""
        parts = np.fromiter(chain(*passages), np.int64)
        lengths = np.diff(self._starts)[parts]
        starts = starts_of(lengths)
        places = np.arange(starts[-1]) + np.repeat(self._starts[parts] - starts[:-1], lengths)
        return places, np.arange(len(passages), dtype=np.int32).repeat(list(map(len, passages))).repeat(lengths)


def _stock_grams(texts: _Texts, wholes: list[list[int]]) -> np.ndarray:
    places, owners = texts.join(wholes)
    grams, inside = grams_within(texts.words[places], owners)
    # Copies of one example count once: they share the sum of their 8-grams, which stands for the example.
    identities = np.zeros(len(wholes), np.uint64)
    np.add.at(identities, owners[inside], grams[inside])
    once = _first_of_each(grams[inside], identities[owners[inside]])
    different, counts = np.unique(grams[inside][once], return_counts=True)
    return different[counts >= SHARED_BY]


def _judge(texts: _Texts, passages: list[list[int]], stock_grams: np.ndarray) -> Passages:
    places, owners = texts.join(passages)
    words, weights = texts.words[places], texts.weights[places]
    lengths = np.bincount(owners, minlength=len(passages))
    grams, inside = grams_within(words, owners)
    stock = inside & locate(stock_grams, grams)[1]
    own = (weights > 0) & ~covered_words(stock, REPORT_GRAM, len(words))

    def has_enough(telling: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(telling)
        once = chosen[_first_of_each(words[chosen], owners[chosen])]
        return np.bincount(owners[once], weights[once], len(passages)) >= _WORD_WEIGHT * _FEWEST_TELLING_WORDS

    is_own = (lengths >= REPORT_GRAM) & has_enough(own)
    # Made from a template, or asked many times over: still a question, if it is long.
    fallback = ((lengths >= _SHORTEST_STOCK_PASSAGE) & ~is_own)[owners] & (weights > 0)
    is_template = has_enough(fallback)[owners]
    telling = np.where(is_template, fallback, own & is_own[owners])
    return Passages(starts_of(lengths), words, owners, telling, inside & (is_template | (is_own[owners] & ~stock)))


def _first_of_each(hashes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The place of one of each different pair of a hash and a group."""
    return np.unique(hashes + groups.astype(np.uint64), return_index=True)[1]
