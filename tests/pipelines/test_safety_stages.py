"""The `safety`, `pii` and `decontamination` stages, through `fodder curate`."""

import gzip
import json
from collections import Counter

from fodder_core.manifest import read_manifest
from tests.pipelines.crawls import article, page, published_text, rows_of, warc_response, write_rows

QUESTION = "Ravi picks 14 plums on Monday and twice as many on Tuesday. How many plums does he have for his tarts?"


def curate(fodder, source, out, *options, skip="quality,heuristics"):
    result = fodder("curate", source, "--output", out, "--config", "fast", "--workers", 1, "--skip", skip, *options)
    assert result.code == 0, result.err
    return result


def wet_record(url, text):
    head = f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2024-05-01T00:00:00Z\r\n"
    body = text.encode()
    return gzip.compress(
        f"{head}Content-Type: text/plain\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body + b"\r\n\r\n"
    )


def test_lists_opt_outs_dirty_words_and_benchmarks_each_drop_their_page(tmp_path, fodder):
    no_ai = page(article(3)).replace("<body>", '<head><META NAME="Robots" CONTENT="index, noai"></head><body>')
    records = [
        warc_response("https://www.bad.example/", page(article(0))),
        warc_response("https://help.bad.example/", page(article(1))),
        warc_response("https://notbad.example/", page(article(2))),
        warc_response("https://meta.example/", no_ai),
        warc_response("https://tdm.example/", page(article(4)), headers="TDM-Reservation: 1\r\n"),
        warc_response("https://adult.example/", page(article(5, 1) + " Watch free porn with a horny milf.")),
        warc_response("https://odds.example/", page(article(7, 1) + " Free spins, free bets and a welcome bonus.")),
        warc_response("https://casino.example/", page(article(8))),
        warc_response("https://allowed.casino.example/", page(article(9))),
        wet_record("https://tdm.example/", article(4)),
        wet_record("https://text.example/", article(10)),
        warc_response("https://quiz.example/", page(f"{article(6)}\n{QUESTION.lower()}")),
    ]
    crawl, out = tmp_path / "crawl.warc.gz", tmp_path / "out"
    crawl.write_bytes(b"".join(records))
    (tmp_path / "hosts").write_text("0.0.0.0 bad.example\n")
    (tmp_path / "allowed").write_text("help.bad.example\nallowed.casino.example\n")
    benchmark = write_rows(tmp_path / "sums.jsonl", [{"question": QUESTION, "answer": "42"}])
    lists = ["--set", f"safety.block_lists={tmp_path}/hosts", "--set", f"safety.allow_lists={tmp_path}/allowed"]
    curate(fodder, crawl, out, "--benchmarks", benchmark, *lists)

    dropped = {row["url"].split("/")[2]: row for row in rows_of(out, "dropped")}
    assert {host: (row["stage"], row["reason"]) for host, row in dropped.items()} == {
        "www.bad.example": ("safety", "blocked_domain"),
        "meta.example": ("safety", "opt_out"),
        "tdm.example": ("safety", "opt_out"),
        "adult.example": ("safety", "dirty_words"),
        "odds.example": ("safety", "gambling_words"),
        "casino.example": ("safety", "gambling_address"),
        "quiz.example": ("decontamination", "benchmark_overlap"),
    }
    unwanted = ("horny", article(3, 1), article(4, 1), str(tmp_path))
    assert not [path for path, text in published_text(out) if any(each in text for each in unwanted)]
    names = [each.name for each in read_manifest(str(out)).lists]
    assert names == ["Fodder's address rules", "hosts", "allowed", "Fodder's word lists"]
    assert dropped["quiz.example"]["detail"] == "sums, line 1: 100% of the question"
    (report,) = json.loads((out / "contamination/summary.json").read_text())["benchmarks"]
    assert (report["contaminated_before"], report["contaminated"]) == (1, 0)
    assert (out / "contamination/clean/sums.jsonl").read_text() == benchmark.read_text()

    switches = ("honor_opt_outs", "address_rules", "dirty_words.enabled", "gambling_words.enabled")
    off = [part for name in switches for part in ("--set", f"safety.{name}=false")]
    curate(fodder, crawl, out, *off)
    assert next((row["stage"], row["reason"]) for row in rows_of(out, "dropped")) == ("safety", "adult")
    curate(fodder, crawl, out, *off, "--set", "safety.max_adult_score=1")
    assert [row["reason"] for row in rows_of(out, "dropped")] == ["duplicate_url"]
    warnings = " ".join(read_manifest(str(out)).warnings)
    assert "No block list" in warnings
    assert "No --benchmarks" in warnings
    assert not (out / "contamination").exists()


def test_what_was_redacted_is_nowhere_in_the_output(tmp_path, fodder):
    token = "gh" + "p_" + "a1B2" * 9
    contact = f"Write to zelda.quux@example.org or use {token} on the day."
    rows = [
        {
            "text": f"{article(0)}\n{contact}\nOur phone: 467 3395, and the gate is open all day.",
            "url": "https://club.example/467-3395?from=zelda.quux%40example.org",
            "by": {"zelda.quux@example.org": [4673395], "ip": "93.184.216.34"},
        },
        {"text": f"{article(1)}\nThe card was 4111 1111 1111 1111.", "url": "https://a.example/?cc=4111111111111111"},
        {"text": "zelda.quux@example.org " * 3, "url": "https://b.example/zelda.quux@example.org"},
        {"text": article(2), "url": "https://bad.example/zelda.quux@example.org/1"},
        '{"text": "zelda.quux@example.org',
        *({"text": f"{article(10 + n)}\n{contact}", "url": f"https://s{n}.example/"} for n in range(12)),
    ]
    (tmp_path / "list").write_text("bad.example/zelda.quux@example.org\n")
    out = tmp_path / "out"
    settings = ["pii.card=drop", "output.jsonl=true", f"safety.block_lists={tmp_path}/list"]
    options = [part for setting in settings for part in ("--set", setting)]
    result = curate(fodder, write_rows(tmp_path / "in.jsonl", rows), out, *options, skip="quality")

    (kept,) = (row for row in rows_of(out) if "club" in row["url"])
    assert "Our phone: <PHONE_NUMBER>," in kept["text"]
    assert kept["url"] == "https://club.example/<PHONE_NUMBER>?from=<EMAIL_ADDRESS>"
    assert {"personal_data", "blocked_url"} <= {row["reason"] for row in rows_of(out, "dropped")}
    published = dict(published_text(out)) | {"terminal": result.out + result.err}
    assert any("Write to <EMAIL_ADDRESS>" in text for text in published.values())
    for place, text in published.items():
        for value in ("zelda", token, "467 3395", "467-3395", "4673395", "1111 1111", "4111111111111111", "93.184.216"):
            assert value not in text, (place, value)


def test_a_dense_site_goes_whole_and_its_list_blocks_it_in_the_next_run(tmp_path, fodder):
    def listing(n):
        return article(n, 2) + "".join(f"\nAsk p{n}.{k}@example.org or (415) 555-01{n}{k} for it." for k in range(3))

    rows = [{"text": listing(n), "url": f"https://people.blogspot.com/{n}"} for n in range(6)]
    rows += [{"text": article(7), "url": "https://people.blogspot.com/about"}]
    rows += [{"text": listing(8), "url": "https://neighbour.blogspot.com/"}]
    source, first, second = write_rows(tmp_path / "in.jsonl", rows), tmp_path / "first", tmp_path / "second"
    curate(fodder, source, first)
    curate(fodder, source, second, "--set", f"safety.block_lists={first}/dense_sites.txt")

    for out, reason in ((first, "dense_site"), (second, "blocked_domain")):
        assert Counter(row["reason"] for row in rows_of(out, "dropped")) == {reason: 7}
        assert [row["url"] for row in rows_of(out)] == ["https://neighbour.blogspot.com/"]
