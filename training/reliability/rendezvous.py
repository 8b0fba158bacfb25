"""Lets the ranks meet again after torchrun has restarted them."""

import time

import torch.distributed as dist


def own_part(store: dist.Store, rank: int, ranks: int) -> dist.Store:
    """A part of the store that no earlier attempt has used. All ranks call this.

    torchrun keeps its store over restarts, so a new group may read a dead rank's address, and wait for it for hours.
    Its count of restarts can't tell the attempts apart, since each node has its own.
    """
    ticket = store.add("fodder/tickets", 1)
    if rank:
        name = store.get(f"fodder/answer/{ticket}").decode()
        store.add(f"{name}/joined", 1)
    else:
        name, answered = f"fodder/attempt/{ticket}", 0
        while store.add(f"{name}/joined", 0) < ranks - 1:
            tickets = range(answered + 1, store.add("fodder/tickets", 0) + 1)
            store.multi_set([f"fodder/answer/{each}" for each in tickets], [name] * len(tickets))  # type: ignore[attr-defined]
            answered += len(tickets)
            time.sleep(0.01)
    return dist.PrefixStore(name, store)
