import random
import time
import unicodedata

import ftfy.bad_codecs  # noqa: F401
import pytest

from curation.normalization import normalize_text

WALES = "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in "gbwls") + "\U000e007f"


@pytest.mark.parametrize(
    ("text", "read_as"),
    [
        ("It isn’t rain — it’s “snow” at −30 °C.", "sloppy-windows-1252"),
        ("It isn’t rain — it’s “snow”.", "latin-1"),
        ("Aquí está el niño.", "latin-1"),
        ("Ein schönes Café", "sloppy-windows-1252"),
        ("Price: £5", "sloppy-windows-1252"),
        ("Well done 👌", "sloppy-windows-1252"),
        ("Сегодня хорошая погода.", "sloppy-windows-1252"),
        ("Сегодня хорошая погода.", "sloppy-windows-1251"),
        ("今天天气很好。", "sloppy-windows-1252"),
        ("الطقس جميل اليوم", "sloppy-windows-1252"),
        ("Zażółć gęślą jaźń", "sloppy-windows-1250"),
        ("Καλημέρα σας", "sloppy-windows-1253"),
        ("It isn’t a café.", "macroman"),
        ("Ein schönes Café", "cp437"),
    ],
)
def test_mojibake_is_repaired(text, read_as):
    assert normalize_text(text.encode().decode(read_as)) == text


def test_mojibake_is_repaired_when_doubled_or_amid_sound_text():
    assert normalize_text("cafÃƒÂ©") == "café"
    assert normalize_text("“ATÉ AMANHÃ”\nSÃ£o Paulo") == "“ATÉ AMANHÃ”\nSão Paulo"
    assert normalize_text("Déjà vu.\nIt isnâ€™t naïve.\n日本語") == "Déjà vu.\nIt isn’t naïve.\n日本語"
    assert normalize_text("It isn\x92t \x93new\x94") == "It isn’t “new”"


@pytest.mark.parametrize(
    "text",
    [
        "“Curly” ‘quotes’, the ﬁrst ligature, ＷＩＤＥ ｶﾀｶﾅ, 10², &amp; and &#8217;",
        "tabs\tand\r\nline ends\n\n  stay\xa0too",
        "Ele gritou “ATÉ AMANHÃ” e saiu. «CAFÉ»… NESCAFÉ® L’ÉTÉ’S",
        "An area of 15 Å² and a pipe of Ø½ inch. The letter Â is rare.",
        "ŻÓŁĆ, CZĘŚĆ, SÃO PAULO, Süß’s Straße“",
        "Рівне, Сірко і Гірка",
        "├── src\n└── √2",
        "می\u200cخواهم",
        "क्\u200dष क्\u200cष ශ්\u200dරී അവന്\u200d പോയി",
        "👩\u200d👩\u200d👧 👩🏽\u200d🔬 🏳\ufe0f\u200d🌈 ❤\ufe0f 1\ufe0f\u20e3 🏃\u200d♀\ufe0f " + WALES,
        "ภาษา\u200bไทย ភាសា\u200bខ្មែរ မြန်မာ\u200bစာ",
        "葛\U000e0100城",
        "שלום \u200eC++\u200e עולם",
    ],
)
def test_sound_text_is_untouched(text):
    assert normalize_text(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("part\xadner\xadships", "partnerships"),
        ("\ufeffone\u200b t\u200bw\u2060o\ufeff", "one two"),
        ("ze\u200cro wi\u200ddth", "zero width"),
        ("中\u200b文", "中文"),
        ("a\0b\x07c\x7f", "abc"),
        ("page one\fpage two\n\fthree", "page one page two\nthree"),
        ("sin\u2061x", "sin x"),
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\u202a+44 20\u202c \u200eleft \u202eflip", "+44 20 left flip"),
        ("hi" + "".join(chr(0xE0000 + ord(letter)) for letter in "a hidden order"), "hi"),
        ("a\ufe01\ufe02 😀\ufe0f\U000e0101\U000e0102", "a 😀\ufe0f"),
        ("می\u200c\xadخواهم", "می\u200cخواهم"),
        ("e\u200b\u0301", "é"),
        (unicodedata.normalize("NFD", "Việt 한국 José"), "Việt 한국 José"),
    ],
)
def test_invisible_characters_go_and_the_rest_is_composed(text, expected):
    assert normalize_text(text) == expected


def test_any_text_keeps_its_lines_and_a_second_call_changes_nothing():
    rng = random.Random(0)
    pieces = [
        *"aeZ1 \n\n\rÃÂâ€™©Àé\x80\x85\x8a\xa0\xad\u200b\u200c\u200d\u200e\ufe0f\u0301\u0323\f\x1bیकก👩\ud800",
        WALES,
    ]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(14)))
        once = normalize_text(text)
        assert normalize_text(once) == once
        assert once.count("\n") == text.count("\n")
        assert unicodedata.is_normalized("NFC", once)


def test_a_pile_of_marks_is_ordered_as_unicode_says():
    text = "a" + "\u0301\u0323\u0f73!\u0345" * 100
    assert normalize_text(text) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(
    "text",
    ["a" + "\u0301\u0323" * 100_000, "Â" * 200_000 + "©", "ก" + "\xad" * 200_000 + "a"],
    ids=["marks", "mojibake", "hyphens"],
)
def test_long_runs_take_linear_time(text):
    start = time.process_time()
    normalize_text(text)
    assert time.process_time() - start < 3
