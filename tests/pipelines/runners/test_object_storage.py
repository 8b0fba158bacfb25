import io
import logging
from collections import Counter

import pyarrow.parquet as pq
import pytest

from curation.selection import SelectSettings
from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.curate import curate
from pipelines.runners import Execution, local
from pipelines.select import select
from tests.pipelines.crawls import article, checksums, rows_of, write_rows
from tests.pipelines.runners.sample import REASONS, make_config, write_crawl

ONE_WORKER = Execution(workers=1)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crawl")
    files, config = write_crawl(folder), make_config(folder)
    curate(files, folder / "out", config, execution=ONE_WORKER)
    assert {row["reason"] for row in rows_of(folder / "out", "dropped")} >= REASONS
    return files, config, folder / "out"


def test_doing_every_task_twice_doubles_no_row_and_no_count(crawl, tmp_path, monkeypatch):
    files, config, once = crawl
    writes, publish = Counter(), storage.publish
    monkeypatch.setattr(storage, "publish", lambda path: writes.update([path]) or publish(path))
    twice = Execution(workers=1, beam_options=("--direct_runner_bundle_repeat=1",))
    manifest = curate(files, tmp_path, config, execution=twice)

    assert [count for path, count in writes.items() if "/part-" in path] == [2] * len(manifest.shards)
    assert checksums(tmp_path) == checksums(once)
    assert (tmp_path / "manifest.json").read_text() == (once / "manifest.json").read_text()


def test_a_run_on_s3_equals_a_local_one_holds_its_lease_and_shows_no_secret(
    crawl, s3, web, tmp_path, monkeypatch, caplog, capfd
):
    files, _, all_local = crawl
    secrets = {"AWS_SECRET_ACCESS_KEY": "hush-key", "AWS_SESSION_TOKEN": "hush-token"}
    for name, value in (secrets | {"FODDER_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    for file in files:
        storage.write_bytes(f"s3://bucket/crawl/{file.name}", file.read_bytes())
    web.files["/more.jsonl"] = write_rows(tmp_path / "more.jsonl", [{"text": article("more", 6)}, "{"]).read_bytes()
    web.files["/hosts.txt"] = b"bad.example\n"
    signed = web.url.replace("//", "//user:hush-password@") + "/{}?X-Amz-Signature=hush-signature"
    inputs, output = ["s3://bucket/crawl", signed.format("more.jsonl")], "s3://bucket/curated"
    config = make_config(tmp_path, f"safety.block_lists={signed.format('hosts.txt')}")
    curate(inputs, tmp_path / "out", config, execution=ONE_WORKER)

    refusals = []

    def intrude(name, *_):
        if name == "Match documents" and not refusals:
            with pytest.raises(FodderError, match=f"Another run is using {output}") as refusal:
                curate(inputs, output, config, execution=ONE_WORKER)
            refusals.append(refusal)
            s3.faults += [503, 500]

    # As on a cluster, where workers read even the models from the work folder.
    monkeypatch.setattr(local._InProcessRunner, "is_local", False)
    caplog.set_level(logging.INFO)
    manifest = curate(inputs, output, config, execution=ONE_WORKER, watcher=intrude)

    stored = {file.path.removeprefix(f"{output}/"): file for file in storage.list_files(output)}
    published = {path: storage.read_bytes(file.path) for path, file in stored.items()}
    expected = {path: (tmp_path / "out" / path).read_bytes() for path in checksums(tmp_path / "out")}
    assert {shard.path: published[shard.path] for shard in manifest.shards} == expected
    tables = {path: pq.read_table(io.BytesIO(content)) for path, content in expected.items()}
    assert len(rows_of(tmp_path / "out")) == len(rows_of(all_local)) + 1

    assert refusals and not s3.faults
    assert ".fodder.lease" not in stored
    assert any("/asset-" in file.path and file.path.endswith(".ftz") for file in storage.list_files(f"{output}.work"))
    shown = [caplog.text, *capfd.readouterr(), *map(str, published.values())]
    shown += [str(table.to_pylist()) for table in tables.values()]
    assert any("/more.jsonl" in text for text in shown)
    assert not [text for text in shown if "hush" in text]


def test_a_selection_on_s3_with_every_task_done_twice_equals_a_local_one(crawl, s3, tmp_path):
    curated, settings = crawl[2], SelectSettings(top=0.5, where="words > 0")
    for file in storage.list_files(str(curated)):
        storage.write_bytes(file.path.replace(str(curated), "s3://bucket/curated"), storage.read_bytes(file.path))
    twice = Execution(workers=1, beam_options=("--direct_runner_bundle_repeat=1",))
    remote = select("s3://bucket/curated", "s3://bucket/best", settings, execution=twice)
    assert remote.shards == select(curated, tmp_path / "best", settings, execution=ONE_WORKER).shards
    assert remote.counts.kept and remote.counts.dropped
