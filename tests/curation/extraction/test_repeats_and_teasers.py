import pytest

from curation import extract_text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('class="hidden md:block"', 'class="md:hidden"'),
        ('class="article-desktop"', 'class="article-mobile"'),
        ('class="story"', 'class="story" aria-hidden="true"'),
        ('class="css-1a"', 'class="css-2b"'),
        ('style="display:none"', ""),
        ("", ""),
    ],
)
@pytest.mark.parametrize("count", [1, 2, 6])
def test_a_body_that_the_page_has_twice_comes_out_once(site, article, first, second, count):
    body = "".join(f"<p>{text}</p>" for text in article.paragraphs[:count])
    html = site(f"<article><h1>Orchard</h1><div {first}>{body}</div><div {second}>{body}</div></article>")
    assert extract_text(html).split("\n") == ["Orchard", *article.paragraphs[:count]]


def test_a_paragraph_with_a_copy_for_phones_comes_out_once(middle):
    text = "Visitors may walk among the trees on any weekday after four, if they ask at the office first."
    assert middle(f'<p class="lead wide">{text}</p><p class="lead narrow">{text}</p>') == text


@pytest.mark.parametrize("refrain", ["<p>{}<br>{}</p>", '<div class="chorus"><p>{}</p><p>{}</p></div>'])
def test_a_refrain_stays(site, article, refrain):
    lines = ["So shake the bough and let them fall, there is cider enough for one and all,", "And none for the crow."]
    song = "".join(f"<p>{verse}</p>{refrain.format(*lines)}" for verse in article.paragraphs[:4])
    assert extract_text(site(f"<article><h1>A song</h1>{song}</article>")).count("\n".join(lines)) == 4


def test_repeated_rows_and_listings_stay(middle):
    row = "<tr><td>Bramley on a dwarfing stock<td>planted along the northern wall of the school garden"
    code = "<pre>for tree in orchard.trees(variety='Bramley'):\n    tree.prune(season='winter', share=0.2)</pre>"
    text = middle(f"<table>{row * 3}</table>{code}<p>And again:</p>{code}")
    assert (text.count("dwarfing"), text.count("tree.prune")) == (3, 2)


@pytest.mark.parametrize(
    "quote",
    [
        "<blockquote>“Nobody living can name all of those that remain.”</blockquote>",
        '<figure class="wp-block-pullquote"><blockquote><p>The children will graft the rest themselves in March…</p>'
        "</blockquote><figcaption>The head teacher</figcaption></figure>",
        "<aside><p>Three proved to be a cooking apple that was thought to have died out</p></aside>",
        '<div class="pull-right callout">Half of the trees have since fallen to canker or to storms</div>',
        '<p aria-hidden="true">If the grafts take, the first fruit should be ready in five years.</p>',
    ],
)
def test_a_pull_quote_is_left_out(middle, quote):
    assert middle(quote) == ""


def test_a_pull_quote_inside_its_paragraph_comes_out_once(middle):
    quote = "No tree will be felled"
    for markup in (f'<span class="pullquote">{quote}</span>', f'<span class="pullquote">{quote}</span>{quote}'):
        assert middle(f"<p>{markup}, the council has promised.</p>") == f"{quote}, the council has promised."


def test_a_quotation_that_the_text_does_not_have_stays(middle):
    quote = "I have eaten those apples for sixty years without knowing that they were rare, said the caretaker."
    assert middle(f'<blockquote class="pullquote"><p>{quote}</p></blockquote>') == quote


HEADLINE = '<a href="/x">Ten gardens to see before the frost comes</a>'


@pytest.mark.parametrize(
    "teaser",
    [
        f"<p><b>Related:</b> {HEADLINE}</p>",
        f"<p>ALSO READ | {HEADLINE}</p>",
        f"<p><em>[See also: {HEADLINE}]</em></p>",
        '<p><a href="/x"><b>Read more: Ten gardens to see before the frost comes</b></a></p>',
        '<p><a href="/x"><strong>TEN GARDENS TO SEE BEFORE THE FROST COMES</strong></a></p>',
        f"<h3>Related articles</h3><ul><li>{HEADLINE}<li><a href=y>Why pears ripen from the inside</a></ul>",
        f"<p>Lesen Sie auch: {HEADLINE}</p>",
        f"<p>À lire aussi&nbsp;: {HEADLINE}</p>",
        f"<p>Читайте также: {HEADLINE}</p>",
        '<p>相关阅读：<a href="/x">霜降之前值得一看的十座花园</a></p>',
        f'<p class="inline-teaser"><b>Katso:</b> {HEADLINE}</p>',
    ],
)
def test_a_teaser_between_paragraphs_is_left_out(middle, teaser):
    assert middle(teaser) == ""


def test_a_teaser_leaves_the_end_of_its_paragraph(middle):
    assert middle(f"<p>The gate is kept locked. <b>READ MORE: {HEADLINE}</b></p>") == "The gate is kept locked."


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>Source: {}</p>", "Source: {}"),
        ("<p>You can read more about them in {}.</p>", "You can read more about them in {}."),
        ("<p>Read {}.</p>", "Read {}."),
        ("<p>See also: <a href=x>os.path</a></p>", "See also: os.path"),
    ],
)
def test_a_link_that_belongs_to_the_text_stays(middle, markup, text):
    assert middle(markup.format(HEADLINE)) == text.format("Ten gardens to see before the frost comes")
