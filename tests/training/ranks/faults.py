"""Harm that one rank does to itself. Run by torchrun, this is Fodder with another fault in each attempt."""

import os
import signal
import time

import torch
import torch.distributed as dist

from training.loop.learner import Learner
from training.model.llama import Block


def before_step(rank, number, harm):
    """Steps are counted from the start of the attempt."""
    steps = []

    def start_step(learner, work, start_step=Learner.start_step):
        steps.append(work)
        if len(steps) == number and dist.get_rank() == rank:
            harm(learner)
        return start_step(learner, work)

    Learner.start_step = start_step


def kill(_):
    os.kill(os.getpid(), signal.SIGKILL)


def stop(_):
    os.kill(os.getpid(), signal.SIGSTOP)


def sleep_for_ever(_):
    time.sleep(10_000)


def slow_down(_):
    Block.forward = lambda *given, forward=Block.forward: time.sleep(0.3) or forward(*given)


def flip_a_bit(name, learner):
    learner.state()[name].to_local().view(torch.int32).view(-1)[0] ^= 1 << 12


if __name__ == "__main__":
    from fodder.cli.main import main

    if harm := {"0": kill, "1": stop}.get(os.environ["TORCHELASTIC_RESTART_COUNT"]):
        before_step(1, 9, harm)
    main()
