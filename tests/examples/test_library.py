"""The examples of docs/library.md, on the demo crawl."""

import json
import runpy
import socket
from collections import Counter
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

from fodder.demo_crawl import write_demo_crawl
from fodder_core.manifest import read_manifest
from pipelines.config import load_config
from pipelines.transforms import ApplyHeuristics, ExtractText, Page, Redact
from tests.fodder.reports.pages import parse, text_of
from tests.pipelines.crawls import article, page, rows_of, run, write_rows

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    write_demo_crawl(str(folder := tmp_path_factory.mktemp("crawl")))
    return folder


@pytest.fixture(scope="module")
def curated(crawl, tmp_path_factory):
    """With the stages that look at one document at a time."""
    folder = tmp_path_factory.mktemp("curated")
    run([crawl], folder, "safety.dirty_words.enabled=false", skip=("url_dedup", "minhash", "line_dedup"))
    return folder


def test_a_filter_of_ones_own_shows_its_reason_in_the_report(tmp_path, fodder, monkeypatch):
    monkeypatch.chdir(ROOT)
    rows = [
        {"text": f"{article(0)}\nSubscribe to keep reading.", "url": "https://teaser.example/"},
        {"text": article(1)},
    ]
    options = ("--config", "examples/own_filter.yaml", "--skip", "quality", "--workers", 1)
    result = fodder("curate", write_rows(tmp_path / "in.jsonl", rows), "--output", tmp_path / "out", *options)
    assert (result.code, len(rows_of(tmp_path / "out"))) == (0, 1)
    assert f"Report: {tmp_path}/out/report.html" in result.out
    report = parse(tmp_path / "out")
    assert "paywall_teaser 1" in text_of(report.css_first("#funnel"))
    assert "https://teaser.example/ Subscribe to keep reading" in text_of(report.css_first("#filters-1"))


def test_the_docs_quote_the_filter_as_it_is():
    code = (ROOT / "examples/own_filter.py").read_text().partition("\n\n")[2]
    assert f"```python\n{code}```" in (ROOT / "docs/library.md").read_text()


def test_the_transforms_give_what_curate_does(crawl, curated, tmp_path):
    tagged = write_rows(tmp_path / "tagged.jsonl", [{"text": article(0), "url": "https://a.example/tag/rivers"}])
    runpy.run_path(ROOT / "examples/own_pipeline.py")["main"]([crawl, tagged], tmp_path)
    kept, dropped = (
        [json.loads(line) for path in tmp_path.glob(f"{name}-*") for line in path.read_text().splitlines()]
        for name in ("kept", "dropped")
    )
    assert len(kept) > 50
    assert Counter((row["url"], row["language"], row["text"]) for row in kept) == Counter(
        (row["url"], row["language"], row["text"]) for row in rows_of(curated)
    )
    reasons = ["tag_page", *(row["reason"] for row in rows_of(curated, "dropped"))]
    assert Counter(row["reason"] for row in dropped) == Counter(reasons)


def test_pages_of_ones_own_are_redacted_whether_kept_or_dropped():
    pages = [
        Page(url="https://a.example/?to=jo@example.org", text="Mail jo@example.org.", metadata='["jo@example.org"]'),
        Page(html=page(f"{article(0)} Mail jo@example.org."), headers={"x-robots-tag": "noai"}),
        Page(text="The card was 4111 1111 1111 1111."),
    ]
    with beam.Pipeline(FnApiRunner()) as pipeline:
        done = pipeline | beam.Create(pages) | ExtractText() | Redact(load_config("fast", ["pii.card=drop"]))
        expected = [
            ("https://a.example/?to=<EMAIL_ADDRESS>", "Mail <EMAIL_ADDRESS>.", '["<EMAIL_ADDRESS>"]', None),
            *((None, "", None, reason) for reason in ("opt_out", "personal_data")),
        ]
        assert_that(
            done | beam.Map(lambda p: (p.url, p.text, p.metadata, p.drop and p.drop.reason)), equal_to(expected)
        )


def test_a_missing_step_is_named():
    with pytest.raises(Exception, match="Put IdentifyLanguage before"), beam.Pipeline(FnApiRunner()) as pipeline:
        pipeline | beam.Create([Page(text="Words.")]) | ApplyHeuristics()


def test_the_corpus_opens_in_pyarrow_duckdb_and_datasets(curated, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", None)
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path))
    example = runpy.run_path(ROOT / "examples/open_corpus.py")
    kept = [row for row in rows_of(curated, "signals") if not row["stage"]]
    code = [row["url"] for row in kept if row["domain"] == "code"]
    assert code and example["with_pyarrow"](curated) == code
    assert example["with_duckdb"](curated) == Counter(row["domain"] for row in kept)
    texts = {row["id"]: row["text"] for row in example["with_datasets"](curated)}
    assert texts == {row["id"]: row["text"] for row in rows_of(curated)}
    assert len(texts) == read_manifest(str(curated)).counts.kept


def test_the_stage_that_the_docs_quote_edits_drops_and_adds_its_column(tmp_path, fodder, monkeypatch):
    monkeypatch.chdir(ROOT)
    docs, code = (ROOT / "docs/library.md").read_text(), (ROOT / "examples/own_stage.py").read_text()
    assert code.partition("\n\n")[2] in docs and (ROOT / "examples/own_stage.yaml").read_text() in docs
    rows = [{"text": article(n) + "\nSponsored: buy a ladder." * n} for n in (2, 3)]
    options = ("--config", "examples/own_stage.yaml", "--skip", "quality,heuristics", "--workers", 1)
    assert fodder("curate", write_rows(tmp_path / "in.jsonl", rows), "--output", tmp_path / "out", *options).code == 0
    assert [(row["text"], row["sponsored_lines"]) for row in rows_of(tmp_path / "out")] == [(article(2), 2)]
    assert [(row["stage"], row["reason"]) for row in rows_of(tmp_path / "out", "dropped")] == [
        ("sponsors", "mostly_sponsored")
    ]
