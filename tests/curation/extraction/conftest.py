import pytest

from curation import extract_text

PARAGRAPHS = [
    "The orchard behind the school was planted after the war, when the village pressed its own cider each autumn.",
    "Half of the trees have since fallen to canker or to gales, and nobody living can name all of those that remain.",
    "Last winter a retired teacher sent leaves from each one to a laboratory, which matched them to a national list.",
    "Three proved to be a cooking apple that was thought to have died out, and cuttings have gone to two nurseries.",
    "The children will graft the rest themselves in March, using rootstocks that were paid for by a sale of cakes.",
    "If the grafts take, the first fruit should be ready in five years, just as the youngest leave for college.",
]
SENTENCE = "The river rises in the hills, runs south through three towns, and reaches the sea after forty miles. "
TOP = (
    '<header><a href="/">Acme</a><nav><a href="/a">Home</a><a href="/b">About us</a></nav></header>'
    '<div class="cookie-banner">We use cookies to improve your experience. <button>Accept</button></div>'
)
BOTTOM = (
    '<aside class="sidebar"><h3>Popular</h3><ul><li><a href="/x">Ten things</a><li><a href="/y">More things</a></ul>'
    "</aside><footer>Copyright 2024 Acme. All rights reserved.</footer>"
)


@pytest.fixture
def prose():
    """Return a paragraph of so many sentences, which starts with a word that tells it from others."""
    return lambda first, sentences=3: f"{first}. {SENTENCE * sentences}".strip()


@pytest.fixture
def article():
    """Return a news page with some markup after the third of its six paragraphs, which are its `paragraphs`."""

    def write(middle, head=""):
        first, last = ("".join(f"<p>{text}</p>" for text in half) for half in (PARAGRAPHS[:3], PARAGRAPHS[3:]))
        content = f"<main><article><h1>The orchard</h1>{first}{middle}{last}</article></main>"
        return f"<!doctype html><html><head><title>The orchard</title>{head}</head><body>{TOP}{content}{BOTTOM}"

    write.paragraphs = PARAGRAPHS
    return write


@pytest.fixture
def middle(article):
    """Return what becomes of some markup in the middle of an article, whose own text must come out whole."""

    def read(markup, css=""):
        text = extract_text(article(markup, f"<style>{css}</style>" if css else ""))
        before, after = "\n".join(["The orchard", *PARAGRAPHS[:3]]), "\n".join(PARAGRAPHS[3:])
        assert text.startswith(before) and text.endswith(after)
        return text[len(before) : -len(after)].strip("\n")

    return read


@pytest.fixture
def site():
    """Put a site's menus, banner, sidebar and footer around some content."""
    return lambda content: f"<!doctype html><html><head><title>Acme</title></head><body>{TOP}{content}{BOTTOM}"
