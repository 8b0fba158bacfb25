"""What a rerun would leave out of a finished inventory."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence

from fodder_core.errors import FodderError
from mixes.inventory_file import InventoryFile, Origin

_SHOWN = 5

# An input is still there if one of these finds it. A corpus may be moved or curated again, and a file may be edited,
# or be named through its folder.
_IDENTITIES: list[Callable[[Origin], Hashable]] = [
    lambda origin: origin.corpus_sha256,
    lambda origin: origin.path or (origin.dataset, origin.name, origin.bytes),
    lambda origin: None if origin.path else (origin.dataset, origin.name),
    lambda origin: None if origin.path else (origin.dataset, origin.name.rpartition("/")[2], origin.bytes),
]


def lost_inputs(earlier: InventoryFile, inputs: Sequence[Origin]) -> list[str]:
    """In words."""
    datasets = {origin.dataset for origin in inputs}
    if earlier.format_version == 1:
        return [f'the data set "{name}"' for name in sorted({cell.dataset for cell in earlier.cells} - datasets)]
    lost, new = earlier.inputs, list(inputs)
    for identity in _IDENTITIES:
        lost, new = _unmatched(lost, new, identity), _unmatched(new, lost, identity)
    names = (
        f'{old.name} of "{old.dataset}"' if old.dataset in datasets else f'the data set "{old.dataset}"' for old in lost
    )
    return list(dict.fromkeys(names))


def _unmatched(origins: list[Origin], others: list[Origin], identity: Callable[[Origin], Hashable]) -> list[Origin]:
    free, unmatched = Counter(map(identity, others)), []
    for origin in origins:
        if (key := identity(origin)) is not None and free[key]:
            free[key] -= 1
        else:
            unmatched.append(origin)
    return unmatched


def lost_documents(earlier: InventoryFile, inputs: Sequence[Origin], documents: Mapping[str, int]) -> list[str]:
    """Version 1 lists no inputs, so a lost file shows only in the count of an outside data set."""
    outside = {origin.dataset for origin in inputs if not origin.corpus_sha256} if earlier.format_version == 1 else ()
    fewer = {name: earlier.documents_of(name) - documents.get(name, 0) for name in sorted(outside)}
    return [f'{count:,} documents of "{name}"' for name, count in fewer.items() if count > 0]


def refuse_losses(lost: Sequence[str], folder: str) -> None:
    if lost:
        more = f" and {len(lost) - _SHOWN:,} more" if len(lost) > _SHOWN else ""
        raise FodderError(
            f"This run would leave out what the inventory in {folder} has: {', '.join(lost[:_SHOWN])}{more}. "
            "Name every input again, or choose another --output. If you mean it, add --replace."
        )
