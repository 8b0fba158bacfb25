import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.dedup import UrlDedupSettings
from curation.dedup.urls import normalize_url

SETTINGS = UrlDedupSettings()


@pytest.mark.parametrize(
    ("url", "plain"),
    [
        ("HTTPS://Example.ORG/Page", "https://example.org/Page"),
        ("https://example.org:443/a#part", "https://example.org/a"),
        ("http://example.org:80", "http://example.org/"),
        ("https://example.org/a?utm_source=x&id=3&FBCLID=y", "https://example.org/a?id=3"),
        ("https://example.org/a?utm_campaign=x", "https://example.org/a"),
        ("https://example.org/a?b=2&a=1", "https://example.org/a?a=1&b=2"),
        (" https://example.org/café ", "https://example.org/caf%C3%A9"),
    ],
)
def test_spellings_of_one_address_are_equal(url, plain):
    assert normalize_url(url, SETTINGS) == plain


def test_different_pages_stay_different():
    paths = ["/a", "/A", "/a?id=1", "/a?id=2", "/a?id", ":8443/a", ":80/a", "/a%2Fb", "/a/b", "/a?q=%E9", "/a?q=%E8"]
    assert len({normalize_url(f"https://example.org{path}", SETTINGS) for path in paths}) == len(paths)


def test_the_tracking_parameters_can_be_set():
    url = "https://example.org/?ref=x&utm_source=y"
    assert normalize_url(url, UrlDedupSettings(tracking_parameters=("ref",))) == "https://example.org/?utm_source=y"
    assert normalize_url(url, UrlDedupSettings(tracking_parameters=())) == url


@given(st.text(), st.sampled_from(["", "http://", "http://[", "https://a:"]))
def test_any_text_is_taken(text, prefix):
    assert normalize_url(prefix + text, SETTINGS) == normalize_url(f" {prefix}{text}\n", SETTINGS)


@given(st.text("aZ0.-_", min_size=1, max_size=5), st.text("aZ0./~_-%é", max_size=8))
def test_an_address_that_is_not_parsed_equals_one_that_is(host, path):
    url = f"https://{host}.org/{path}"
    assert normalize_url(url, UrlDedupSettings()) == normalize_url(f"{url}#top", UrlDedupSettings())
