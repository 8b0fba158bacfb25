import errno
import gzip
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from classifiers import Encoders, FastTier
from curation.language import LanguageIdentifier
from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tests.pipelines.crawls import DEDUP_ONLY, article, checksums, rows_of, run, write_rows


def count_calls(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda self, text, *more: calls.append(text) or original(self, text, *more))
    return calls


def write_part(folder, part, count=30):
    return write_rows(folder / f"{part}.jsonl", [{"text": article(f"{part}-{n % (count - 5)}")} for n in range(count)])


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crawl")
    files = [write_part(folder, part, 300) for part in range(4)]
    run(files, folder / "unbroken")
    return files, checksums(folder / "unbroken")


def test_new_or_changed_inputs_alone_are_read_again(tmp_path, monkeypatch):
    files = [write_part(tmp_path, 1)]
    run(files, tmp_path / "out")
    identified = count_calls(monkeypatch, LanguageIdentifier, "identify")
    files.append(write_part(tmp_path, 0))
    run(files, tmp_path / "out")
    assert len(identified) == 30

    # The same size and modification time, and other text.
    before = files[1].stat()
    files[1].write_text(files[1].read_text().replace("river", "creek"))
    os.utime(files[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    run(files, tmp_path / "out")
    assert len(identified) == 60
    run(files, tmp_path / "scratch")
    assert checksums(tmp_path / "out") == checksums(tmp_path / "scratch")


def test_a_new_threshold_takes_effect_and_scores_nothing_twice(tmp_path, monkeypatch):
    files = [write_part(tmp_path, 0, 11)]
    fast, encoded = count_calls(monkeypatch, FastTier, "score"), count_calls(monkeypatch, Encoders, "score")

    always = ("quality.encoder_reads=all", "quality.max_junk_score=1")

    def rerun(threshold, *more):
        lowest = [f"quality.min_score.{domain}={threshold}" for domain in ("general", "code", "reasoning")]
        curate(
            files, tmp_path / "out", load_config("llama3", [*lowest, *always, *more]), execution=Execution(workers=1)
        )
        return sorted(row["quality_score"] for row in rows_of(tmp_path / "out"))

    scores = rerun(0, "skip=heuristics")
    assert rerun((scores[2] + scores[3]) / 2, "skip=heuristics", "quality.min_code_score=0.6") == scores[3:]
    assert len(fast) == sum(map(len, encoded)) == len(scores) == 6


def test_a_run_resumes_after_a_full_disk_at_any_step(tmp_path, monkeypatch, crawl):
    files, expected = crawl
    publish = storage.publish
    for place in (
        "-000001.arrow",
        "/spills/",
        "/exact_dedup-",
        "graph-0.npz",
        "/line_dedup-",
        "/report-",
        "/signals/",
        "/summary.json",
    ):

        @contextmanager
        def full(path, place=place):
            with publish(path) as file:
                if place in path:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                yield file

        with monkeypatch.context() as patch, pytest.raises(FodderError, match="No space left on device"):
            patch.setattr(storage, "publish", full)
            patch.setattr(storage.files, "publish", full)  # As `write_bytes` finds it.
            run(files, tmp_path)
        assert not (tmp_path / "manifest.json").exists()
        assert not Path(f"{tmp_path}.work/spills").exists()
    run(files, tmp_path)
    assert checksums(tmp_path) == expected


def test_a_run_resumes_inside_a_file_that_cannot_be_split(tmp_path, monkeypatch):
    texts = [article(number) for number in range(500)]
    file = tmp_path / "crawl.jsonl.gz"
    file.write_bytes(gzip.compress("\n".join(json.dumps({"text": text}) for text in texts).encode()))
    identified, identify = [], LanguageIdentifier.identify

    def fail_once(self, text, *more):
        identified.append(text)
        if len(identified) == 450:
            raise FodderError("The model broke.")
        return identify(self, text, *more)

    monkeypatch.setattr(LanguageIdentifier, "identify", fail_once)
    with pytest.raises(FodderError, match="The model broke"):
        run([file], tmp_path / "out")
    manifest = run([file], tmp_path / "out")
    assert 50 < len(identified) - 450 < 250  # A block has about 160.
    assert manifest.counts.records == 500
    assert [row["text"] for row in rows_of(tmp_path / "out")] == texts


@pytest.mark.parametrize("victim", ["driver", "worker", "parent of the workers", "interrupt"])
def test_a_run_that_is_cut_short_leaves_no_process_and_resumes(tmp_path, crawl, victim):
    files, expected = crawl
    options = ["--output", tmp_path, "--config", "fast", "--skip", ",".join(DEDUP_ONLY), "--workers", "2"]
    driver = subprocess.Popen(
        [sys.executable, "-m", "fodder", "curate", *files, *options], stderr=subprocess.PIPE, text=True
    )
    while not any(Path(f"{tmp_path}.work").glob("read-*/*.arrow")):
        assert driver.poll() is None, driver.stderr.read()
        time.sleep(0.02)
    process = psutil.Process(driver.pid)
    workers = process.children(recursive=True)
    assert len(workers) >= 3
    while not (listening := [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]):
        time.sleep(0.01)  # Between two jobs.
    {"worker": workers[-1], "parent of the workers": workers[0]}.get(victim, process).send_signal(
        signal.SIGINT if victim == "interrupt" else signal.SIGKILL
    )

    messages = driver.communicate(timeout=120)[1]
    assert driver.returncode != 0
    assert "Traceback" not in messages
    assert ("A worker process died: it was killed" in messages) == ("worker" in victim)
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=10)[1])
    run(files, tmp_path)
    assert checksums(tmp_path) == expected
