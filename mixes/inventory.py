"""The inventory of a tokenized folder: how many unique tokens each cell has, and where they lie.

A corpus has thousands of cells, so a cell is not a file. Each token file is sorted by cell, and `segments.npy` has a
row for each run of one cell in one file. `inventory.json` has the totals.
"""

import difflib
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.documents import Part, merge_ranges
from mixes.freshness import check_inventory_fresh
from mixes.inventory_file import INVENTORY_NAME, CellCount, InventoryFile, read_inventory_file
from mixes.recipe import Source, TokenizerInfo
from mixes.selection import Cell, Dimension, Selection
from mixes.stored import save_json
from mixes.token_files import TokenFile

SEGMENTS_NAME = "segments.npy"
DEFAULT_FOLDER = "tokens"
"""Where `fodder tokenize` writes inside a curated folder."""

_SEGMENT = np.dtype(
    [("file", "<i4"), ("cell", "<i4"), ("held_out", "?"), ("start", "<i4"), ("documents", "<i4"), ("tokens", "<i8")]
)
_DOMAIN_ORDER = {"general": 0, "reasoning": 1, "code": 2, "multilingual": 3}


class SortedFile(NamedTuple):
    """A token file, and the cell, document count and token count of each of its runs, in order."""

    file: TokenFile
    held_out: bool
    runs: list[tuple[Cell, int, int]]


@dataclass(frozen=True, eq=False)
class Inventory:
    tokenizer: TokenizerInfo
    cells: list[Cell]
    files: list[TokenFile]
    segments: np.ndarray
    left_out: dict[str, int]
    warnings: list[str]

    def counts(self, of: str = "tokens", held_out: bool = False) -> np.ndarray:
        """Each cell's `tokens` or `documents`, for training or for validation."""
        return self._counts[of][int(held_out)]

    @cached_property
    def _counts(self) -> dict[str, np.ndarray]:
        bins, size = self.segments["held_out"] * len(self.cells) + self.segments["cell"], 2 * len(self.cells)
        sums = {of: np.bincount(bins, self.segments[of], size) for of in ("tokens", "documents")}
        return {of: counts.astype(np.int64).reshape(2, -1) for of, counts in sums.items()}

    @cached_property
    def _columns(self) -> dict[str, tuple[list[Any], np.ndarray]]:
        """For each dimension, its values, and each cell's place among them. Values are few, and cells many."""
        columns = {}
        for by, values in zip(Cell._fields, zip(*self.cells, strict=True), strict=True):
            places = {value: place for place, value in enumerate(dict.fromkeys(values))}
            columns[by] = list(places), np.array([places[value] for value in values])
        return columns

    def mask(self, selection: Selection) -> np.ndarray:
        """Which cells the selection holds."""
        accepted = [
            np.array([selection.accepts(by, value) for value in values])[places]
            for by, (values, places) in self._columns.items()
        ]
        return np.logical_and.reduce(accepted)

    def unique_tokens(self, selection: Selection) -> int:
        return int(self.counts()[self.mask(selection)].sum())

    def totals(self, by: Dimension, of: str = "tokens", held_out: bool = False) -> dict[Any, int]:
        """The counts for each value of a dimension, largest first. None stands for unknown."""
        values, places = self._columns[by]
        sums = np.bincount(places, self.counts(of, held_out))
        return {values[place]: int(sums[place]) for place in np.argsort(-sums, kind="stable")}

    def tokens_by_domain(self, scale: np.ndarray) -> dict[str, float]:
        """The training tokens of each domain, with each cell's multiplied by its `scale`, such as a `mask`."""
        domains, places = self._columns["domain"]
        return dict(zip(domains, np.bincount(places, self.counts() * scale).tolist(), strict=True))

    def selections(self, by: Dimension = "domain") -> dict[str, Selection]:
        """One selection for each dataset, domain, language or topic that has training tokens."""
        names = [name or "unknown" for name, tokens in self.totals(by).items() if tokens]
        if by == "domain":
            names.sort(key=lambda name: _DOMAIN_ORDER.get(name, len(_DOMAIN_ORDER)))
        return {name: Selection.model_validate({by: name}) for name in names}

    def sources(self, selections: Mapping[str, Selection] | None = None) -> dict[str, Source]:
        """Resolve selections to files. Without any, each domain is a source."""
        return {name: self._source(name, selection) for name, selection in (selections or self.selections()).items()}

    def check_names(self, by: Dimension, names: Iterable[str]) -> None:
        """Refuse a name that no cell has, since a misspelt one would select or exclude nothing in silence."""
        known = {(name or "unknown").casefold(): name or "unknown" for name in self.totals(by)}
        for name in names:
            if name.casefold() not in known:
                nearest = [known[key] for key in difflib.get_close_matches(name.casefold(), known, n=8, cutoff=0)]
                raise FodderError(f'The inventory has no {by} "{name}". The nearest are: {", ".join(nearest)}.')

    def check_selection(self, name: str, selection: Selection) -> None:
        self.check_names("dataset", selection.dataset or [])
        self.check_names("domain", selection.domain or [])
        self.check_names("language", (selection.language or []) + (selection.exclude_language or []))
        self.check_names("topic", (selection.topic or []) + (selection.exclude_topic or []))
        if not self.unique_tokens(selection):
            conditions = selection.model_dump_json(exclude_none=True)
            raise FodderError(f'The source "{name}" is empty: no training document meets {conditions}. Widen it.')

    def _source(self, name: str, selection: Selection) -> Source:
        self.check_selection(name, selection)
        rows = self.segments[self.mask(selection)[self.segments["cell"]]]
        training, validation = self._parts(rows[~rows["held_out"]]), self._parts(rows[rows["held_out"]])
        return Source(selection=selection, files=training, validation=validation)

    def _parts(self, rows: np.ndarray) -> list[Part]:
        parts = []
        for runs in np.split(rows, np.flatnonzero(np.diff(rows["file"])) + 1) if len(rows) else []:
            ranges = zip(runs["start"].tolist(), (runs["start"] + runs["documents"]).tolist(), strict=True)
            file, tokens = self.files[runs["file"][0]], int(runs["tokens"].sum())
            parts.append(Part(file=file, ranges=merge_ranges(ranges), tokens=tokens))
        return parts


def build_inventory(
    tokenizer: TokenizerInfo,
    sorted_files: Iterable[SortedFile],
    left_out: Mapping[str, int] | None = None,
    warnings: Sequence[str] = (),
) -> Inventory:
    numbers: dict[Cell, int] = {}
    files, segments = [], [np.empty(0, _SEGMENT)]
    for number, (file, held_out, runs) in enumerate(sorted_files):
        rows, start = [], 0
        for cell, documents, tokens in runs:
            rows.append((number, numbers.setdefault(cell, len(numbers)), held_out, start, documents, tokens))
            start += documents
        files.append(file)
        segments.append(np.array(rows, _SEGMENT))
    return Inventory(tokenizer, list(numbers), files, np.concatenate(segments), dict(left_out or {}), list(warnings))


def save_inventory(inventory: Inventory, folder: str) -> None:
    segments_path = storage.join(folder, SEGMENTS_NAME)
    content = io.BytesIO()
    np.save(content, inventory.segments)
    storage.write_bytes(segments_path, content.getvalue())
    columns = [inventory.counts(of, held_out).tolist() for held_out in (False, True) for of in ("documents", "tokens")]
    cells = [
        CellCount(**dict(zip(CellCount.model_fields, (*cell, *counts), strict=True)))
        for cell, *counts in zip(inventory.cells, *columns, strict=True)
    ]
    stored = InventoryFile(
        tokenizer=inventory.tokenizer,
        left_out=inventory.left_out,
        warnings=inventory.warnings,
        segments_sha256=storage.sha256(segments_path),
        cells=cells,
        files=inventory.files,
    )
    save_json(stored, storage.join(folder, INVENTORY_NAME))


def load_inventory(*folders: str) -> Inventory:
    """Read the outputs of one or more runs of `fodder tokenize` with the same tokenizer, as one inventory."""
    inventories = [_load_one(str(folder)) for folder in folders]
    first = inventories[0].tokenizer
    for folder, inventory in zip(folders, inventories, strict=True):
        if (inventory.tokenizer.sha256, inventory.tokenizer.eos_id) != (first.sha256, first.eos_id):
            raise FodderError(f"{folders[0]} and {folder} have different tokenizers. Tokenize both with one.")
    return _combine(inventories)


def _load_one(folder: str) -> Inventory:
    folder = folder.removesuffix(INVENTORY_NAME) or "."
    places = (folder, storage.join(folder, DEFAULT_FOLDER))
    found = next((place for place in places if storage.exists(storage.join(place, INVENTORY_NAME))), None)
    if found is None:
        raise FodderError(f"{folder} has no {INVENTORY_NAME}, so it is not a finished output of `fodder tokenize`.")
    stored = read_inventory_file(storage.join(found, INVENTORY_NAME))
    check_inventory_fresh(stored, found)
    segments_path = storage.join(found, SEGMENTS_NAME)
    if storage.sha256(segments_path) != stored.segments_sha256:
        raise FodderError(f"{segments_path} does not belong to its {INVENTORY_NAME}. Run `fodder tokenize` again.")
    segments = np.load(io.BytesIO(storage.read_bytes(segments_path)), allow_pickle=False)
    cells = [Cell(*(getattr(count, name) for name in Cell._fields)) for count in stored.cells]
    return Inventory(stored.tokenizer, cells, stored.files, segments, stored.left_out, stored.warnings)


def _combine(inventories: Sequence[Inventory]) -> Inventory:
    numbers: dict[Cell, int] = {}
    files: list[TokenFile] = []
    segments, left_out = [], Counter[str]()
    for inventory in inventories:
        if twice := {file.sha256 for file in files} & {file.sha256 for file in inventory.files}:
            path = next(file.path for file in inventory.files if file.sha256 in twice)
            raise FodderError(f"The tokens of {path} are given twice, and would count as unique. Name them once.")
        rows = inventory.segments.copy()
        rows["cell"] = np.array([numbers.setdefault(cell, len(numbers)) for cell in inventory.cells])[rows["cell"]]
        rows["file"] += len(files)
        segments.append(rows)
        files += inventory.files
        left_out.update(inventory.left_out)
    warnings = [warning for inventory in inventories for warning in inventory.warnings]
    return Inventory(inventories[0].tokenizer, list(numbers), files, np.concatenate(segments), dict(left_out), warnings)
