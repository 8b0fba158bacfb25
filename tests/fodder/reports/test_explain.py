import io
import json
import re
import shutil
from contextlib import redirect_stdout
from dataclasses import replace

import pyarrow as pa
import pytest

from fodder.cli.stories import print_story
from fodder.reports.dropped_texts import DroppedText
from fodder.reports.stories import explain
from fodder.reports.urls import UrlMatcher
from pipelines.config import CurateConfig
from tests.pipelines.crawls import article, published_text, rows_of


def test_every_record_has_a_story_that_ends_where_it_did(curated):
    for row in rows_of(curated.later, "signals"):
        [story], warnings = explain(str(curated.later), row["id"][:8].upper())
        *before, last = story.steps
        assert (story.record.id, warnings) == (row["id"], [])
        assert (last.name, last.outcome) == ((row["stage"], "dropped") if row["stage"] else ("pii", "passed"))
        assert all(limit.allows(value) for step in before if step.name != "routing" for limit, value in step.checks)


def test_values_stand_beside_their_limits_and_removed_lines_are_quoted(curated, fodder):
    short = fodder("explain", curated.later, "https://short.example/").out
    assert re.search(r"words +11 +at least 50, at most 500000 +BROKEN", short)
    assert "quality" not in short
    assert short.endswith("from dropped/:\n    | This is the whole of a short page about the river.\n")
    kept = fodder("explain", curated.later, "https://shop.example/3").out
    assert "It was kept in the general domain." in kept
    assert "line 5 (frequent_line, seen 8 times): Mail <EMAIL_ADDRESS> about" in kept


@pytest.mark.parametrize(
    ("typed", "host", "count", "is_exact"),
    [
        (" HTTPS://news.example/%73tory?utm_source=x&b=2&a=1#end\n", "news", 2, True),
        ("www.news.example/story/?a=1&b=2", "news", 2, False),
        ("https://www.xn--bcher-kva.example/Stra%C3%9Fe/", "bücher", 1, True),
        ("bücher.example/Straße", "bücher", 1, False),
        ("https://club.example/join?from=zelda.quux%40example.org", "club", 1, False),
        ("https://club.example/join?from=<EMAIL_ADDRESS>", "club", 1, True),
        ("https://club.example/467-3395/map", "club", 1, False),
        ("https://shop.example/1", "shop", 1, True),
    ],
)
def test_any_spelling_finds_all_records_of_a_url(curated, typed, host, count, is_exact):
    stories, warnings = explain(str(curated.later), typed)
    assert [host in story.record.url.lower() for story in stories] == [True] * count
    assert (not warnings) == is_exact


@pytest.mark.parametrize(
    "typed",
    [
        "https://shop.example/99",
        "https://club.example//map",
        "https://club.example/join?from=news",
        "0" * 32,
        "",
        "(",
        "http://[",
        "\udcff",
    ],
)
def test_what_is_not_there_is_said_so(curated, fodder, typed):
    run = fodder("explain", curated.later, typed)
    assert (run.code, run.out, "No record in" in run.err) == (1, "", True)


@pytest.mark.parametrize(
    ("whole", "redacted"),
    [
        ("http://81.2.69.160/status", "http://<IP_ADDRESS>/status"),
        ("https://zelda@club.example/", "https://<EMAIL_ADDRESS>/"),
        ("https://a.example/u/zelda@club.example/posts?b=1&a=2", "https://a.example/u/<EMAIL_ADDRESS>/posts?b=1&a=2"),
        ("https://a.example/call?to=467+3395&x=(y)", "https://a.example/call?to=<PHONE_NUMBER>&x=(y)"),
        ("https://a.example/team/Zelda%20Quux", "https://a.example/team/<PERSON>"),
    ],
)
def test_a_url_and_its_redacted_form_find_each_other_and_nothing_else(whole, redacted):
    others = ["https://b.example/", "https://b.example/status", "https://a.example/call?to=sales&x=(y)"]
    for typed, stored in ((whole, redacted), (redacted, whole)):
        found = UrlMatcher(typed, CurateConfig()).select(pa.array([stored, None, *others]))
        assert found.to_pylist() == [True, False, False, False, False]
    assert all(UrlMatcher(other, CurateConfig()).grade(redacted) is None for other in others)


def test_the_chain_of_winners_is_followed_to_its_end(curated, fodder):
    _, older = fodder("explain", curated.later, "https://news.example/story?a=1&b=2").out.split("Record 2 of 2")
    chain = r"It lost to https://NEWS.*as exact_duplicate.*That one lost to https://mirror.example/story.*kept in"
    assert re.search(chain, older, re.DOTALL)


def test_a_winner_is_sought_in_the_earlier_folder_while_that_can_be_read(curated, fodder, tmp_path):
    later = shutil.copytree(curated.later, tmp_path / "later")
    manifest = json.loads((later / "manifest.json").read_text())
    (later / "manifest.json").write_text(json.dumps(manifest | {"against": ["earlier"]}))
    run = fodder("explain", later, "https://copy.example/")
    assert (run.code, "can't be searched" in run.err) == (0, True)
    assert rows_of(curated.earlier)[0]["id"] in run.out
    shutil.copytree(curated.earlier, tmp_path / "earlier")
    assert "It lost to https://old.example/" in fodder("explain", later, "https://copy.example/").out
    next((later / "signals").iterdir()).write_bytes(b"cut short")
    assert "is damaged" in fodder("explain", later, "https://copy.example/").err


def test_crawled_text_never_reaches_the_terminal_as_control_codes(curated, fodder, hostile):
    out = fodder("explain", curated.later, f"https://filtered.example/{hostile}").out
    assert r"\x1b[2J\x1b]0;ran\x07 \u202e [red]" in out
    assert not re.search("[\x1b\x07\u202e]|^  pii", out, re.MULTILINE)


@pytest.fixture
def without_texts(curated, tmp_path):
    """As far as `explain` can tell, this run didn't keep the text of dropped pages, and didn't redact."""
    folder = shutil.copytree(curated.later, tmp_path / "later")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["config"]["output"]["dropped_text"] = False
    manifest["config"]["pii"]["email"], manifest["config"]["skip"] = "count", ["pii"]
    (folder / "manifest.json").write_text(json.dumps(manifest | {"against": []}))
    return folder


def test_the_output_and_the_work_give_the_same_redacted_text_of_every_dropped_page(curated, without_texts):
    shutil.copytree(curated.work, f"{without_texts}.work")
    stored = {row["id"]: row["text"] for row in rows_of(curated.later, "dropped")}
    assert f"{article(15)}\nAsk <EMAIL_ADDRESS>\n" in "".join(filter(None, stored.values()))
    assert [row["reason"] for row in rows_of(curated.later, "dropped") if not row["text"]] == ["invalid_json"]
    for folder in (curated.later, without_texts):
        assert {id: explain(str(folder), id)[0][0].dropped_text.text for id in stored} == stored
    assert explain(str(without_texts), rows_of(curated.later)[0]["id"])[0][0].dropped_text is None
    assert [path for path, text in published_text(curated.later) if "zelda" in text] == []


def test_without_the_text_the_story_is_told_and_says_how_to_get_it(curated, without_texts, fodder, tmp_path):
    def end_of_story(*options):
        run = fodder("explain", without_texts, "https://short.example/", *options)
        assert (run.code, "BROKEN" in run.out) == (0, True)
        return run.out.splitlines()[-1]

    assert re.search("--work.*--set output.dropped_text=true", end_of_story())
    assert "holds no run's work" in end_of_story("--work", tmp_path / "typo")
    work = shutil.copytree(curated.work, tmp_path / "work")
    assert end_of_story("--work", work) == "    | This is the whole of a short page about the river."
    for block in work.glob("read-*/*.arrow"):
        block.write_bytes(b"cut short")
    assert re.search("gave no text.*output.dropped_text=true", end_of_story("--work", work))


def test_no_dropped_text_can_move_the_cursor_or_pass_for_a_step(curated, capfd, hostile):
    [story], _ = explain(str(curated.later), "https://short.example/")
    print_story(replace(story, dropped_text=DroppedText(f"{hostile}\r\x9b2J\n  pii passed\u2028  pii passed", "Text:")))
    first, *rest = capfd.readouterr().out.partition("Text:\n")[2].splitlines()
    assert first.endswith(r"\x1b[2J\x1b]0;ran\x07 \u202e [red]\r\x9b2J")
    assert rest == ["    |   pii passed"] * 2


def test_a_terminal_that_lacks_a_letter_gets_it_spelled_out(curated, fodder):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as terminal:
        assert fodder("explain", curated.later, "bücher.example/Straße").code == 0
    assert rb"https://www.b\xfccher.example/Stra\xdfe/" in terminal.buffer.getvalue()
