"""The `menus` stage, in `fodder curate` and in `ExtractText`."""

import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to

from pipelines.config import load_config
from pipelines.transforms import ExtractText, Page
from tests.pipelines.crawls import article, published_text, rows_of, run

# Too few of these are known phrases for text that isn't from a WET file to lose them.
HEADER = "Etusivu\nUutiset\nUrheilu\nTalous\nViihde\nKulttuuri\nAutot\nKoti\nzelda.quux@example.org"


def conversion(host, text):
    head = f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: https://{host}/\r\n"
    return f"{head}Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n".encode()


def test_menus_go_before_language_and_dedup_and_are_accounted_for(tmp_path, fodder):
    body, crawl, out = article(0, 1), tmp_path / "a.warc.wet", tmp_path / "out"
    pages = {"a.example": f"{HEADER}\n{body}", "b.example": f"Home\nShop\nLog in\n{body}", "menus.example": HEADER}
    pages["adult.example"] = f"Home\nHorny videos\nLog in\n{article(1, 1)} Watch free porn with a horny milf."
    crawl.write_bytes(b"".join(conversion(*page) for page in pages.items()))
    run([crawl], out, skip=("quality", "heuristics"))

    assert [(row["text"], row["language"]) for row in rows_of(out)] == [(body, "en")]
    dropped = {row["stage"]: row["reason"] for row in rows_of(out, "dropped")}
    assert dropped == {"menus": "only_menus", "minhash": "exact_duplicate", "safety": "dirty_words"}
    story = fodder("explain", out, "https://menus.example/").out
    assert "line 1 (menu): Etusivu" in story
    assert "line 9 (menu): <EMAIL_ADDRESS>" in story
    assert not [path for path, text in published_text(out) if "zelda" in text or "Horny" in text]


def test_extract_text_removes_the_menus_of_a_wet_record_unless_they_are_skipped():
    body = article(0, 1)
    text = f"{HEADER}\n{body}"
    with beam.Pipeline("FnApiRunner") as pipeline:
        pages = pipeline | beam.Create([Page(text=text, is_conversion=True), Page(text=text)])
        for skip, expected in (("", [body, text]), ("menus", [text, text])):
            found = pages | f"Extract {skip}" >> ExtractText(load_config("fast", skip=[skip]))
            assert_that(found | f"Text {skip}" >> beam.Map(lambda page: page.text), equal_to(expected), f"Is {skip}")
