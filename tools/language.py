"""Train a shipped language model: python -m tools.language [--romanized] [--data FOLDER]"""

import argparse
import base64
import random
import string
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from anyascii import anyascii

from curation.language.codes import UNDETERMINED, language_code
from curation.language.identifier import ROMANIZED_MODEL, SHIPPED_MODEL
from curation.language.sampling import spelled_words
from tools.data import DATA
from tools.romanization import ROMANIZED, romanize

# Texts by label. Labels are finer than codes (Moroccan Arabic, Minangkabau), and the identifier sums them.
Texts = dict[str, list[str]]

TRANSLATIONS = {"lid/flores_sib200.parquet": "language", "lid/udhr.parquet": "iso639_3"}
WEB_PAGES = ("webtext/hplt2_excerpts.parquet", "webtext/fineweb2_multilingual.parquet", "webtext/wikipedia.parquet")
ENGLISH_PAGES = ("topics/weborganizer.parquet",)
TECHNICAL_PAGES = ("topics/code_github.parquet", "topics/math_stackexchange.parquet")
# Where two sources name one variety differently.
SAME_VARIETY = {"cmn": "zh", "ekk": "et", "zlm": "zsm", "kng": "kg", "pbu": "pbt", "no": "nb", "cnr": "sr"}
# Serbian is written in two alphabets that map letter for letter, and FLORES has only one of them.
SERBIAN_LATIN = str.maketrans(
    dict(zip("абвгдђежзијклмнопрстћуфхцчш", "abvgdđežzijklmnoprstćufhcčš", strict=True))
    | {"љ": "lj", "њ": "nj", "џ": "dž"}
)
# A character of these says as much as several letters, and their pages are full of English terms.
DENSE_SCRIPTS = ("zh", "yue", "ja", "ko")

FEWEST_TEXTS = 8
PAGE_CHARACTERS = 1500
WEB_SHARE = 0.5
MIXED_SHARE = 0.4
NOISE_SHARE = 0.002
EXAMPLES = 2_000_000
FASTTEXT = {"dim": 64, "minn": 1, "maxn": 5, "bucket": 2_000_000, "minCount": 30, "epoch": 1, "lr": 1.5}
KEPT_FEATURES = 180_000

ROMANIZED_EXAMPLES = 700_000
ROMANIZED_FASTTEXT = {"dim": 24, "minn": 2, "maxn": 5, "bucket": 500_000, "minCount": 20, "epoch": 1, "lr": 0.8}
ROMANIZED_KEPT_FEATURES = 50_000


def is_held_out(row: dict[str, Any]) -> bool:
    """Whether a row is in the tenth that is never trained on. A FLORES sentence is so in all languages or in none."""
    return zlib.crc32(str(row.get("sentence_id", row["text"])).encode()) % 10 == 0


def read_texts(labelled: Path, files: dict[str, str | None]) -> Texts:
    """Read the training rows of each file, by the language in its named column, or as English."""
    texts = defaultdict(list)
    for name, column in files.items():
        for row in pq.read_table(labelled / name).to_pylist():
            words = spelled_words(row["text"][:PAGE_CHARACTERS])
            if words and not is_held_out(row):
                texts[label_of(row[column]) if column else "en"].append(words)
    return {label: found for label, found in texts.items() if label != UNDETERMINED and len(found) >= FEWEST_TEXTS}


def label_of(language: str) -> str:
    from iso639 import Lang, is_language

    name = language.partition("_")[0]
    name = SAME_VARIETY.get(name, name)
    return (Lang(name).pt1 or name) if is_language(name) else name


def draw_span(texts: list[str], length: int, rng: random.Random) -> str:
    """Draw about `length` characters, cut between words where the script has spaces."""
    text = rng.choice(texts)
    start = rng.randrange(-length // 2, max(len(text) - length // 2, 1))
    end = start + length
    start = max(start, 0, text.rfind(" ", max(start - 20, 0), max(start, 0)))
    return text[start : max(end, text.find(" ", end, end + 20))]


def draw_examples(translations: Texts, web: Texts, technical: list[str], rng: random.Random) -> Iterator[str]:
    """Yield short spans, some mixed with other languages as web pages are. Short spans make every n-gram count."""
    labels = sorted(translations)
    # A language with more text is more common on the web too, and has more to learn from.
    weights = [sum(map(len, translations[label])) ** 0.6 * (3 if label in web else 1) for label in labels]
    weights[labels.index("en")] *= 4
    web_languages = sorted(web)
    for label in rng.choices(labels, weights, k=EXAMPLES):
        texts = web[label] if label in web and rng.random() < WEB_SHARE else translations[label]
        if label == "en" and rng.random() < 0.25:
            texts = technical
        length = rng.randint(15, 70)
        example = draw_span(texts, length // 3 if label in DENSE_SCRIPTS else length, rng)
        if rng.random() < MIXED_SHARE:
            foreign = rng.choice([web["en"], technical, web[rng.choice(web_languages)]])
            foreign_length = rng.randint(2, length * 2 // 3 if label in DENSE_SCRIPTS else length // 3)
            if label == "en":
                quoted = rng.choice([*DENSE_SCRIPTS, *rng.sample(labels, 8)])
                foreign, foreign_length = (
                    translations[quoted],
                    rng.randint(2, length // 7 if quoted in DENSE_SCRIPTS else length // 3),
                )
            example += " " + draw_span(foreign, foreign_length, rng)
        yield f"__label__{label} {example}\n"
        if rng.random() < NOISE_SHARE:
            yield f"__label__{UNDETERMINED} {draw_noise(rng)}\n"


def draw_noise(rng: random.Random) -> str:
    """Draw letters in no language, which would otherwise go to whichever rare language has the oddest spelling."""
    if rng.random() < 0.5:
        return spelled_words(base64.b64encode(rng.randbytes(45)).decode())
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(10))


def draw_romanized_examples(translations: Texts, web: Texts, rng: random.Random) -> Iterator[str]:
    """Yield spans of the romanized languages, mixed with English as people type them, and of all other languages."""
    romanized = {
        label: [romanize(text, label, rng) for text in translations[label] * 4 + web.get(label, [])]
        for label in ROMANIZED
    }
    plain = {label: [anyascii(text) for text in texts if is_latin(text)] for label, texts in translations.items()}
    others = [texts for label, texts in plain.items() if len(texts) >= FEWEST_TEXTS and label != "arb"]
    on_the_web = [[anyascii(text) for text in texts] for label, texts in web.items() if plain[label]]
    labels = [*ROMANIZED, "hi", "hi", "hi"]
    for _ in range(ROMANIZED_EXAMPLES):
        length, chance = rng.randint(20, 90), rng.random()
        if chance < 0.4:
            label = rng.choice(labels)
            example, foreign = draw_span(romanized[label], length, rng), draw_span(web["en"], length // 2, rng)
        else:
            texts = web["en"] if chance < 0.52 else rng.choice(on_the_web if chance < 0.62 else others)
            label, example = UNDETERMINED, draw_span(texts, length, rng)
            # A borrowed word or a name does not make a text romanized.
            foreign = max(draw_span(romanized[rng.choice(labels)], 12, rng).split() or [""], key=len)
        yield f"__label__{label} {example} {foreign if rng.random() < MIXED_SHARE else ''}\n"


def is_latin(text: str) -> bool:
    return sum(character < "\u0250" for character in text) > 0.9 * len(text)


def fit(examples: Iterator[str], arguments: dict[str, Any], kept_features: int, output: Path) -> None:
    import fasttext

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(examples)
        file.flush()
        # One thread, so that the same data gives the same model.
        model = fasttext.train_supervised(file.name, thread=1, verbose=0, **arguments)
        model.quantize(cutoff=kept_features, dsub=4, qnorm=True)
    model.save_model(str(output))
    codes = {language_code(label.removeprefix("__label__")) for label in model.labels} - {UNDETERMINED}
    print(f"{output}: {len(codes)} languages, {output.stat().st_size / 1e6:.1f} MB")


def train(labelled: Path, output: Path, romanized: bool) -> None:
    translations = read_texts(labelled, dict(TRANSLATIONS))
    translations["sr"] += [text.translate(SERBIAN_LATIN) for text in translations["sr"]]
    web = read_texts(labelled, dict.fromkeys(WEB_PAGES, "language") | dict.fromkeys(ENGLISH_PAGES))
    rng = random.Random(0)
    if romanized:
        fit(draw_romanized_examples(translations, web, rng), ROMANIZED_FASTTEXT, ROMANIZED_KEPT_FEATURES, output)
    else:
        technical = read_texts(labelled, dict.fromkeys(TECHNICAL_PAGES))["en"]
        fit(draw_examples(translations, web, technical, rng), FASTTEXT, KEPT_FEATURES, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--romanized", action="store_true", help="train the model for languages typed in Latin letters")
    arguments = parser.parse_args()
    shipped = ROMANIZED_MODEL if arguments.romanized else SHIPPED_MODEL
    train(arguments.data / "labelled", arguments.output or shipped, arguments.romanized)
