"""The rows of a run: read, encoded, and split by prompt into those to train on and those held out. Needs no torch."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fodder_core import storage
from fodder_core.chat import Dialogue, Tally, Unusable, read_dialogues
from fodder_core.errors import FodderError
from fodder_core.manifest import MANIFEST_NAME, read_manifest
from training.chat import Unrenderable
from training.objectives.tuning.examples import Example
from training.tune_settings import DataSettings

MAX_HELD_OUT_PROMPTS = 1000

Encode = Callable[[Dialogue], Example | Unusable]


class Row(NamedTuple):
    example: Example
    source: str
    """Its file's name or, in a curated folder, its capability."""
    prompt: int
    """A hash of its first user message."""
    repeats: int = 1
    """How often an epoch holds it."""
    file: str = ""
    """The name of its file or curated folder."""
    id: str = ""


@dataclass
class Rows:
    trained: list[Row] = field(default_factory=list)
    held_out: list[Row] = field(default_factory=list)
    left_out: Tally = field(default_factory=Tally)

    def fingerprint(self) -> str:
        """Of the tokens. Paths are left out, so that the files can move."""
        digest = hashlib.sha256(str(len(self.trained)).encode())
        for example, source, _, repeats, *_ in (*self.trained, *self.held_out):
            digest.update(repr((source, repeats, example.shared, example.lengths, example.pairs)).encode())
            for values in (example.inputs, example.targets, example.formatting):
                digest.update(values.tobytes())
        return digest.hexdigest()


def read_rows(
    data: Sequence[str], validation: Sequence[str], encode: Encode, max_length: int, settings: DataSettings
) -> Rows:
    """A prompt's hash alone decides its side, so one that is held out from SFT is held out from DPO too."""
    rows = Rows()
    usable = [row for path in data for row in _read(path, encode, max_length, rows.left_out)]
    if validation:
        rows.held_out = [row for path in validation for row in _read(path, encode, max_length, rows.left_out)]
        if not rows.held_out:
            raise FodderError("\n  ".join(["No row of --validation can be used.", *rows.left_out.lines()]))
        prompts = {row.prompt for row in rows.held_out}
    else:
        prompts = {row.prompt for row in usable if row.prompt < settings.held_out * 2**64}
        prompts = set(sorted(prompts)[:MAX_HELD_OUT_PROMPTS])
    for row in usable:
        if row.prompt not in prompts:
            rows.trained.append(row)
        elif validation:
            rows.left_out.add(
                Unusable("prompt_in_validation", f"{row.source}: a row of --validation starts as it does")
            )
        else:
            rows.held_out.append(row)
    if not rows.trained:
        cause = "The prompts of all usable rows are held out. Lower data.held_out." if usable and not validation else ""
        raise FodderError("\n  ".join([f"No row is left to train on. {cause}".strip(), *rows.left_out.lines()]))
    return rows


def hash_prompt(dialogue: Dialogue) -> int:
    """The first user message, in any case and spacing. The branches of a conversation all have the same."""
    first = next((message.content for message in dialogue.messages if message.role == "user"), "")
    text = " ".join(first.casefold().split()).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "big")


def order_rows(rows: Sequence[Row], epochs: float, seed: int) -> Iterator[list[int]]:
    """The numbers of each epoch's rows, shuffled. A last part of an epoch has that share of them."""
    numbers = np.repeat(np.arange(len(rows)), [row.repeats for row in rows])
    total = max(1, round(epochs * len(numbers)))
    for epoch, start in enumerate(range(0, total, len(numbers))):
        yield np.random.RandomState(np.random.PCG64([seed, epoch])).permutation(numbers)[: total - start].tolist()


def _read(path: str, encode: Encode, max_length: int, left_out: Tally) -> Iterator[Row]:
    name = storage.readable(storage.name(path.rstrip("/")))
    curated = not storage.is_file(path) and storage.is_file(storage.join(path, MANIFEST_NAME))
    parts = [(path, name)]
    if curated:
        parts = [
            (storage.join(path, each.path), each.domain or name) for each in read_manifest(path).shards_of("corpus")
        ]
    for part, source in parts:
        for dialogue in read_dialogues(part):
            if isinstance(dialogue, Unusable):
                left_out.add(dialogue)
            elif isinstance(example := _encode(dialogue, encode, max_length), Unusable):
                left_out.add(Unusable(example.reason, f"{dialogue.id}: {example.detail}"))
            else:
                repeats = (dialogue.extra.get("repeats") or 1) if curated else 1
                yield Row(example, source, hash_prompt(dialogue), repeats, name, dialogue.id)


def _encode(dialogue: Dialogue, encode: Encode, max_length: int) -> Example | Unusable:
    try:
        example = encode(dialogue)
    except Unrenderable as error:
        return error.unusable
    if isinstance(example, Example) and example.length > max_length:
        return Unusable("too_long", f"it has {example.length:,} tokens, and data.max_length is {max_length:,}")
    return example
