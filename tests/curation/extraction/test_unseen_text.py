"""Hidden text, tooltips, notices and banners leave. What a reader can unfold stays."""

import pytest

from curation import extract_text

SPAM = "Our partners offer cheap loans with no questions asked, and the money reaches your account within the hour."
NOTE = "Grafting joins a twig of one tree to the roots of another, so that both grow on as a single plant."
CONSENT = (
    "<p>We use cookies and similar means to store information on your device, to measure audiences and to show you "
    "advertising that suits your interests, as do the firms that we work with.</p><p>You can change your mind about "
    "these cookies at any time, though some parts of the site may then not work as well as they should.</p>"
)
HIDING = [
    ('style="display:none"', ""),
    ('style="color: red; DISPLAY : None !important"', ""),
    ('style="visibility:hidden"', ""),
    ('style="position:absolute;left:-9999px"', ""),
    ('style="text-indent:-999em"', ""),
    ('style="position:absolute;clip:rect(1px, 1px, 1px, 1px)"', ""),
    ('style="height:0;overflow:hidden"', ""),
    ('style="font-size:0"', ""),
    ('style="opacity:0"', ""),
    ('style="color:#fff;background-color:#fff"', ""),
    ("hidden", ""),
    ('class="hidden"', ""),
    ('class="d-none"', ""),
    ('class="u-visually-hidden"', ""),
    ('class="Link_srOnly__x3f"', ""),
    ('class="x1"', "p{color:red} /* } */ .a, .x1 { display: none }"),
    ('class="x1"', "@media print{.b{color:red}} article .x1{position:absolute;left:-10000px}"),
    ('class="x1"', "@media screen{.x1{clip:rect(0 0 0 0);position:absolute}}"),
    ('id="x1"', "#x1{visibility:hidden}"),
]


@pytest.mark.parametrize(("attributes", "css"), HIDING)
def test_hidden_text_is_left_out(middle, attributes, css):
    assert middle(f"<div {attributes}>{SPAM}</div>", css) == ""
    assert middle(f"<div {attributes}><h2>Loans</h2><p>{SPAM}</p></div>", css) == ""
    assert (
        middle(f"<p>Ask <a href=x>Ann<span {attributes}> (new tab)</span></a> about it.</p>", css)
        == "Ask Ann about it."
    )


@pytest.mark.parametrize(
    ("markup", "css"),
    [
        ('<div class="accordion-body" style="display:none"><p>{}</p></div>', ""),
        ('<div role="tabpanel" hidden><p>{}</p></div>', ""),
        ('<div hidden="until-found"><p>{}</p></div>', ""),
        ('<div class="paywall" style="display:none"><p>{}</p></div>', ""),
        ('<div hidden id="S:4"><p>{}</p></div>', ""),
        ('<button onclick="show()">Show</button><div style="display:none"><p>{}</p></div>', ""),
        ('<h3>What is grafting?</h3><div style="display:none"><p>{}</p></div>', ""),
        ('<p><a href="#n1">A note</a> follows.</p><div id="n1" class="hidden"><p>{}</p></div>', ""),
        ('<p>In short.<span id="more" style="display:none"> {}</span></p>', ""),
        ('<p class="hidden md:block">{}</p>', ""),
        ('<p class="d-none d-lg-block">{}</p>', ""),
        ('<p class="overflow-hidden hidden-xs">{}</p>', ""),
        ('<p class="hidden" style="display:block">{}</p>', ""),
        ('<p style="opacity:0" data-w-id="1">{}</p>', ""),
        ('<div style="font-size:0"><p class="column">{}</p></div>', ""),
        ('<p class="x1">{}</p>', "@media print{.x1{display:none}}"),
        ('<p class="x1">{}</p>', "@media (max-width:40em){.y{color:red}.x1{display:none}}"),
        ('<p class="x1">{}</p>', ".x1{display:none} .x1.current{display:block}"),
        ('<p class="x1">{}</p>', "nav .x1, main > .x1, .x1::after, .x1.y{display:none}"),
    ],
)
def test_text_that_a_reader_can_see_or_unfold_stays(middle, markup, css):
    assert NOTE in middle(markup.format(NOTE), css)


@pytest.mark.parametrize("shown", [0, 1, 2])
def test_an_article_that_is_hidden_until_a_script_runs_stays(site, article, shown):
    tags = [f"<p>{text}</p>" for text in article.paragraphs]
    hidden = f'<div style="display:none">{"".join(tags[shown:])}</div>'
    html = site(f"<article><h1>Orchard</h1>{''.join(tags[:shown])}{hidden}</article>")
    assert extract_text(html).split("\n") == ["Orchard", *article.paragraphs]


def test_a_hidden_sort_key_leaves_its_cell():
    assert extract_text("<table><tr><td>Ash<td><div hidden>0012</div>12 m</table>") == "Ash\t12 m"


@pytest.mark.parametrize(
    ("markup", "css"),
    [
        ('<span class="tooltip">scion<span class="tooltiptext">A young shoot</span></span>', ""),
        ('<a href="#">scion<span role="tooltip">A young shoot</span></a>', ""),
        ('<span class="term">scion<span class="tooltip">a young shoot</span></span>', ""),
        ('<span class="tooltip"><span>scion</span><span class="tooltip__content">A shoot</span></span>', ""),
        ('<dfn>scion</dfn><span class="popover-body">A young shoot</span>', ""),
        ('<span class="t">scion<span class="u">a shoot</span></span>', ".t .u{display:none}.t:hover .u{display:block}"),
        ('<a class="info">scion<span>a young shoot</span></a>', "a.info span{display:none}"),
        ('<span class="tooltip" title="A young shoot">scion</span>', ""),
        ('<span class="tooltip-text" data-tooltip="A young shoot">scion</span>', ""),
    ],
)
def test_a_word_stays_and_its_tooltip_leaves(middle, markup, css):
    assert middle(f"<p>Cut the {markup} in winter.</p>", css) == "Cut the scion in winter."


@pytest.mark.parametrize(
    "notice",
    [
        "<noscript>You need to enable JavaScript to see the map of the orchard, and to comment on it.</noscript>",
        "<noscript><div><p>Bitte aktivieren Sie Javascript, um die Karte des Gartens zu sehen.</p></div></noscript>",
        "<noscript><p>请启用脚本，以便查看果园的地图和读者的评论。</p></noscript>",
        "<noscript><p>This interactive map cannot be shown with your current settings, sadly.</p></noscript>",
        '<p class="no-js-message">This map needs JavaScript, which is switched off on your computer at present.</p>',
    ],
)
def test_a_notice_for_browsers_without_scripts_is_left_out(middle, notice):
    assert middle(notice) == ""


def test_a_page_that_only_asks_for_scripts_has_no_text():
    assert (
        extract_text("<head><noscript>Please enable JavaScript to use this site.</noscript></head><div id=app></div>")
        == ""
    )


def test_an_article_in_noscript_and_a_sentence_about_scripts_stay(site, article, middle):
    body = "".join(f"<p>{text}</p>" for text in [*article.paragraphs, "The map was drawn in JavaScript."])
    assert extract_text(site(f"<noscript><article>{body}</article></noscript>")).startswith(
        "\n".join(article.paragraphs)
    )
    sentence = "To see the map of the trees, enable JavaScript in the browser on the school's computer."
    assert middle(f"<p>{sentence}</p>") == sentence


@pytest.mark.parametrize(
    "banner",
    [
        f'<div class="cookie-notice">{CONSENT}</div>',
        f'<div id="onetrust-consent-sdk"><div>{CONSENT}</div></div>',
        f'<section id="gdpr"><h2>Your privacy</h2>{CONSENT}<a href="#">I agree</a></section>',
        f'<div role="dialog"><h1>Before you go on</h1>{CONSENT}<button>Accept all</button></div>',
        f'<div class="x9"><div>{CONSENT}</div><div><button>Settings</button><button>Got it</button></div></div>',
        f'<div class="x9">{CONSENT}<input type="button" value="Accept"></div>',
        '<div class="hinweis"><p>Wir verwenden Cookies, um Inhalte und Anzeigen zu personalisieren und Zugriffe auf '
        "unsere Website zu analysieren. Wir geben Daten an Partner weiter.</p><button>Alle akzeptieren</button></div>",
    ],
    ids=range(7),
)
@pytest.mark.parametrize("layout", ["{banner}<main>{text}</main>", "<div>{text}</div>{banner}"])
def test_a_consent_banner_longer_than_the_article_is_left_out(banner, layout):
    html = "<title>Grafts</title>" + layout.format(banner=banner, text=f"<h1>Grafts</h1><p>{NOTE}</p>")
    assert extract_text(html) == f"Grafts\n{NOTE}"


@pytest.mark.parametrize(
    ("title", "content"),
    [
        ("Cookie notice", f'<main><h1>Cookie notice</h1><div class="cookie-notice">{CONSENT}</div></main>'),
        ("Cookie policy", f'<h1>Cookie policy</h1><div id="cookie-policy">{CONSENT}<a href="/">Home</a></div>'),
        ("Sessions", f'<main><h1>Sessions</h1><section id="cookies">{CONSENT}</section></main>'),
        ("Baking", f'<div class="post tag-cookies"><h2>Baking</h2>{CONSENT}<button>Print</button></div>'),
    ],
    ids=range(4),
)
def test_a_page_about_cookies_is_no_banner(title, content):
    text = extract_text(f'<title>{title}</title><body class="cookies-not-set">{content}')
    assert "We use cookies" in text and "change your mind" in text
