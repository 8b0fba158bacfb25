"""Training text for languages as people type them in Latin letters: informally, and in more than one spelling."""

import random
import re
from dataclasses import dataclass

from anyascii import anyascii

# The blocks from Devanagari to Malayalam share one layout, so a letter is known by its place in its block.
# Spellings of one letter are parted by a slash.
_VOWELS = "a aa/a i i/ee/i u u/oo ri li e e e ai o o o au".split()  # noqa: SIM905
_CONSONANTS = (  # noqa: SIM905
    "k kh g gh n ch chh/ch j jh n t th d dh n t th d dh n n p ph/f b bh m y r r l l zh v/w sh sh s h"
).split()
_FIRST_VOWEL, _FIRST_CONSONANT, _FIRST_VOWEL_SIGN = 0x05, 0x15, 0x3E
_NASALS, _NUKTA, _VIRAMA = (0x01, 0x02, 0x70), 0x3C, 0x4D
_WITH_NUKTA = {"j": "z/j", "ph/f": "f", "d": "d/r", "dh": "dh/rh"}
# Consonants that carry no vowel: Bengali's khanda ta and Malayalam's chillus.
_BARE = dict(zip("ৎൺൻർൽൾ", "tnnrll", strict=True))

_SILENT_VOWEL = ("hi", "mr", "gu", "pa", "bn", "npi")
"""Languages that don't speak the built-in vowel at a word's end, nor between two spoken syllables."""
_INDIC = (*_SILENT_VOWEL, "ta", "te", "kn", "ml")

# What people write in place of the letter-for-letter spelling, and the share of words in which they do.
_NORTHERN = (
    ("aa$", "a", 0.9),
    ("ee$", "i", 0.9),
    ("(?<=[aiou])e$", "ye", 0.6),
    ("^men$", "mein", 0.6),
    ("(?<=[aeio][ei])n$|(?<=^me)n$|(?<=h[io])n$", "", 0.35),
)
_SOUTHERN = (("aa", "a", 0.5), ("(?<=[aeioun])t(?=[aeiou])", "th", 0.4))
_RUSSIAN = (("kh", "h", 0.6), ("y(?=[aeu])", "j", 0.3), ("ts", "c", 0.4), ("'", "", 0.7), ("(?<=[aeiou])y$", "j", 0.4))
_HABITS = {
    **dict.fromkeys(("hi", "mr", "gu", "npi"), _NORTHERN),
    "pa": (*_NORTHERN, ("oon?$", "u", 0.8), ("(?<=i)n$", "", 0.6), ("^ate$", "te", 0.6)),
    **dict.fromkeys(("te", "kn"), (*_SOUTHERN, ("n$", "m", 0.9))),
    "ml": (*_SOUTHERN, ("(?<=[tkhn])$", "u", 0.6), ("chch", "ch", 1), ("nrr", "nt", 1), ("rr", "tt", 1)),
    **dict.fromkeys(("ru", "uk"), _RUSSIAN),
    "bn": (("aa", "a", 1), ("ee", "i", 1), ("oo", "u", 1), ("^y", "j", 1), ("yr?y", "y", 1), ("bh", "v", 0.4)),
    "ta": (
        *_SOUTHERN,
        ("(?<=[aeioun])k(?=[aeiou])", "g", 0.6),
        ("(?<=[aeioun])t(?=[aeiou])", "d", 0.7),
        ("(?<!ch)ch(?=[aeiou])", "s", 0.7),
    ),
    "bg": (("kh", "h", 1), ("'", "a", 1), ("shch", "sht", 1), ("ya", "q", 0.2), ("ts", "c", 0.5)),
    "el": (("ch", "x", 0.5), ("o$", "w", 0.2), ("(?<=[^aeiou])i", "h", 0.15), ("oy", "ou", 1)),
    "ko": (("g(?![aeiouwy])(?<!ng)", "k", 0.8), ("l(?=[aeiouy])(?<!ll)", "r", 0.8), ("ss(?![aeiouwy])", "t", 0.8)),
}
ROMANIZED = tuple(_HABITS)


@dataclass
class _Syllable:
    consonant: str = ""
    vowel: str | None = None
    """None for the vowel that is built into a consonant."""
    nasal: str = ""


def romanize(words: str, language: str, rng: random.Random) -> str:
    """Spell lower-case words in Latin letters. Those that already are stay as they were."""
    return " ".join(word if word.isascii() else _romanize_word(word, language, rng) for word in words.split())


def _romanize_word(word: str, language: str, rng: random.Random) -> str:
    spelled = _spell_indic(word, language, rng) if language in _INDIC else anyascii(word).lower()
    for pattern, replacement, share in _HABITS[language]:
        if rng.random() < share:
            spelled = re.sub(pattern, replacement, spelled)
    return spelled


def _spell_indic(word: str, language: str, rng: random.Random) -> str:
    syllables = _read_syllables(word, language)
    if language in _SILENT_VOWEL:
        for index in reversed(range(1, len(syllables))):
            this, after = syllables[index], syllables[index + 1 : index + 2]
            is_between = after and after[0].vowel != "" and after[0].consonant and syllables[index - 1].vowel != ""
            if this.vowel is None and not this.nasal and (is_between or not after):
                this.vowel = ""
    built_in = "o" if language == "bn" else "a"
    parts = [part for s in syllables for part in (s.consonant, built_in if s.vowel is None else s.vowel, s.nasal)]
    return "".join(rng.choice(part.split("/")) for part in parts)


def _read_syllables(word: str, language: str) -> list[_Syllable]:
    syllables = [_Syllable(vowel="")]
    for character in word:
        place, last = ord(character) % 0x80, syllables[-1]
        if not "\u0900" <= character <= "\u0d7f" or character in _BARE:
            syllables.append(_Syllable(_BARE.get(character) or anyascii(character), ""))
        elif 0 <= place - _FIRST_VOWEL < len(_VOWELS):
            syllables.append(_Syllable(vowel=_VOWELS[place - _FIRST_VOWEL]))
        elif 0 <= place - _FIRST_CONSONANT < len(_CONSONANTS):
            syllables.append(_Syllable(_CONSONANTS[place - _FIRST_CONSONANT]))
        elif _FIRST_VOWEL_SIGN <= place < _VIRAMA:
            last.vowel = _VOWELS[place - _FIRST_VOWEL_SIGN + 1]  # The first vowel has no sign.
        elif place == _VIRAMA:
            last.vowel = ""
        elif place == _NUKTA:
            last.consonant = _WITH_NUKTA.get(last.consonant, last.consonant)
        elif place in _NASALS:
            last.nasal = "m" if language == "ml" else "n"
    return syllables[1:]
