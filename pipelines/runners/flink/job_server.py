"""The JVM that turns Beam jobs into Flink jobs. Without a cluster, Flink itself runs inside it."""

import argparse
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import yaml
from apache_beam.portability.api import beam_job_api_pb2 as job_api
from apache_beam.portability.api import beam_job_api_pb2_grpc as services
from apache_beam.utils.subprocess_server import pick_port

from fodder_core.errors import FodderError
from pipelines.runners.flink.jars import find_class_path, find_java
from pipelines.runners.flink.loopback import confine_to_loopback

_MAIN_CLASS = "org.apache.beam.runners.flink.FlinkJobServerDriver"
# Flink's serializers reach into these packages, which Java 17 closes.
_OPENED = ("java.lang", "java.net", "java.io", "java.nio", "java.util", "java.util.concurrent.atomic", "sun.nio.ch")
_JVM_OPTIONS = (
    "-XX:TieredStopAtLevel=1",  # Python does the work, so the optimizing compiler would cost more than it saves.
    "-XX:+ExitOnOutOfMemoryError",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
)
# Runs a command, and kills its process group when standard input closes: that is, however the driver ends.
_TIED_TO_DRIVER = 'exec 3<&0; (read line <&3; kill -s KILL 0) & exec "$@"'
_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.max_receive_message_length", -1),
)


@contextmanager
def open_job_server(
    options: argparse.Namespace, master: str, flink_version: str, flink_config: Mapping[str, object]
) -> Iterator[tuple[services.JobServiceStub, Path]]:
    """Yields the service and its log."""
    java = find_java(options.job_server_java_launcher)
    class_path = find_class_path(flink_version, options.flink_job_server_jar, options.jar_cache_dir)
    (port,) = pick_port(options.job_port)
    with (
        tempfile.TemporaryDirectory(prefix="fodder-flink-", ignore_cleanup_errors=True) as scratch,
        _log_file() as log_path,
        log_path.open("ab") as log,  # Workers append to it too.
        grpc.insecure_channel(f"127.0.0.1:{port}", _CHANNEL_OPTIONS) as channel,
    ):
        Path(scratch, "config.yaml").write_text(yaml.safe_dump(dict(flink_config)))
        class_path = confine_to_loopback(class_path, _MAIN_CLASS, Path(scratch))
        command = [
            *(java, *_JVM_OPTIONS, f"-Djava.io.tmpdir={scratch}", *options.job_server_jvm_properties),
            *("-cp", class_path, _MAIN_CLASS, f"--flink-master={master}", f"--flink-conf-dir={scratch}"),
            *("--job-host=127.0.0.1", f"--job-port={port}", f"--artifact-port={options.artifact_port}"),
            *("--expansion-port=-1", f"--artifacts-dir={scratch}/artifacts"),
        ]
        tied = ["sh", "-c", _TIED_TO_DRIVER, "sh", *command]
        with subprocess.Popen(tied, stdin=subprocess.PIPE, stdout=log, stderr=log, process_group=0) as server:
            try:
                service = services.JobServiceStub(channel)
                _wait_for(service, server, log_path)
                yield service, log_path
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)


@contextmanager
def _log_file() -> Iterator[Path]:
    """Kept only if an error sends the user to it."""
    descriptor, path = tempfile.mkstemp(".log", "fodder-flink-")
    os.close(descriptor)
    message = ""
    try:
        yield Path(path)
    except FodderError as error:
        message = str(error)
        raise
    finally:
        if path not in message:
            Path(path).unlink(missing_ok=True)


def _wait_for(service: services.JobServiceStub, server: subprocess.Popen[bytes], log: Path) -> None:
    """With a call, as the thread behind `grpc.channel_ready_future` prints a traceback if its channel is closed."""
    ready = service.GetJobs.future(job_api.GetJobsRequest(), wait_for_ready=True)
    while server.poll() is None:
        with suppress(grpc.FutureTimeoutError):
            ready.exception(timeout=0.2)  # Any answer shows that it is up.
            return
    ready.cancel()
    faults = re.findall(r"^.*(?:Error|Exception|Unrecognized).*$", log.read_text(errors="replace"), re.MULTILINE)
    cause = f": {faults[0].strip().rstrip('.')}" if faults else ""
    raise FodderError(f"Beam's job server didn't start{cause}. It needs Java 11 or newer. Its log is {log}.")
