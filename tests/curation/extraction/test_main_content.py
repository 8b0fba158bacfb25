import subprocess
import sys

import pytest

from curation import extract_text
from curation.document import CODE, MATH, PROSE, Drop
from curation.extraction import ExtractSettings, extract


def read(html, url=None, content_type=None, **settings):
    return extract(html, url, content_type, ExtractSettings(**settings))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Hello</h1><p>A short page.</p>", "Hello\nA short page."),
        ("just words", "just words"),
        ("<p>one<br>two</p><hr>three", "one\ntwo\nthree"),
        ("<ul><li>a<ul><li>b</ul><li>c</ul>", "a\nb\nc"),
        ("<p>un<b>bro</b><i>ken</i>  and\n spaced&nbsp;out</p>", "unbroken and spaced out"),
        ("<p>Ex&shy;ample \x1b[0m&#1;text</p>", "Example text"),
        ('<p>seen<span hidden>unseen</span><span class="sr-only">spoken</span></p><script>x</script>', "seen"),
        ('<p><span class="a">Price</span><span class="b">$10</span></p>', "Price $10"),
        ("<p><ruby>漢<rt>kan</rt></ruby>字</p>", "漢字"),
        ("<table><tr><th>a<th>b<th>c<tr><td>1<td><td><p>3</p></table>", "a\tb\tc\n1\t\t3"),
    ],
)
def test_a_simple_page_comes_out_whole(html, text):
    assert extract_text(html) == text


@pytest.mark.parametrize("wrapper", ["article", "main", "div"])
@pytest.mark.parametrize("sentences", [1, 12])
def test_an_article_keeps_its_structure_and_loses_the_site(site, prose, wrapper, sentences):
    first, last = prose("First", sentences), prose("Last", sentences)
    content = f"<h1>Rivers</h1><p>{first}</p><h2>Towns</h2><ul><li>Ash<li>Elm</ul><p>Yes.</p><p>{last}</p>"
    assert extract_text(site(f"<{wrapper}>{content}</{wrapper}>")) == f"Rivers\n{first}\nTowns\nAsh\nElm\nYes.\n{last}"


@pytest.mark.parametrize(
    "sentence",
    [
        "这条河发源于北部的山区，向南流经三个城镇，最后注入大海。",
        "แม่น้ำสายนี้ไหลจากภูเขาทางเหนือผ่านสามเมืองแล้วลงสู่ทะเล ",
        "यह नदी पहाड़ों से निकलती है, तीन शहरों से होकर बहती है और समुद्र में मिल जाती है। ",
        "ينبع النهر من التلال، ويمر بثلاث مدن، ثم يصب في البحر. ",
    ],
)
def test_an_article_in_any_script_is_kept(site, sentence):
    paragraphs = [f"{number} {sentence * 8}".strip() for number in range(6)]
    html = site("<div>" + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs) + "</div>")
    assert extract_text(html) == "\n".join(paragraphs)


def test_a_table_that_lays_out_a_page_is_not_made_one_row(prose):
    links = "<br>".join(f'<a href="/{number}">Section {number}</a>' for number in range(9))
    first, second = prose("First", 8), prose("Second", 8)
    assert extract_text(f"<table><tr><td>{links}<td>{first}<br><br>{second}</table>") == f"{first}\n{second}"


def test_a_menu_that_is_never_closed_does_not_take_the_article_with_it(prose):
    assert prose("Text", 9) in extract_text(f'<nav><a href="/">Home</a><div><h1>Title</h1><p>{prose("Text", 9)}</p>')


@pytest.mark.parametrize("sentences", [2, 15])
def test_comments_under_an_article_are_kept_only_on_request(site, prose, sentences):
    comments = ["I walked that river last spring, and the second town was the best.", "Nice one!"]
    thread = "".join(f'<div class="comment"><p>{comment}</p></div>' for comment in comments)
    body = prose("Text", sentences)
    html = site(f'<article><h1>Rivers</h1><p>{body}</p></article><section id="comments">{thread}</section>')
    assert read(html).text == f"Rivers\n{body}"
    assert read(html, comments=True).text == "\n".join(["Rivers", body, *comments])


@pytest.mark.parametrize("post", ["post", "message", "comment"])
def test_every_post_of_a_thread_is_kept(site, prose, post):
    posts = [prose(f"Post {number}", number % 4) for number in range(1, 41)]
    thread = "".join(f'<div class="{post}"><a href="/u">ann</a><div class="text">{text}</div></div>' for text in posts)
    lines = extract_text(site(f"<h1>Where does it rise?</h1><div>{thread}</div>"), "https://example.org/forum/1").split(
        "\n"
    )
    assert [line for line in lines if line.startswith("Post")] == posts


def test_lines_and_shares_of_code_and_math_are_reported():
    result = read(r"<p>Let \(x\) be:</p><p>\[y=1\]</p><pre>if a:" "\n\n  b</pre>")
    assert result.text == "Let $x$ be:\n$$y=1$$\nif a:\n\n  b"
    assert list(result.line_kinds) == [PROSE, MATH, CODE, CODE, CODE]
    assert (result.code_share, result.math_share) == (10 / 30, 10 / 30)


@pytest.mark.parametrize("html", ["", b"", " \n", "<title>Only a title</title>", "<frameset></frameset>", "<p>\u200b"])
def test_a_page_without_text_is_a_drop(html):
    assert read(html) == Drop("no_text")
    assert extract_text(html) == ""


@pytest.mark.parametrize(
    ("text", "charset"),
    [("Déjà vu à Zürich", "latin-1"), ("Река течёт на юг", "windows-1251"), ("河水向南流去", "gbk")],
)
def test_a_declared_charset_is_obeyed(text, charset):
    label = charset.replace("latin-1", "iso-8859-1")
    assert read(f'<meta charset="{label}"><p>{text}'.encode(charset)).text == text
    assert (
        read(f'<meta charset="utf-8"><p>{text}'.encode(charset), content_type=f"text/html; charset={label}").text
        == text
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_page_saved_again_in_unicode_outranks_its_old_tag(encoding):
    assert extract_text('<meta charset="gb2312"><p>河水向南流去'.encode(encoding)) == "河水向南流去"


def test_bytes_and_surrogates_that_are_not_text_are_replaced():
    assert read(b"<p>a\xffb", content_type="text/html; charset=utf-8").text == "a\ufffdb"
    assert extract_text("<p>a\ud800b") == "a?b"


@pytest.mark.parametrize("extractor", ["fodder", "trafilatura", "resiliparse"])
def test_each_extractor_gives_text_and_the_opt_out_tags(site, prose, extractor):
    tags = (
        '<meta name="ROBOTS" content="noindex"><meta name="robots" content="noai"><meta name="CCBot" content="none">'
        '<meta name="tdm-reservation" content="1"><meta name="description" content="noai"><meta name="robots">'
    )
    result = read(site(f"{tags}<article><p>{prose('Text', 9)}</p></article>"), extractor=extractor)
    assert prose("Text", 9) in result.text
    assert "Copyright" not in result.text
    assert len(result.line_kinds) == result.text.count("\n") + 1
    assert result.meta == {"robots": "noindex,noai", "ccbot": "none", "tdm-reservation": "1"}


def test_settings_and_line_kinds_are_imported_without_the_parser_or_the_model():
    program = (
        "import sys; from curation.extraction import ExtractSettings, detect_line_kinds, extract, model_hash;"
        "model_hash(); print({'numba', 'selectolax', 'lightgbm', 'trafilatura'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
