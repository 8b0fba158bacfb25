import _thread
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import psutil
import pytest

from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution, open_runner
from tests.curation.media.made_media import jpeg, write_files
from tests.pipelines.crawls import article, checksums
from tests.pipelines.runners.flink.conftest import listening_in_mid_job, token_files, wait_for


def on(cluster, *options):
    return Execution(runner="flink", beam_options=(f"--flink_master={cluster.master}", *options))


def jobs_named(cluster, prefix):
    return [job for job in cluster.ask("jobs/overview")["jobs"] if job["name"].startswith(prefix)]


def task_manager_of(worker, cluster):
    ports = {each.raddr.port for each in psutil.Process(worker).net_connections() if each.raddr}
    scripts = [psutil.Process(script.pid) for script in cluster.task_managers]
    return next(
        process
        for script in scripts
        for process in (script, *script.children(recursive=True))
        if any(each.status == psutil.CONN_LISTEN and each.laddr.port in ports for each in process.net_connections())
    )


def test_a_job_opens_no_port_beyond_loopback_on_the_driver_or_a_task_manager(cluster, tmp_path):
    with open_runner(on(cluster)) as runner:
        assert listening_in_mid_job(runner, tmp_path) == {"127.0.0.1"}


def test_tokens_from_workers_lent_beside_the_task_managers_are_the_local_ones(local, cluster, tmp_path):
    command = [sys.executable, "-m", "pipelines.runners.flink.workers", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sidecar:
        try:
            address = sidecar.stdout.readline().split()[-1].rstrip(".")
            local.tokenize(tmp_path, on(cluster, "--environment_type=EXTERNAL", f"--environment_config={address}"))
            assert psutil.Process(sidecar.pid).children()
        finally:
            sidecar.terminate()
    assert token_files(tmp_path) == local.tokens


def dialogue(number):
    turns = {"user": f"What happened on day {number}?", "assistant": article(number)}
    return json.dumps({"messages": [{"role": role, "content": text} for role, text in turns.items()]})


@pytest.mark.parametrize("kind", ["media", "dialogues"])
def test_other_kinds_of_record_give_the_local_shards(cluster, tmp_path, kind):
    if kind == "media":
        files = {f"{number}.jpg": jpeg(number) for number in range(6)}
        files |= {f"{number}.txt": f"A painting with {number} soft blots of colour" for number in range(5)}
        skipped = ("quality", "dedup", "ocr", "unsafe", "faces")
    else:
        files, skipped = {"chats.jsonl": "\n".join(map(dialogue, (*range(5), 0)))}, ("semantic_dedup",)
    inputs, config = write_files(tmp_path / "in", files), load_config(skip=skipped, kind=kind)
    for name, execution in (("local", Execution(workers=1)), ("flink", on(cluster))):
        counts = curate(inputs, tmp_path / name, config, execution=execution).counts
        assert (counts.records, counts.kept) == (6, 5)
    assert checksums(tmp_path / "flink") == checksums(tmp_path / "local")


def test_ctrl_c_cancels_the_job_and_one_that_was_cancelled_on_the_cluster_is_not_sent_again(cluster, tmp_path):
    def linger(_):
        (tmp_path / "started").touch()
        time.sleep(3600)

    def run_until(name, stop):
        (tmp_path / "started").unlink(missing_ok=True)
        threading.Thread(target=lambda: (wait_for((tmp_path / "started").exists), stop()), daemon=True).start()
        runner.run(name, lambda job: job | beam.Impulse() | beam.Map(linger))

    def cancel():
        cluster.ask(f"jobs/{jobs_named(cluster, 'stopped-there')[0]['jid']}?mode=cancel", "PATCH")

    with open_runner(on(cluster, "--job_name=stopped")) as runner:
        with pytest.raises(FodderError, match="someone cancelled it"):
            run_until("There", cancel)
        with pytest.raises(KeyboardInterrupt):
            run_until("Here", _thread.interrupt_main)
    wait_for(lambda: [job["state"] for job in jobs_named(cluster, "stopped")] == ["CANCELED"] * 2)


def test_a_task_manager_killed_in_mid_job_leaves_the_corpus_the_same(local, cluster, tmp_path):
    hold = local.folder / "hold"
    hold.touch()
    with ThreadPoolExecutor() as threads:
        run = threads.submit(local.curate, tmp_path, execution=on(cluster))
        try:
            waiting = wait_for(lambda: list(local.folder.glob("*.waiting")) or (run.done() and run.result()))
            task_manager_of(int(waiting[0].stem), cluster).kill()
        finally:
            hold.unlink()
        run.result()

    assert checksums(tmp_path) == local.shards
    assert cluster.ask("overview")["taskmanagers"] == 1
    first, *_, last = sorted(jobs_named(cluster, "fodder-filter-and-rank"), key=lambda job: job["start-time"])
    assert (first["state"], last["state"]) == ("FAILED", "FINISHED")
    assert {vertex["parallelism"] for vertex in cluster.ask(f"jobs/{first['jid']}")["vertices"]} >= {2}
