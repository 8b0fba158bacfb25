"""The Flink runner: one job server and one set of Python workers for all the jobs of a run."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import FlinkRunnerOptions, PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2 as job_api
from apache_beam.portability.api import beam_job_api_pb2_grpc as services
from apache_beam.runners.portability.portable_runner import TERMINAL_STATES, JobServiceHandle, PortableRunner

from fodder_core.errors import FodderError
from pipelines.progress import Watcher
from pipelines.runners.base import Build, Runner
from pipelines.runners.flink.cluster import Cluster, find_cluster
from pipelines.runners.flink.jars import find_java
from pipelines.runners.flink.job_server import open_job_server
from pipelines.runners.flink.workers import SIDECAR_PORT, lend_workers
from pipelines.runners.options import PREINSTALLED, job_name, quiet_beam, read_count, read_options, refuse_unknown

FLINK_VERSION = "1.20"
"""What an embedded run uses: Flink's long-term release, and the last with its engine for batch jobs."""

_EMBEDDED = ("[auto]", "[local]")
_NETWORK_MB_FOR_A_SLOT = 64
_RETRIES = 3


def check_flink(beam_options: Sequence[str]) -> Cluster | None:
    """The cluster that the options name, if they name one."""
    options = read_options(beam_options)[0]
    if options.job_endpoint or options.flink_submit_uber_jar:
        raise FodderError("Fodder starts its own job server. Leave out --job_endpoint and --flink_submit_uber_jar.")
    _count_retries(beam_options)
    find_java(options.job_server_java_launcher)
    if options.flink_master in _EMBEDDED:
        return None
    cluster = find_cluster(options.flink_master)
    if cluster.version not in FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS and not options.flink_job_server_jar:
        supported = ", ".join(FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS)
        raise FodderError(f"{cluster.master} runs Flink {cluster.version}. Beam runs on Flink {supported}.")
    return cluster


@contextmanager
def open_flink_runner(
    workers: int | None, local_workers: int, beam_options: Sequence[str], watcher: Watcher | None
) -> Iterator[Runner]:
    """Without a number of `workers`, a cluster uses all its slots and an embedded run `local_workers`."""
    cluster = check_flink(beam_options)
    options = read_options([f"--flink_version={FLINK_VERSION}", *beam_options])[0]
    slots = cluster.slots if cluster else (local_workers,)
    parallelism = options.parallelism if options.parallelism > 0 else workers or sum(slots)
    master, version = (cluster.master, cluster.version) if cluster else ("[local]", options.flink_version)
    config = {} if cluster else _embedded(parallelism)
    if watcher:
        watcher("Start Flink's job server", 0, None)
    with ExitStack() as stack:
        stack.enter_context(quiet_beam())
        service, log = stack.enter_context(open_job_server(options, master, version, config))
        described = service.DescribePipelineOptions(job_api.DescribePipelineOptionsRequest())
        refuse_unknown(beam_options, {option.name for option in described.options})
        defaults = [
            *PREINSTALLED,
            f"--parallelism={parallelism}",
            f"--sdk_worker_parallelism={min(parallelism, max(slots)) if cluster else parallelism}",
            # Shuffles go through disk, so a job goes on with fewer slots than its parallelism.
            "--execution_mode_for_batch=BATCH",
        ]
        flags = [*defaults, *beam_options, f"--flink_master={master}"]
        if options.environment_type in (None, "LOOPBACK"):
            pool = f"127.0.0.1:{SIDECAR_PORT}"
            if cluster is None or cluster.is_on_this_machine or options.environment_type:
                pool = stack.enter_context(lend_workers(stack.enter_context(log.open("ab"))))
            flags += ["--environment_type=EXTERNAL", f"--environment_config={options.environment_config or pool}"]
        yield _FlinkRunner(service, log, cluster, flags, watcher)


def _count_retries(beam_options: Sequence[str]) -> int:
    return read_count(beam_options, "--number_of_execution_retries", _RETRIES)


def _embedded(slots: int) -> dict[str, object]:
    network = f"{_NETWORK_MB_FOR_A_SLOT * (slots + 1)}m"
    return {
        **dict.fromkeys(("rest.address", "rest.bind-address", "jobmanager.bind-host"), "127.0.0.1"),
        **dict.fromkeys(("taskmanager.host", "taskmanager.bind-host"), "127.0.0.1"),
        "rest.bind-port": "0",
        "taskmanager.numberOfTaskSlots": slots,
        "taskmanager.memory.network.min": network,
        "taskmanager.memory.network.max": network,
    }


class _FlinkRunner(Runner):
    def __init__(
        self,
        service: services.JobServiceStub,
        log: Path,
        cluster: Cluster | None,
        flags: list[str],
        watcher: Watcher | None,
    ) -> None:
        super().__init__(watcher)
        self._service = service
        self._log = log
        self._cluster = cluster
        self._flags = flags

    def execute(self, name: str, build: Build) -> None:
        """Beam gives a batch job no restart strategy, whatever its options say. So a job that fails is sent again."""
        for _ in range(1 + _count_retries(self._flags)):
            state, failure = self._attempt(name, build)
            if state != job_api.JobState.FAILED:
                break
        if state != job_api.JobState.DONE:
            # The cause holds a worker's traceback, in which `Runner.run` looks for a fault of the user's.
            raise FodderError(self._describe(name, failure)) from RuntimeError(failure)

    def _attempt(self, name: str, build: Build) -> tuple[int, str]:
        """The state that the job ended in, and why."""
        title = job_name(read_options(self._flags)[0].job_name, name)
        options = PipelineOptions([*self._flags, f"--job_name={title}"])
        pipeline = beam.Pipeline(PortableRunner(), options)
        build(pipeline)
        try:
            return self._submit_and_wait(pipeline, options)
        except BaseException as error:
            if self._cluster:
                self._cluster.cancel(title)
            if not isinstance(error, grpc.RpcError):
                raise
            return job_api.JobState.UNSPECIFIED, f"Beam's job server refused it or died ({error.details()})"

    def _submit_and_wait(self, pipeline: beam.Pipeline, options: PipelineOptions) -> tuple[int, str]:
        graph = PortableRunner.get_proto_pipeline(pipeline, options)
        _, messages, states = JobServiceHandle(self._service, options).submit(graph)
        state = next((event.state for event in states if event.state in TERMINAL_STATES), job_api.JobState.UNSPECIFIED)
        if state == job_api.JobState.DONE:
            return state, ""
        reports = [message.message_response for message in messages]
        errors = [each.message_text for each in reports if each.importance == job_api.JobMessage.JOB_MESSAGE_ERROR]
        if any("JobCancellationException" in error for error in errors):  # To Beam, that is one more failure.
            return job_api.JobState.CANCELLED, "someone cancelled it on the cluster"
        return state, errors[-1] if errors else f"it ended as {job_api.JobState.Enum.Name(state)}"

    def _describe(self, name: str, failure: str) -> str:
        cause = failure.strip().rpartition("\n")[2].rstrip(".")
        if "Connection refused" in cause and f":{SIDECAR_PORT}" in cause:
            cause = "a TaskManager has no workers. Run `python -P -m pipelines.runners.flink.workers` beside each"
        elif ("cancelled" in cause.lower() and "client" in cause) or "hung up" in cause:
            cause = f"a Python worker died, most often for lack of memory ({cause})"
        return f'The Flink job "{name}" failed: {cause}. The log is {self._log}. Run the same command to resume.'
