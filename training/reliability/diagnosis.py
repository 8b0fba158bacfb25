"""From what each rank says of itself, the rank and the collective that hold a run up."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from training.reliability.flight_recorder import Collective

_RANKS_NAMED = 8


class Testimony(BaseModel):
    activity: str
    place: str
    """The innermost call of its main thread."""
    collectives: list[Collective]
    """Those that it has begun and not finished, oldest first."""
    is_blocked: bool
    """Whether it waits for one. A pipeline rank also works while its transfers are under way."""


def diagnose(testimonies: Mapping[int, Testimony], hosts: Sequence[str]) -> tuple[list[int], str]:
    """The ranks at fault, and what happened in a sentence or two."""
    silent = [rank for rank in range(len(hosts)) if rank not in testimonies]
    outside = [rank for rank, said in testimonies.items() if not said.collectives]
    busy = [rank for rank, said in testimonies.items() if not said.is_blocked]
    stuck = silent or outside or (busy if len(busy) < len(testimonies) else [])
    if silent:
        cause = f"No answer comes from {_name(silent, hosts)}: stopped, killed or cut off."
    elif stuck:
        said = testimonies[min(stuck)]
        cause = f"It is held up by {_name(stuck, hosts)}, busy with {said.activity} in {said.place}."
    else:
        cause = "Every rank waits in a collective: suspect the network or a device."
    waits = [
        (rank, collective)
        for rank, said in sorted(testimonies.items())
        if rank not in stuck
        for collective in said.collectives
    ]
    if not waits:
        return sorted(stuck), cause
    # Most ranks only wait for others that wait. The collective to name is one that a stuck rank is missing from.
    rank, collective = min(waits, key=lambda wait: (set(stuck).isdisjoint(wait[1].ranks), len(wait[1].ranks)))
    return sorted(stuck), (
        f"{cause} Rank {rank} waits in {collective.name} of the group {collective.group}, "
        f"during {testimonies[rank].activity}."
    )


def _name(ranks: Sequence[int], hosts: Sequence[str]) -> str:
    named = ", ".join(f"rank {rank} on {hosts[rank]}" for rank in sorted(ranks)[:_RANKS_NAMED])
    return named + (f" and {len(ranks) - _RANKS_NAMED:,} more" if len(ranks) > _RANKS_NAMED else "")
