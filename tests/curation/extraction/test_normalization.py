import pytest

from curation import extract_text
from curation.document import CODE, PROSE
from curation.extraction import ExtractSettings, extract, from_plain_text

TEXTS = ["Déjà vu à Zürich, où l’été est très doux.", "Река течёт на юг, к морю.", "河水向南流去，注入大海。"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("head", [b"", b'<meta charset="utf-8">', b'<meta charset="iso-8859-1">'])
@pytest.mark.parametrize("tail", [b"<footer>\xa9 2024</footer>", b"<!-- caf\xe9 -->", b"<footer>\xe6\xb2"])
def test_a_stray_byte_does_not_change_the_encoding_of_a_page(text, head, tail):
    assert extract_text(head + f"<p>{text}</p>".encode() + tail) == text


@pytest.mark.parametrize(
    ("text", "charset"),
    [(TEXTS[0], "cp1252"), (TEXTS[1], "cp1251"), (TEXTS[2], "gbk"), ("川は南へ流れて、海に注ぐ。", "shift_jis")],
)
def test_a_page_in_another_encoding_is_not_taken_for_utf8(text, charset):
    assert extract_text(f"<p>{text * 9}".encode(charset)) == text * 9


@pytest.mark.parametrize("extractor", ["fodder", "trafilatura", "resiliparse"])
def test_each_extractor_normalizes_its_text(article, extractor):
    html = article("<p>The cafe\u0301 isnâ€™t open on Sun\xaddays, so bring a flask of tea for the walk.</p>")
    result = extract(html, None, None, ExtractSettings(extractor=extractor))
    assert "The café isn’t open on Sundays" in result.text
    assert len(result.line_kinds) == result.text.count("\n") + 1


def test_mojibake_is_repaired_before_its_spaces_and_soft_hyphens_are_lost():
    text = "Voilà la sílaba, déjà là"
    assert extract_text(f"<p>{text.encode().decode('latin-1')} <b>fin</b>") == f"{text} fin"


def test_a_line_of_invisible_characters_leaves_no_line():
    assert extract_text("<p>one \u200b two<br>\u2060<br>three") == "one two\nthree"


def test_code_keeps_its_layout_and_the_mojibake_that_it_shows():
    code = 'if broken:\n\n\ttext = "cafÃ©".encode("latin-1")'
    assert extract_text(f"<pre>{code}</pre>") == code
    assert extract_text("<pre>if a:\n    b\u200b = 'e\u0301'</pre>") == "if a:\n    b = 'é'"


def test_plain_text_is_normalized_before_its_lines_are_marked():
    result = from_plain_text("Cafe\u0301\n\ufeff```\n  x = 1\n```")
    assert (result.text, list(result.line_kinds)) == ("Café\n```\n  x = 1\n```", [PROSE, CODE, CODE, CODE])
    assert from_plain_text("\u200b\n\ufeff").reason == "no_text"
