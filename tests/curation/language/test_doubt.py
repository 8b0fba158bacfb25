"""What becomes of text whose language is in doubt: short, garbled, or between two neighbours."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from curation.language import LanguageIdentifier, language_code
from curation.language.garbled import is_garbled
from curation.language.shares import choose_language, is_rare
from curation.normalization import normalize_text
from tools.language import is_held_out

ARTICLES = json.loads((Path(__file__).parents[1] / "articles.json").read_text("utf-8"))
MANY_WORDS = " ".join(f"word{number}" for number in range(100))


@pytest.fixture(scope="module")
def identify():
    return LanguageIdentifier().identify


@pytest.mark.parametrize(
    ("language", "right", "wrong"),
    [
        *(("ru", "cp1251", wrong) for wrong in ("cp1252", "cp1250", "koi8_r", "utf-8")),
        ("ru", "koi8_r", "cp1251"),
        ("ru", "utf-8", "koi8_r"),
        ("zh", "gbk", "cp1252"),
        ("zh", "utf-8", "gbk"),
        ("ja", "cp932", "cp1252"),
        ("ja", "utf-8", "cp932"),
        ("ko", "euc_kr", "cp1252"),
        ("th", "cp874", "cp1252"),
    ],
)
def test_text_in_the_wrong_character_set_is_undetermined(identify, language, right, wrong):
    garbled = ARTICLES[language].encode(right, "ignore").decode(wrong, "replace")
    assert identify(normalize_text(garbled)) == ("und", 0)


def test_mojibake_that_lost_its_control_characters_is_not_icelandic(identify):
    garbled = bytes(byte for byte in ARTICLES["ru"].encode() if not 0x80 <= byte < 0xA0).decode("latin-1")
    assert identify(normalize_text(garbled)) == ("und", 0)


def test_a_few_broken_letters_leave_the_language(identify):
    assert identify(ARTICLES["fr"].encode("cp1252").decode(errors="replace"))[0] == "fr"


@pytest.mark.parametrize("text", ["No:11-18 — 11-7", "Menu", "Europa", "die melodie", "2019-2020 m. m.\n" * 30])
def test_a_few_words_are_not_given_to_a_rare_language(identify, text):
    assert not is_rare(identify(text)[0])


def test_the_prior_decides_a_close_call_or_a_short_text_and_no_more():
    assert choose_language({"jam": 0.5, "en": 0.4}, MANY_WORDS) == ("en", 0.5)
    assert choose_language({"jam": 0.9, "en": 0.1}, "di man")[0] == "en"
    assert choose_language({"jam": 0.9, "en": 0.1}, MANY_WORDS)[0] == "jam"
    assert choose_language({"jam": 0.4, "kri": 0.3, "bi": 0.3}, MANY_WORDS) == ("und", 0)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ia tidak bisa datang karena harus bekerja pada hari itu.", "id"),
        ("Dia tidak dapat datang kerana perlu bekerja pada hari itu.", "ms"),
        ("東京駅周辺地図", "ja"),
        ("有限会社山田工業", "ja"),
        ("選択して下さい 北海道 青森 岩手 宮城 秋田 山形 福島 茨城 群馬 埼玉 千葉 東京", "ja"),
        ("北京天气预报", "zh"),
        ("小雨の店 台灣美食推薦 這家很好吃", "zh"),
    ],
)
def test_neighbours_are_told_apart_by_their_own_words_and_characters(identify, text, language):
    assert identify(text)[0] == language


def test_indonesian_pages_are_not_malay(identify, shared_data):
    rows = pq.read_table(shared_data / "labelled/webtext/hplt2_excerpts_more.parquet").to_pylist()
    codes = [identify(row["text"])[0] for row in rows if row["language"] == "id"][:200]
    assert codes.count("id") >= 0.97 * len(codes)


def test_clean_paragraphs_in_rare_languages_are_found_and_never_taken_for_mojibake(identify, shared_data):
    rows = [row for row in pq.read_table(shared_data / "labelled/lid/udhr.parquet").to_pylist() if is_held_out(row)]
    assert not any(is_garbled(row["text"]) for row in rows)
    rare = [(row["text"], code) for row in rows if is_rare(code := language_code(row["iso639_3"]))]
    assert sum(identify(text)[0] == code for text, code in rare) >= 0.97 * len(rare)
