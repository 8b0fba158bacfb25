"""Fits `mixes/token_costs.json` to the default tokenizer, and prints its error on texts that the fit didn't see.

python -m tools.token_costs [--data DIR]
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import nnls

from curation.language.codes import language_code
from mixes.token_estimate import BEYOND_ASCII, COSTS, LETTERS, SIGNS, TokenEstimator
from mixes.tokenizer import load_tokenizer
from tools.data import DATA

# Each file, with its language where it has no column for that.
_PAGES = {
    "quality/fineweb_edu_llama3": "en",
    "topics/code_github": "en",
    "topics/math_stackexchange": "en",
    "webtext/chinese_raw": "zh",
    **dict.fromkeys(("webtext/fineweb2_multilingual", "quality/cc_multilingual_llama31")),
    **dict.fromkeys(("webtext/hplt2_excerpts", "webtext/hplt2_excerpts_more")),
}
_PAGES_A_GROUP, _ENGLISH_PAGES, _LENGTH, _TEST_ONE_IN = 90, 400, 4000, 3
# ASCII by class, the alphabets in blocks of 128, and then Han, Hangul and the rest.
_STARTS = [
    *(0, *map(ord, "\n\v !0:A[a{")),
    *range(0x80, 0x3400, 0x80),
    *(0x3400, 0x4E00, 0xA000, 0xAC00, 0xD800, 0xFF00, 0x10000, 0x1F000, 0x20000),
]
# How many tokens' worth of evidence a guess counts for: that a rare script costs its bytes, and that a factor is 1.
_GUESS_TOKENS = 30


class Text(NamedTuple):
    source: str
    language: str
    is_test: bool
    text: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    folder = parser.parse_args().data / "labelled"
    texts, tokenizer = [*_pages(folder), *_translations(folder)], load_tokenizer().build()
    tokens = np.array([len(tokenizer.encode(each.text, add_special_tokens=False)) for each in texts])
    is_test = np.array([each.is_test for each in texts])
    fitted = _fit([each for each in texts if not each.is_test], tokens[~is_test])
    COSTS.write_text(json.dumps(fitted) + "\n")
    _print_errors(TokenEstimator(**fitted), [each for each in texts if each.is_test], tokens[is_test] + 1)


def _pages(folder: Path) -> Iterator[Text]:
    for source, language in _PAGES.items():
        groups = defaultdict(list)
        for row in pq.read_table(folder / f"{source}.parquet").to_pylist():
            groups[language or row["language"]].append(row["text"][:_LENGTH])
        for name, group in groups.items():
            for text in sorted(group, key=_hash)[: _ENGLISH_PAGES if language == "en" else _PAGES_A_GROUP]:
                yield Text(source, language_code(name) or name, _hash(text) % _TEST_ONE_IN == 0, text)


def _translations(folder: Path) -> Iterator[Text]:
    """FLORES has the languages that no page has. The Universal Declaration only tests."""
    for source, column, is_test in (("lid/flores_sib200", "language", False), ("lid/udhr", "iso639_3", True)):
        groups = defaultdict(list)
        for row in pq.read_table(folder / f"{source}.parquet").to_pylist():
            groups[row[column]].append(row["text"])
        for name, lines in groups.items():
            yield Text(source, language_code(name) or name, is_test, " ".join(lines)[:_LENGTH])


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())


def _fit(texts: list[Text], tokens: np.ndarray) -> dict:
    sizes = [float(len(chr(start).encode(errors="surrogatepass"))) for start in _STARTS]
    plain = TokenEstimator(_STARTS, sizes, sizes, {})
    counts = np.array([plain.count_ranges(each.text) for each in texts])
    languages = np.array([each.language for each in texts])
    rows = {name: languages == name for name in sorted(set(languages.tolist()))}
    is_english = rows.pop("en")
    costs = _solve(counts[~is_english], tokens[~is_english], tokens[~is_english], plain.costs)
    english = _solve(counts[is_english], tokens[is_english], tokens[is_english], costs)
    parts = {kind: counts @ (costs * (plain.kinds == kind)) for kind in (LETTERS, BEYOND_ASCII, SIGNS)}
    scaled, rest = np.stack([parts[LETTERS], parts[BEYOND_ASCII]], axis=1), tokens - parts[SIGNS]
    factors = {name: _solve(scaled[own], rest[own], tokens[own], np.ones(2)).tolist() for name, own in rows.items()}
    return {"starts": _STARTS, "costs": costs.tolist(), "english": english.tolist(), "factors": factors}


def _solve(features: np.ndarray, targets: np.ndarray, tokens: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Least squares with no negative answer. A text's variance is taken to grow as its tokens do."""
    weights, pull = 1 / np.sqrt(1 + tokens), np.sqrt(_GUESS_TOKENS) / guess
    matrix = np.vstack([features * weights[:, None], np.diag(pull)])
    return nnls(matrix, np.concatenate([targets * weights, pull * guess]))[0].round(3)


def _print_errors(estimator: TokenEstimator, texts: list[Text], tokens: np.ndarray) -> None:
    sums: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for each, count in zip(texts, tokens, strict=True):
        sums[each.source][each.language] += (estimator.estimate(each.text, each.language), count)
    print("The error of each language's sum")
    for source, languages in sums.items():
        errors = {name: estimate / count - 1 for name, (estimate, count) in languages.items()}
        median, most = np.quantile(np.abs(list(errors.values())), [0.5, 0.9])
        worst = ", ".join(f"{name} {errors[name]:+.1%}" for name in sorted(errors, key=lambda n: -abs(errors[n]))[:4])
        print(f"{source:<34} {len(errors):>3} languages, median {median:.1%}, 9 in 10 within {most:.1%}; {worst}")


if __name__ == "__main__":
    main()
