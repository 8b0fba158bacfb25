"""Beam's FnApiRunner on this machine. `DirectRunner` wraps the same engine, but first tries to download Prism."""

import functools
import logging
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, ClassVar
from unittest import mock

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.transforms.environments import Environment, python_sdk_capabilities

from pipelines.progress import Watcher
from pipelines.runners.base import Build, Runner
from pipelines.runners.options import quiet_beam
from pipelines.runners.pool import WorkerPool
from pipelines.runners.signatures import remembering_signatures

_POOL_URN = "fodder:env:worker_pool:v1"
_LOOPBACK = "127.0.0.1"
_SECONDS_TO_NOTICE_A_DEATH = 10


@contextmanager
def open_local_runner(
    pool: WorkerPool | None, beam_options: Sequence[str], watcher: Watcher | None
) -> Iterator[Runner]:
    """Without a pool, jobs run in this process."""
    # Even without a pool, Beam's --direct_running_mode starts servers.
    with quiet_beam(), mock.patch.object(worker_handlers, "grpc", SimpleNamespace(server=_loopback_server)):
        if pool is None:
            yield _InProcessRunner(beam_options, watcher)
            return
        _hush_cut_connections()
        with mock.patch.object(_PooledWorker, "pool", pool, create=True):
            yield _PoolRunner(pool, [*beam_options, f"--direct_num_workers={pool.size}"], watcher)


class _Options(PipelineOptions):
    """Beam asks for views of its options twice a transform, and builds an argument parser for each."""

    # A view shares its values with the options, so it never goes stale.
    view_as: Any = functools.lru_cache(maxsize=32)(PipelineOptions.view_as)


class _LocalRunner(Runner):
    is_local = True

    def run(self, name: str, build: Build, total: float | None = None) -> None:
        with remembering_signatures():
            super().run(name, build, total)


class _InProcessRunner(_LocalRunner):
    def __init__(self, beam_options: Sequence[str], watcher: Watcher | None) -> None:
        super().__init__(watcher)
        self._options = _Options([*beam_options, "--no_pipeline_type_check"])

    def execute(self, name: str, build: Build, environment: Environment | None = None) -> None:
        pipeline = beam.Pipeline(FnApiRunner(default_environment=environment), self._options)
        build(pipeline)
        # The round trip through protos is Beam's own self-test, and costs as much as a small job.
        pipeline.run(test_runner_api=False).wait_until_finish()


class _PoolRunner(_LocalRunner):
    def __init__(self, pool: WorkerPool, beam_options: Sequence[str], watcher: Watcher | None) -> None:
        super().__init__(watcher)
        self._pool = pool
        self._engine = _InProcessRunner(beam_options, None)

    def execute(self, name: str, build: Build) -> None:
        environment = _PoolEnvironment(capabilities=python_sdk_capabilities())

        def job() -> None:
            try:
                self._engine.execute(name, build, environment)
            except grpc.RpcError:
                time.sleep(_SECONDS_TO_NOTICE_A_DEATH)  # The likely cause, which the pool reports better.
                raise

        self._pool.supervise(job)


class _PoolEnvironment(Environment):
    def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
        return _POOL_URN, b""


@worker_handlers.WorkerHandler.register_environment(_POOL_URN, bytes)
class _PooledWorker(worker_handlers.GrpcWorkerHandler):
    """Lends Beam a worker of the pool, where its own handler would start a new process for each job."""

    pool: ClassVar[WorkerPool]

    def __init__(self, payload: bytes, state: Any, provision_info: Any, grpc_server: Any) -> None:
        super().__init__(state, provision_info, grpc_server)

    def host_from_worker(self) -> str:
        return _LOOPBACK

    def start_worker(self) -> None:
        self.pool.assign(self.control_address, self.worker_id)

    def stop_worker(self) -> None:
        """The worker waits for the next job."""


def _loopback_server(*arguments: Any, **options: Any) -> grpc.Server:
    """Beam binds its servers, which have no authentication, to every interface, and has no option to change that."""
    server = grpc.server(*arguments, **options)
    bind = server.add_insecure_port
    server.add_insecure_port = lambda address: bind(f"{_LOOPBACK}:0")
    return server


@functools.cache
def _hush_cut_connections() -> None:
    """When workers are stopped in mid-job, Beam's threads each report a traceback, at some later time."""
    report = threading.excepthook

    def report_others(fault: threading.ExceptHookArgs) -> None:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(fault.exc_traceback))
        if not (isinstance(fault.exc_value, grpc.RpcError) and any("apache_beam" in name for name in modules)):
            report(fault)

    threading.excepthook = report_others
    logging.getLogger("apache_beam.runners.worker.data_plane").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], grpc.RpcError))
    )
    logging.getLogger(worker_handlers.__name__).addFilter(lambda record: record.funcName != "close_all")
