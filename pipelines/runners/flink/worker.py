"""A Python process that serves one TaskManager after another, so its imports and models are paid for once.

Each line on standard input names a control address. Each line on standard output says that it is free.
"""

import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

from pipelines.runners.worker import take_jobs


def serve() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs: queue.Queue[list[str]] = queue.Queue()
    threading.Thread(target=take_jobs, args=(jobs,), daemon=True).start()

    from apache_beam.runners.worker.sdk_worker import SdkHarness

    running: set[str] = set()

    class Harness(SdkHarness):
        def _execute(self, task: Callable[[], Any], request: Any) -> None:
            running.add(request.instruction_id)
            try:
                super()._execute(task, request)
            finally:
                running.discard(request.instruction_id)

    # A task that Flink has given up must not go on beside its retry, and only the end of the process stops it.
    while not running:
        print("free", file=reports)
        address, worker_id = jobs.get()
        Harness(address, worker_id=worker_id).run()


if __name__ == "__main__":
    try:
        serve()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(1)  # Beam's threads would hold the process open.
