"""Real ranks over gloo on loopback. They are forked from a server that has imported torch, so each costs little."""

import gc
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import wait

_FORK = multiprocessing.get_context("forkserver")
_FORK.set_forkserver_preload(["pytest", "transformers", "fodder.cli.main", "training.pretrain", "training.tune"])
LOOPBACK = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
_PATIENCE = 300


class Ranks:
    """Processes in one group, as torchrun's would be. They take one job after another, until `close`.

    A job is a function at the top of a module, with arguments that can be pickled. Every rank calls it.
    """

    def __init__(self, count):
        self._folder = tempfile.TemporaryDirectory()
        self._pipes, self.processes = [], []
        for rank in range(count):
            ours, theirs = _FORK.Pipe()
            self._pipes.append(ours)
            self.processes.append(_FORK.Process(target=_serve, args=(theirs, rank, count, self._folder.name)))
            self.processes[-1].start()
            theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def run(self, job, *arguments):
        """What each rank returned. If one raises or dies, all are ended, and the test fails with its traceback."""
        self.start(job, *arguments)
        results = {}
        try:
            while waiting := [pipe for pipe in self._pipes if pipe not in results]:
                ready = wait(waiting, _PATIENCE)
                assert ready, f"{len(waiting)} ranks hang"
                for pipe in ready:
                    results[pipe], failure = pipe.recv()
                    assert not failure, f"Rank {self._pipes.index(pipe)} failed:\n{failure}"
        except BaseException:
            self.close()
            raise
        return [results[pipe] for pipe in self._pipes]

    def start(self, job, *arguments):
        for pipe in self._pipes:
            pipe.send((job, arguments))

    def exit_codes(self):
        """Let each rank exit after the job that was started. One that still runs in the end has None."""
        for pipe in self._pipes:
            with suppress(ConnectionError):
                pipe.send(None)
        deadline = time.monotonic() + _PATIENCE
        for process in self.processes:
            process.join(max(0, deadline - time.monotonic()))
        return [process.exitcode for process in self.processes]

    @property
    def alive(self):
        return all(process.is_alive() for process in self.processes)

    def close(self):
        for process in self.processes:
            process.kill()
            process.join()
        self._folder.cleanup()


def run_fodder(*arguments):
    """A job: the program, with these arguments."""
    from fodder.cli.main import app

    app(list(map(str, arguments)), standalone_mode=False)


def _serve(pipe, rank, count, folder):
    import torch
    import torch.distributed as dist

    gc.freeze()  # Or a collection would copy all the memory that the ranks share.
    sys.modules["apache_beam"] = None  # Training must not need it.
    os.environ.update(LOOPBACK)
    torch.set_num_threads(1)
    if sys.platform == "linux":
        # gloo's threads spin on a lock, which is slow to come free if they have taken its holder's core.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Each group has a thread that polls for ever, so the meshes of all jobs share theirs.
    groups = {}

    def shared_group(ranks, **options):
        if tuple(ranks) not in groups:
            groups[tuple(ranks)] = dist.new_group(ranks, **options)
        return groups[tuple(ranks)]

    dist.device_mesh.new_group = shared_group
    if count > 1:
        os.environ.update(RANK=str(rank), WORLD_SIZE=str(count))
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=count)
    for job, arguments in iter(pipe.recv, None):
        try:
            pipe.send((job(*arguments), None))
        except Exception:
            pipe.send((None, traceback.format_exc()))
            raise
