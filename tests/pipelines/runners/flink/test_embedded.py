import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import apache_beam as beam
import psutil
import pytest

from fodder_core.errors import FodderError
from pipelines.runners import Execution, open_runner
from tests.pipelines.crawls import checksums
from tests.pipelines.runners.flink.conftest import listening_in_mid_job, token_files, wait_for

EMBEDDED = Execution(runner="flink", workers=2)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_corpus_and_tokens_are_the_local_ones_and_nothing_is_printed_or_left(local, tmp_path, scratch, capfd):
    jobs, started = [], set()

    def watch(name, *_):
        jobs.append(name)
        started.update(psutil.Process().children(recursive=True))

    local.curate(tmp_path / "curated", max_edges=3, execution=EMBEDDED, watcher=watch)
    assert checksums(tmp_path / "curated") == local.shards
    assert "Thin the matches" in jobs
    local.tokenize(tmp_path / "tokens", EMBEDDED)
    assert token_files(tmp_path / "tokens") == local.tokens

    assert capfd.readouterr() == ("", "")
    assert started
    wait_for(lambda: not any(map(is_running, started)))
    assert not list(scratch.glob("fodder-flink-*"))


def test_every_port_is_on_loopback(tmp_path):
    with open_runner(Execution(runner="flink", workers=1, beam_options=("--environment_type=LOOPBACK",))) as runner:
        assert listening_in_mid_job(runner, tmp_path) == {"127.0.0.1"}


def test_workers_outlive_jobs_and_each_kind_of_failure_is_retried_and_named(tmp_path):
    def run(work):
        runner.run("Try", lambda job: job | beam.Impulse() | beam.Map(lambda _: work()))

    def sign():
        with open(tmp_path / "processes", "a") as file:
            print(os.getpid(), file=file)

    def signatures():
        return (tmp_path / "processes").read_text().split()

    def die_once():
        sign()
        if len(signatures()) == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    def blame_the_user():
        sign()
        raise FodderError("part-3.jsonl has no text. Try another field.")

    retries = ("--number_of_execution_retries=2",)
    with open_runner(Execution(runner="flink", workers=1, beam_options=retries)) as runner:
        run(sign)
        run(sign)
        run(die_once)
        first, second, killed, replacement = signatures()
        assert first == second == killed != replacement

        with pytest.raises(FodderError, match=r"^part-3.jsonl has no text. Try another field.$"):
            run(blame_the_user)
        assert len(signatures()) == 4 + 3

        (java,) = (child for child in psutil.Process().children() if child.name() == "java")
        java.kill()
        with pytest.raises(FodderError, match="job server refused it or died") as failure:
            run(sign)
        assert Path(re.search(r"The log is (\S+)\.", str(failure.value))[1]).stat().st_size


def test_the_job_server_takes_flinks_options_refuses_a_typo_and_ends_with_a_killed_driver(scratch):
    options = ("--flink_master=[local]", "--max_bundle_size=10", "--paralelism=3")
    with (
        pytest.raises(FodderError, match=r"Beam has no option --paralelism\."),
        open_runner(Execution(runner="flink", beam_options=options)),
    ):
        pass

    script = "from pipelines.runners import *\nwith open_runner(Execution(runner='flink')): input('started\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(scratch)}}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as driver:
        assert driver.stdout.readline() == b"started\n"
        started = psutil.Process(driver.pid).children(recursive=True)
        assert "java" in [process.name() for process in started]
        driver.kill()
    wait_for(lambda: not any(map(is_running, started)))
