"""Train the shipped language model: python -m tools.language [--data FOLDER]"""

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

from curation.language.codes import UNDETERMINED, language_code
from curation.language.identifier import SHIPPED_MODEL
from curation.language.sampling import spelled_words
from tools.data import DATA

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
                texts[_label(row[column]) if column else "en"].append(words)
    return {label: found for label, found in texts.items() if label != UNDETERMINED and len(found) >= FEWEST_TEXTS}


def _label(language: str) -> str:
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


def train(labelled: Path, output: Path) -> None:
    import fasttext

    translations = read_texts(labelled, dict(TRANSLATIONS))
    translations["sr"] += [text.translate(SERBIAN_LATIN) for text in translations["sr"]]
    web = read_texts(labelled, dict.fromkeys(WEB_PAGES, "language") | dict.fromkeys(ENGLISH_PAGES))
    technical = read_texts(labelled, dict.fromkeys(TECHNICAL_PAGES))["en"]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as examples:
        examples.writelines(draw_examples(translations, web, technical, random.Random(0)))
        examples.flush()
        # One thread, so that the same data gives the same model.
        model = fasttext.train_supervised(examples.name, thread=1, verbose=0, **FASTTEXT)
        model.quantize(cutoff=KEPT_FEATURES, dsub=4, qnorm=True)
    model.save_model(str(output))
    codes = {language_code(label) for label in translations}
    print(f"{output}: {len(codes)} languages, {output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    arguments = parser.parse_args()
    train(arguments.data / "labelled", arguments.output)
