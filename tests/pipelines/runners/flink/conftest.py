"""`make test-flink` runs these tests, and names a Flink distribution for them."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import apache_beam as beam
import psutil
import pytest
import requests
import yaml
from apache_beam.utils.subprocess_server import pick_port

from mixes.tokenizer_training import train_tokenizer
from pipelines.curate import curate
from pipelines.runners import Execution
from pipelines.tokenize import TokenizeSettings, tokenize
from tests.pipelines.crawls import article, checksums, rows_of
from tests.pipelines.runners.sample import REASONS, make_config, write_crawl

PATIENCE_SECONDS = 900

# While the file `hold` exists, it says which process has reached it, and waits.
GATE = """
import os, pathlib, time

def wait(document):
    folder = pathlib.Path(__file__).parent
    while (folder / "hold").exists():
        (folder / f"{os.getpid()}.waiting").touch()
        time.sleep(0.1)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def listening_addresses(processes):
    sockets = [each for process in processes for each in process.net_connections()]
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}


def listening_in_mid_job(runner, folder):
    """Where this process and all below it listen, while a worker is at work."""

    def linger(_):
        (folder / "started").touch()
        while (folder / "started").exists():
            time.sleep(0.1)

    with ThreadPoolExecutor() as threads:
        run = threads.submit(runner.run, "Linger", lambda job: job | beam.Impulse() | beam.Map(linger))
        wait_for(lambda: (folder / "started").exists() or (run.done() and run.result()))
        try:
            return listening_addresses([psutil.Process(), *psutil.Process().children(recursive=True)])
        finally:
            (folder / "started").unlink()
            run.result()


def token_files(folder):
    paths = [path for suffix in ("bin", "idx") for path in folder.rglob(f"*.{suffix}")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="session", autouse=True)
def flink_home():
    if "FODDER_TEST_FLINK" not in os.environ:
        pytest.skip("run by `make test-flink`")
    return Path(os.environ["FODDER_TEST_FLINK"]).absolute()


@pytest.fixture(scope="session")
def local(flink_home, tmp_path_factory):
    """A crawl, and what the local runner makes of it."""
    folder = tmp_path_factory.mktemp("local")
    (folder / "gate.py").write_text(GATE)
    files = write_crawl(folder)
    config = make_config(folder, f"filters={folder}/gate.py:wait", "select.top=90%", "select.where=words > 0")

    def run(output, max_edges=1000, **options):
        minhash = config.minhash.model_copy(update={"max_edges_in_memory": max_edges})
        curate(files, output, config.model_copy(update={"minhash": minhash}), **options)

    run(folder / "curated", execution=Execution(workers=1))
    assert {row["reason"] for row in rows_of(folder / "curated", "dropped")} >= REASONS
    assert len(rows_of(folder / "curated")) > 30

    settings = TokenizeSettings(tokenizer=train_tokenizer(map(article, range(9)), 320).save(str(folder / "bpe")).path)
    inputs = [str(folder / "curated"), f"extra={files[0]}"]
    tokenize(inputs, folder / "tokens", settings, Execution(workers=1))
    assert token_files(folder / "tokens")
    return SimpleNamespace(
        folder=folder,
        curate=run,
        tokenize=lambda output, execution: tokenize(inputs, output, settings, execution),
        shards=checksums(folder / "curated"),
        tokens=token_files(folder / "tokens"),
    )


@pytest.fixture(scope="module")
def cluster(flink_home, tmp_path_factory):
    """A JobManager and two TaskManagers of one slot each, started by Flink's own scripts, on loopback."""
    folder = tmp_path_factory.mktemp("cluster")
    rest_port, rpc_port = pick_port(None, None)
    config = yaml.safe_load((flink_home / "conf/config.yaml").read_text())
    config["env"]["java"]["opts"]["all"] += " -XX:TieredStopAtLevel=1"
    config["rest"]["port"], config["jobmanager"]["rpc"]["port"] = rest_port, rpc_port
    config["io"] = {"tmp": {"dirs": str(folder)}}
    config["pekko"] = {"ask": {"timeout": "2 min"}}  # The machine may be busy.
    # A killed TaskManager refuses its heartbeats, which shows at once. One that is only slow must not count as lost.
    config["heartbeat"] = {"interval": "2 s", "timeout": "10 min"}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    shutil.copy(flink_home / "conf/log4j-console.properties", folder)
    places = dict.fromkeys(("FLINK_CONF_DIR", "FLINK_LOG_DIR", "FLINK_PID_DIR"), str(folder))
    environment = os.environ | places | {"FLINK_HOME": str(flink_home), "_FLINK_HOME_DETERMINED": "1"}

    def ask(path, method="GET"):
        with requests.Session() as session, suppress(requests.ConnectionError):
            session.trust_env = False
            return session.request(method, f"http://localhost:{rest_port}/{path}", timeout=PATIENCE_SECONDS).json()
        return {}

    def stop(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    with ExitStack() as stack:
        processes = []
        for number, role in enumerate(("jobmanager", "taskmanager", "taskmanager")):
            log = stack.enter_context((folder / f"{number}.out").open("w"))
            command = ["bash", flink_home / f"bin/{role}.sh", "start-foreground"]
            processes.append(subprocess.Popen(command, env=environment, stdout=log, stderr=log, process_group=0))
            stack.callback(stop, processes[-1])

        def is_up():
            assert all(process.poll() is None for process in processes), f"Flink ended. Its logs are in {folder}."
            return ask("overview").get("slots-total") == 2

        wait_for(is_up)
        yield SimpleNamespace(master=f"localhost:{rest_port}", ask=ask, task_managers=processes[1:])
