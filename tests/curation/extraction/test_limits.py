import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curation.document import Drop
from curation.extraction import Extracted, ExtractSettings, extract, marks
from curation.extraction.limits import scan_page
from curation.extraction.page import parse


def read(html, **limits):
    return extract(html, None, None, ExtractSettings(**limits))


@pytest.mark.parametrize(
    ("html", "reason"),
    [
        ("<div>" * 100_000, "nested_too_deep"),
        ("<b>" * 100_000, "nested_too_deep"),
        ("<span><div></span>" * 100_000, "nested_too_deep"),
        ("<dd><li>" * 100_000, "nested_too_deep"),
        ("<div/>" * 100_000, "nested_too_deep"),
        ("<table><tr><td>" * 100_000, "nested_too_deep"),
        ("".join(f"<p><b id={number}>x" for number in range(5_000)), "too_many_elements"),
        ("<table>" + "<tr><td>1" * 1_000_000, "too_many_elements"),
        ("<p " + " ".join(f"a{number}" for number in range(50_000)) + ">", "too_many_attributes"),
        ("x" * 16_000_001, "page_too_large"),
    ],
    ids=lambda value: value[:18],
)
def test_a_page_that_would_stall_the_parser_is_dropped_by_name(html, reason):
    assert read(html).reason == reason


@pytest.mark.parametrize(
    "html",
    [
        "<p>text" * 50,
        "<ul>" + "<li><span>item" * 50,
        "<table>" + "<tr><td><font size=1>a<th><b>b" * 50,
        "<p><font size=2>text" * 50,
        "<a href=x>link" * 50,
        "<b><p>text</b></p>" * 50,
        "<select>" + "<option>a" * 50,
        "<svg>" + '<path d="M0"/>' * 50,
        "<script>" + "<div>" * 50 + "</script><!--" + "<div>" * 50 + "-->",
        '<img alt="<div>">' * 50,
    ],
    ids=lambda value: value[:18],
)
def test_tags_that_need_no_closing_do_not_count_as_depth(html):
    assert not isinstance(scan_page(html.encode(), ExtractSettings(max_depth=10)), Drop)


def test_limits_are_exact_and_named():
    html = "<div>" * 5 + "text"
    assert read(html, max_depth=5, max_elements=5, max_bytes=29).text == "text"
    assert read(html, max_depth=4) == Drop("nested_too_deep", "extract.max_depth is 4")
    assert read(html, max_elements=4) == Drop("too_many_elements", "extract.max_elements is 4")
    assert read(html, max_bytes=28) == Drop("page_too_large", "29 bytes; extract.max_bytes is 28")


def test_depth_beyond_pythons_recursion_limit_and_a_huge_colspan_are_read():
    assert read("<div>" * 1_900 + "text").text == "text"
    assert read("<pre>" + "<span>" * 1_900 + "text").text == "text"
    assert read("<math>" + "<mrow>" * 1_900 + "<mi>x").text == "$x$"
    assert read('<table><tr><td colspan="2000000000" rowspan="2000000000">a<td>b</table>').text == "a\tb"


@pytest.mark.parametrize(
    "piece", ["\\(", "\\[ ", "$$a ", "$a ", "[tex]", "\\begin{align}", "(a", "x + ", "## ", "<sup>1</sup>"]
)
def test_a_hundred_thousand_unclosed_delimiters_are_read(piece):
    """A pattern that searched from each of them to the end would not finish."""
    assert isinstance(read(f"<p>x<sup>2</sup>\\ {piece * 100_000 if '<' not in piece else piece * 20_000}"), Extracted)


TAGS = "p div span a b sup sub pre code table tr td li nav math mi mfrac mtable script svg mjx-container mjx-mi br h1"
TAGS += " del ins button noscript style blockquote form input"
CLASSES = "math katex MathJax code highlight line gutter blob-code comment footer copy-btn mjx-cFFFFF footnote"
CLASSES += " dropcap frac tooltip tooltiptext hidden block flex pullquote cookie-banner no-js"
PIECES = st.one_of(
    st.sampled_from([form.format(tag) for tag in TAGS.split() for form in ("<{}>", "</{}>", "<{} class id hidden>")]),
    st.sampled_from(
        ["<td rowspan=2 colspan=2>", "<img alt=T>", "<style>.line{display:none}a span{display:block}</style>"]
    ),
    st.builds('<{} class="{}" href=x>'.format, st.sampled_from(TAGS.split()), st.sampled_from(CLASSES.split())),
    st.sampled_from(
        ["$", "$$", "\\(", "\\)", "\\[", "\\]", "\n", " ", "x=1", "2", "²", "&#0;", "<img alt=$ src=tex?>", *marks.ALL]
    ),
    st.text(max_size=6),
)


@settings(max_examples=600)
@given(st.lists(PIECES, max_size=40).map("".join) | st.binary(max_size=100), st.booleans())
def test_no_page_makes_it_raise(html, comments):
    result = read(html, comments=comments)
    if isinstance(result, Extracted):
        assert len(result.line_kinds) == result.text.count("\n") + 1
        assert 0 <= result.code_share <= 1 and 0 <= result.math_share <= 1
        assert not set(result.text) & set(marks.ALL + "\x1b\r")
        assert result.text.encode()
    else:
        assert result == Drop("no_text")


@given(
    st.recursive(
        st.just(""),
        lambda inner: st.builds("<{0}>{1}</{0}>{2}".format, st.sampled_from(["div", "b", "x-y"]), inner, inner),
    )
)
def test_the_depth_of_well_formed_markup_is_the_parsers(html):
    def depth(node):
        return max((1 + depth(child) for child in node.iter()), default=0)

    true_depth = depth(parse(html.encode()).body)
    assert not isinstance(scan_page(html.encode(), ExtractSettings(max_depth=max(true_depth, 1))), Drop)
    assert true_depth < 2 or isinstance(scan_page(html.encode(), ExtractSettings(max_depth=true_depth - 1)), Drop)


@pytest.mark.parametrize("line_break", ["\n", "\r", "&#10;"])
def test_a_listing_of_over_a_million_lines_is_dropped_by_name(line_break):
    assert read("<pre>" + f"a{line_break}" * 1_000_001).reason == "too_many_lines"


@pytest.mark.parametrize(
    ("html", "text"),
    [("<p>" + "ab\n" * 300_000, " ".join(["ab"] * 300_000)), ("abcd<br>" * 30_000, "\n".join(["abcd"] * 30_000))],
    ids=["lines of source", "line breaks"],
)
def test_many_short_lines_take_memory_in_proportion(html, text):
    read("<p>The model and the kernels are loaded first.")
    tracemalloc.start()
    result = read(html)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.text == text
    assert peak < 20 * len(html) + 15_000_000
