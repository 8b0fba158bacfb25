"""Words stay whole and apart, whatever markup stands in or between them."""

import random

import pytest

from curation import extract_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            '<p><span style="display: block">to the bar</span><span style="display:block">and back</span>',
            "to the bar\nand back",
        ),
        ('<p><b class="d-block">Note</b>the tide', "Note\nthe tide"),
        ("<style>.v{display:block}</style><p>one<i class=v>two</i>three", "one\ntwo\nthree"),
        ("<style>.poem span{display:block}</style><p class=poem><span>one</span><span>two</span>", "one\ntwo"),
        ('<div style="display:flex"><span>depth</span><span>four</span></div>', "depth four"),
        ('<div class="flex gap-2"><span>depth</span><span>four</span></div>', "depth four"),
        ('<p><span style="margin-right:8px">depth</span>four', "depth four"),
        ("<p><span>the bar</span><span>And back</span>", "the bar And back"),
        ("<p>left<img src=x>right<svg><g></g></svg>again<img src=x>.", "left right again."),
        ("<p>左<img src=x>右", "左右"),
        ("<p><span>un</span><span>bro</span>ken <span class=a>i</span>Phone", "unbroken iPhone"),
        ('<p><span style="display:inline-block">a</span><span style="display:inline-block">b</span>', "ab"),
        ('<div>Cut the <div style="display:inline">scion</div> now.</div>', "Cut the scion now."),
    ],
)
def test_words_that_a_browser_sets_apart_are_not_glued(html, text):
    assert extract_text(html) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<p><img src="t.gif" alt="T">he tide', "The tide"),
        ('<p><a href="t.png"><img src="t.png" alt="W"></a>HEN it turns', "WHEN it turns"),
        ('<p><img class="initial" alt="Letter T"> he tide', "The tide"),
        ('<div class="dropcap"><img alt="“T"></div><p>he tide', "“The tide"),
        ('<div class="drop-cap">T</div>\n<p>\n  he tide', "The tide"),
        ('<p><span class="lettrine">É</span>té', "Été"),
        ('<p><span style="display:block;float:left">T</span>he tide', "The tide"),
        ('<p><span class="dropcap">A</span> tide', "A tide"),
        ('<p><span class="dropcap">L</span>LAMAS graze', "LLAMAS graze"),
        ('<p><span class="dropcap">A</span>A road', "AA road"),
        ('<img class="drop-cap" alt="T"><p>THE tide', "THE tide"),
        ('<p><img src="t.gif" alt=""><span style="display:none">T</span>he tide', "The tide"),
        ('<p><img class="avatar" alt="A"> Ann wrote', "Ann wrote"),
        ('<p><img alt="Tide">he said', "he said"),
    ],
)
def test_a_drop_cap_joins_its_word(html, text):
    assert extract_text(html) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<sup>3</sup>&frasl;<sub>4</sub> cup", "3/4 cup"),
        ("1<sup>5</sup>/<sub>16</sub> inch", "1 5/16 inch"),
        ("add <sup>1</sup> / <sub>2</sub>", "add 1/2"),
        ("add <sup>1</sup>/2 and 1/<sub>3</sub>", "add 1/2 and 1/3"),
        ("2<small><sup>1</sup>⁄<sub>2</sub></small>", "2 1/2"),
        ("<sup>a+b</sup>/<sub>c</sub>", "(a+b)/c"),
        ('2<span class="fraction">1/2</span>', "2 1/2"),
        ('2<span class="frac"><sup>1</sup><sub>2</sub></span>', "2 1/2"),
        ('2<span><span class="numerator">1</span><span class="denominator">2</span></span>', "2 1/2"),
        (
            '<span class="sfrac">2<span class="sr-only">+</span><span class="tion"><span class="num">1</span>'
            '<span class="sr-only">/</span><span class="den">2</span></span></span> miles',
            "2 1/2 miles",
        ),
        ("4 m<sup>2</sup>/s and 10<sup>3</sup>/4", "4 $m^{2}$/s and $10^{3}$/4"),
        ("2½ cups", "2½ cups"),
    ],
)
def test_a_fraction_is_written_with_a_slash(html, text):
    assert extract_text(f"<p>{html}") == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>It costs <del>four</del><ins>six</ins> pounds.", "It costs six pounds."),
        ("<p>It costs <s>$20</s>$15.", "It costs $15."),
        ("<p>On <strike>Monday</strike> Friday", "On Friday"),
        ('<p>On <span style="text-decoration: line-through">Monday</span>Friday', "On Friday"),
        ("<style>.old{text-decoration:line-through}</style><p>On <b class=old>Monday</b>Friday", "On Friday"),
        ("<p>It is<del> not </del>red <del>at all</del>.", "It is red."),
        ("<p>The colo<del>u</del>r", "The color"),
        ("<del><p>Old.</p></del> <ins><p>New.</p></ins>", "New."),
        ("<ul><li><s>Buy milk</s></li><li>Buy tea</li></ul>", "Buy milk\nBuy tea"),
    ],
)
def test_struck_words_leave_their_sentence(html, text):
    assert extract_text(html) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<ul><li>Press <button>Save</button> to keep it.</ul>", "Press Save to keep it."),
        ("<ul><li>At the end, press <button>Save</button></ul>", "At the end, press Save"),
        (
            "<div>Press <button><b>Save</b></button>, and wait for the page to load.</div>",
            "Press Save, and wait for the page to load.",
        ),
        ("<p><button>Save</button> keeps your work.</p>", "Save keeps your work."),
        ('<p>Press <input type="submit" value="Save"> to keep it.</p>', "Press Save to keep it."),
        ("<ul><li>Klicken Sie auf den <button>Speichern</button> Knopf.</ul>", "Klicken Sie auf den Speichern Knopf."),
        ("<ul><li>点击<button>保存</button>即可。</ul>", "点击保存即可。"),
        ("<table><tr><td>Saving<td>Press <button>Save</button> twice.</table>", "Saving\tPress Save twice."),
    ],
)
def test_a_button_in_a_sentence_is_a_word_of_it(middle, markup, text):
    assert middle(markup) == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><td rowspan=2>a<td>b<tr><td>c", "a\tb\n\tc"),
        ("<tr><th rowspan=2>a<th colspan=2>b<th rowspan=2>c<tr><th>d<th>e", "a\tb\t\tc\n\td\te"),
        ("<tr><td>a<td rowspan=0>b<td>c<tr><td>d<td>e<tr><td>f<td>g", "a\tb\tc\nd\t\te\nf\t\tg"),
        ("<thead><tr><td rowspan=9>a<td>b<tbody><tr><td>c<td>d", "a\tb\nc\td"),
        ("<tr><td colspan=3>title<tr><td>a<td>b<td>c", "title\na\tb\tc"),
    ],
)
def test_a_cell_stays_in_its_column(rows, text):
    assert extract_text(f"<table>{rows}</table>") == text


@pytest.mark.parametrize("seed", range(20))
def test_a_grid_that_is_tiled_at_random_comes_out_as_it_was_drawn(seed):
    draw, size = random.Random(seed), 5
    grid, html = [[None] * size for _ in range(size)], "<table>"
    for y in range(size):
        html += "<tr>"
        for x in (x for x in range(size) if grid[y][x] is None):
            width = 1 + (x + 1 < size and grid[y][x + 1] is None and draw.random() < 0.4)
            height = min(draw.choice([1, 1, 2, 3]), size - y)
            for row in grid[y : y + height]:
                row[x : x + width] = [""] * width
            grid[y][x] = f"c{y}{x}"
            html += f"<td colspan={width} rowspan={height}>{grid[y][x]}"
    assert extract_text(html).split("\n") == ["\t".join(row).rstrip("\t") for row in grid if any(row)]
