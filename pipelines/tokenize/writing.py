"""One task's work: encode its documents, and publish them as a training file and a validation file."""

import functools
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import xxhash
from pydantic import BaseModel

from fodder_core import storage
from mixes.inventory import SortedFile
from mixes.recipe import TokenizerInfo
from mixes.retention import TOKEN_FOLDERS
from mixes.selection import Cell
from mixes.token_files import write_token_file
from mixes.tokenizer import Encoder
from pipelines.engine.tally import Tally
from pipelines.tokenize.holdout import draw_of
from pipelines.tokenize.inputs import Task
from pipelines.tokenize.texts import Reader, Text

_BATCH_CHARACTERS = 1 << 20

_load_encoder = functools.lru_cache(maxsize=1)(Encoder)


class Written(BaseModel):
    """What a task wrote. Paths are relative to the output folder."""

    files: list[SortedFile] = []
    changed: int = 0
    """Documents whose tokens don't decode to their text."""
    first_change: str = ""


class _Encoded(NamedTuple):
    cell: Cell
    draw: int
    text_bytes: int
    tokens: np.ndarray
    change: str | None


@dataclass(frozen=True)
class Writer:
    """What all tasks of a run share."""

    output: str
    tokenizer: TokenizerInfo
    reader: Reader

    def __call__(self, task: Task, superseded: Container[int] = ()) -> Tally:
        written, held_out = Written(), set(task.held_out)
        texts = (item for item in self.reader.read(task, superseded) if isinstance(item, Text))
        documents = list(encode_texts(texts, _load_encoder(self.tokenizer)))
        if changes := [document.change for document in documents if document.change]:
            written.changed, written.first_change = len(changes), f'"{task.dataset}", at {changes[0]}'
        # Sorted by cell, a selection is a few ranges. Sorted by draw within it, any run is a fair sample.
        documents.sort(key=lambda document: (_cell_order(document.cell), document.draw))
        for side in (False, True):
            if chosen := [document for document in documents if (document.draw in held_out) == side]:
                written.files.append(self._publish(task, chosen, side))
        paths = [
            file.file.path + suffix
            for file in written.files
            for suffix in (".bin", ".idx", ".hashes", ".bytes")[: 3 + file.held_out]
        ]
        files = {path: [storage.stat(storage.join(self.output, path)).size] for path in paths}
        return {"results": {task.name: [written.model_dump_json()]}, "files": files}

    def _publish(self, task: Task, documents: list[_Encoded], held_out: bool) -> SortedFile:
        """The name comes from the content, so no run can change a file that a written or a recipe names."""
        digest = xxhash.xxh3_64(self.tokenizer.sha256.encode())
        for document in documents:
            digest.update(document.tokens.data)
        label = re.sub(r"[^\w-]+", "-", task.dataset, flags=re.ASCII)[:60]
        path = f"{TOKEN_FOLDERS[held_out]}/{label}-{task.domain}-{digest.hexdigest()}"
        file = write_token_file(
            storage.join(self.output, path),
            (document.tokens for document in documents),
            self.tokenizer.vocab_size,
            [document.text_bytes for document in documents] if held_out else None,
        )
        runs = []
        for cell, run in groupby(documents, attrgetter("cell")):
            lengths = [len(document.tokens) for document in run]
            runs.append((cell, len(lengths), sum(lengths)))
        return SortedFile(file.model_copy(update={"path": path}), held_out, runs)


def encode_texts(texts: Iterable[Text], encoder: Encoder) -> Iterator[_Encoded]:
    for batch in _batches(texts):
        for (cell, text), tokens in zip(batch, encoder.encode([text for _, text in batch]), strict=True):
            content = text.encode()
            yield _Encoded(cell, draw_of(content), len(content), tokens, encoder.find_change(text, tokens))


def _batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    batch: list[Text] = []
    characters = 0
    for item in texts:
        batch.append(item)
        characters += len(item.text)
        if characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


@functools.lru_cache(maxsize=1 << 16)
def _cell_order(cell: Cell) -> tuple[tuple[bool, object], ...]:
    return tuple((value is None, value) for value in cell)
