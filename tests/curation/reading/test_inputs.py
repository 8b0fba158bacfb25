import glob
import gzip
import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from curation.reading import InputFile, InputSettings, Split, find_inputs, plan_splits, read_split
from curation.reading.listings import listed_paths
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import Manifest, Shard, write_manifest


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.txt", "a[1].html", "deep/c.txt", "logo.png", ".git/config"):
        storage.write_bytes(f"crawl/{name}", b"words")


def names(*addresses):
    return [file.name for file in find_inputs(list(addresses))]


def test_files_come_sorted_and_once_however_they_are_named(crawl):
    found = names("crawl/deep", "crawl/**/*.txt", "./crawl/b.txt", "crawl/a[1].html")
    assert found == ["a[1].html", "b.txt", "deep/c.txt"]


def test_a_stray_file_is_dropped_in_a_folder_and_refused_by_name(crawl):
    settings = InputSettings()
    splits = [split for file in find_inputs(["crawl/"]) for split in plan_splits(file, settings)]
    found = [r.drop.reason if r.drop else r.html or r.text for split in splits for r in read_split(split, settings)]
    assert found == [b"words", "words", "words", "unknown_format"]
    with pytest.raises(FodderError, match=r"logo\.png is in no format"):
        names("crawl/logo.png")


@pytest.mark.parametrize(
    ("address", "message"),
    [("absent", "absent does not exist"), ("crawl/*.warc", "matches no file"), ("empty", "holds no files")],
)
def test_a_missing_input_is_named(crawl, tmp_path, address, message):
    (tmp_path / "empty").mkdir()
    with pytest.raises(FodderError, match=message):
        names("crawl", address)


def test_a_downloaded_listing_leads_to_local_copies_or_else_to_common_crawl(crawl):
    storage.write_bytes("crawl/warc.paths.gz", gzip.compress(b"crawl-data/CC/0.warc.gz\r\n\r\n"))
    assert listed_paths(os.path.abspath("crawl/warc.paths.gz"))[1] == [
        "https://data.commoncrawl.org/crawl-data/CC/0.warc.gz"
    ]
    storage.write_bytes("crawl/crawl-data/CC/0.warc.gz", b"")
    assert names("crawl/warc.paths.gz") == ["crawl-data/CC/0.warc.gz"]


@pytest.mark.parametrize("name", ["a.warc.gz", "a.arc", "a.jsonl"])
def test_an_empty_file_has_no_records(read, name):
    assert read(name, b"") == read(name, gzip.compress(b"")) == []


def test_text_files_are_utf8_and_bounded(read):
    assert read("a.txt.gz", gzip.compress(b"\xef\xbb\xbfcaf\xc3\xa9\r\nbar"))[0].text == "café\nbar"
    assert read("a.txt", b"caf\xe9")[0].drop.reason == "invalid_utf8"
    assert read("a.txt.gz", gzip.compress(b"a" * 5000), max_record_bytes=4999)[0].drop.reason == "too_large"


def write(*paths, content=b"words"):
    for path in paths:
        storage.write_bytes(str(path), content)


def test_names_are_relative_to_the_named_input_and_paths_are_absolute(crawl, tmp_path):
    assert names("crawl/deep/c.txt") == names(f"{tmp_path}/crawl/deep/") == names("crawl/deep/*") == ["c.txt"]
    assert names("cr*/*/c.txt") == ["crawl/deep/c.txt"]
    assert [file.path for file in find_inputs(["crawl/deep/../b.txt"])] == [f"{tmp_path}/crawl/b.txt"]
    write("data[1]/a.txt")
    assert names("data[1]/*.txt") == ["a.txt"]
    write("crawl/all.paths", content=f"b.txt\n{tmp_path}/crawl/deep/c.txt\n{tmp_path}/data[1]/a.txt".encode())
    assert names("crawl/all.paths") == ["a.txt", "b.txt", "deep/c.txt"]


def test_namesakes_keep_their_names_wherever_they_lie_and_in_any_order(tmp_path):
    contents = [b"short", b"x" * 70_000 + b"a", b"x" * 70_000 + b"b", b"y" * 70_001, b"short"]
    seen = []
    for seed in range(4):
        shutil.rmtree(tmp_path)
        folders = [str(tmp_path / name) for name in random.Random(seed).sample("abcde", 5)]
        for folder, content in zip(folders, contents, strict=True):
            write(f"{folder}/a.txt", content=content)
        write(f"{folders[0]}/a.txt (2)", content=b"has that name already")
        seen.append({file.name: Path(file.path).read_bytes() for file in find_inputs(sorted(folders))})
    assert all(each == seen[0] for each in seen)
    assert list(seen[0]) == ["a.txt", *(f"a.txt ({number})" for number in range(2, 7))]
    assert seen[0]["a.txt (2)"] == b"has that name already"


def test_namesakes_that_differ_early_are_not_read_to_their_ends(tmp_path, monkeypatch):
    monkeypatch.delattr(storage, "sha256")
    for folder in "ab":
        write(tmp_path / folder / "a.txt", content=folder.encode() * 100_000)
    assert names(f"{tmp_path}/a", f"{tmp_path}/b") == ["a.txt", "a.txt (2)"]


def test_a_name_that_is_not_utf8_is_read_and_can_be_sent_to_a_worker(tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.txt"))
    [file] = find_inputs([str(tmp_path)])
    [split] = plan_splits(file, InputSettings())
    assert file.name == split.name == "caf\\xe9.txt"
    for value, adapter in ((file, TypeAdapter(InputFile)), (split, TypeAdapter(Split))):
        assert adapter.validate_json(adapter.dump_json(value)) == value
    assert [record.text for record in read_split(split, InputSettings())] == ["words"]


@pytest.mark.parametrize("address", ["crawl", "crawl/*", "crawl/**/*.txt", "crawl/*/c.txt", "crawl/lost"])
@pytest.mark.parametrize("target", ["unmounted", "lost"])
def test_a_dangling_link_is_named(crawl, address, target):
    os.symlink(target, "crawl/lost")
    with pytest.raises(FodderError, match=f"crawl/lost is a link to {target}"):
        names(address)
    assert len(storage.list_files("crawl")) == 5


def test_links_that_are_hidden_or_lead_back_up_or_miss_the_glob_do_no_harm(crawl):
    os.symlink("nobody", "crawl/deep/.#c.txt")
    os.symlink(".", "crawl/deep/up")
    os.symlink("nothing", "crawl/lost.png")
    assert names("crawl/deep/**/*.txt", "crawl/*.txt") == ["b.txt", "c.txt"]


@pytest.fixture
def outputs(crawl):
    write("crawl/out/.fodder", "crawl/out/corpus/part.txt", "crawl/out/corpus/stale.txt", "crawl/out/report.html")
    shard = Shard(path="corpus/part.txt", kind="corpus", rows=1, bytes=5, sha256="")
    write_manifest("crawl/out", Manifest(shards=[shard]))
    write("crawl/out.work/.fodder", "crawl/out.work/block.txt")
    write(*(f"crawl/deep/{name}" for name in ("run.json", "trained-recipe.json", "metrics.jsonl", "model/a.txt")))
    write(*(f"crawl/sweep/{name}" for name in ("runs/a-0123456789/job.json", "jobs.txt", "report.html")))
    write("crawl/own/run.json", "crawl/own/runs/1/job.json", "crawl/own/model/d.txt")


def test_earlier_outputs_in_a_folder_are_not_input(outputs, capsys):
    texts = ["b.txt", "deep/c.txt", "own/model/d.txt"]
    others = ["a[1].html", "logo.png", "own/run.json", "own/runs/1/job.json"]
    assert names("crawl") == names("crawl/*") == sorted(texts + others)
    assert names("crawl/**/*.txt") == texts
    assert "crawl/out is not read as input" in capsys.readouterr().err
    with pytest.raises(FodderError, match=r"only what Fodder wrote, such as .*crawl/out"):
        names("crawl/**/part.*")


def test_an_output_that_is_named_is_read(outputs):
    assert names("crawl/out/corpus") == ["part.txt", "stale.txt"]
    assert names("crawl/*/corpus/p*") == ["out/corpus/part.txt"]
    assert names("crawl/out") == ["corpus/part.txt"]
    with pytest.raises(FodderError, match="no finished output"):
        names("crawl/out.work")


@given(st.lists(st.sampled_from(["a", "*", "**", "?", "[ab]", "*.txt", ".*", "b"]), min_size=1, max_size=4))
def test_a_glob_matches_what_pythons_own_does(tmp_path_factory, parts):
    root = tmp_path_factory.getbasetemp() / "tree"
    write(*(root / path for path in ("x.txt", "a/x.txt", "a/.y.txt", "a/b/x.txt", "b/a/b/z.txt", ".h/a/x.txt")))
    pattern = "/".join([str(root), *parts])
    matched = [
        path for match in glob.glob(pattern, recursive=True) for path in glob.glob(f"{match}/**", recursive=True)
    ]
    expected = {os.path.normpath(path) for path in matched + glob.glob(pattern, recursive=True) if os.path.isfile(path)}
    try:
        assert {file.path for file in find_inputs([pattern])} == expected
    except FodderError:
        assert not expected
