"""Lends Python processes to the TaskManagers of this machine. Beam's own pool starts new ones for every stage.

On a cluster, run `python -P -m pipelines.runners.flink.workers` beside each TaskManager.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import IO, Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2 as messages
from apache_beam.portability.api import beam_fn_api_pb2_grpc as services

from pipelines.runners.pool import start_worker

SIDECAR_PORT = 50000  # Where Beam's own pool listens too.
_MAX_CALLS = 256
_SECONDS_TO_COME_FREE = 20  # It takes milliseconds, unless the machine is overloaded.


class _Worker:
    def __init__(self, log: IO[Any]) -> None:
        self.process = start_worker("pipelines.runners.flink.worker", log)
        self.worker_id = ""
        self.is_taken = True
        self.at_rest = threading.Event()
        """Set while it waits for work, and once it has ended."""
        threading.Thread(target=self._watch, daemon=True).start()

    def lend(self, control_address: str, worker_id: str) -> None:
        self.worker_id = worker_id
        self.at_rest.clear()
        print(control_address, worker_id, file=self.process.stdin, flush=True)

    def _watch(self) -> None:
        with suppress(BrokenPipeError), self.process:
            for _ in self.process.stdout or ():
                self.is_taken = not self.worker_id  # A new process is kept for the call that started it.
                self.at_rest.set()
        self.at_rest.set()


class _Lender(services.BeamFnExternalWorkerPoolServicer):
    """Keeps as many processes as were ever needed at once, and replaces those that die."""

    def __init__(self, log: IO[Any]) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._workers: list[_Worker] = []

    def StartWorker(self, request: Any, context: Any) -> Any:
        worker = self._take()
        worker.at_rest.wait()
        if (code := worker.process.poll()) is not None:
            return messages.StartWorkerResponse(error=f"A Python worker ended with code {code} as it started")
        worker.lend(request.control_endpoint.url, request.worker_id)
        return messages.StartWorkerResponse()

    def StopWorker(self, request: Any, context: Any) -> Any:
        """A worker leaves when Flink hangs up. Waiting for that lets the next stage find it free."""
        for worker in list(self._workers):
            if worker.worker_id == request.worker_id:
                worker.at_rest.wait(_SECONDS_TO_COME_FREE)
        return messages.StopWorkerResponse()

    def close(self) -> None:
        with self._lock:
            for worker in self._workers:
                worker.process.kill()
                worker.process.wait()

    def _take(self) -> _Worker:
        with self._lock:
            self._workers = [worker for worker in self._workers if worker.process.poll() is None]
            for worker in self._workers:
                if not worker.is_taken:
                    worker.is_taken = True
                    return worker
            self._workers.append(_Worker(self._log))
            return self._workers[-1]


@contextmanager
def lend_workers(log: IO[Any], port: int = 0) -> Iterator[str]:
    """Yields the address to ask at. It is on loopback, as whoever reaches it can run code."""
    server = grpc.server(ThreadPoolExecutor(_MAX_CALLS), options=[("grpc.so_reuseport", 0)])
    address = f"127.0.0.1:{server.add_insecure_port(f'127.0.0.1:{port}')}"
    with closing(_Lender(log)) as lender:
        services.add_BeamFnExternalWorkerPoolServicer_to_server(lender, server)
        server.start()
        try:
            yield address
        finally:
            server.stop(None)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with lend_workers(sys.stderr, int(sys.argv[1]) if sys.argv[1:] else SIDECAR_PORT) as where:
        print(f"Lending Python workers at {where}.", flush=True)
        threading.Event().wait()
