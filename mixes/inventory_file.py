"""The format of `inventory.json`."""

import hashlib
import json

from pydantic import Field

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.recipe import TokenizerInfo
from mixes.stored import Stored, load_json, save_json
from mixes.token_files import TokenFile

FORMAT_VERSION = 2
"""Version 1 has no `inputs` and no `score`, and its training files may hold copies of its validation text."""
INVENTORY_NAME = "inventory.json"
_EARLIER_FOLDER = "earlier"


class CellCount(Stored):
    dataset: str
    domain: str
    language: str | None = None
    quality: int | None = None
    year: int | None = None
    topic: str | None = None
    score: float | None = None
    documents: int
    tokens: int
    validation_documents: int
    validation_tokens: int


class Origin(Stored):
    """A curated folder, or one file of an outside data set, that was tokenized."""

    dataset: str
    domain: str | None = None
    """If the user gave one."""
    name: str
    """The folder's name, or the file's below the input that was named."""
    bytes: int
    corpus_sha256: str | None = None
    """Of a curated folder: its `corpus_checksum`."""
    path: str | None = None
    """Of a curated folder, unless it is local and the tokens are not."""


class InventoryFile(Stored):
    format_version: int = FORMAT_VERSION
    tokenizer: TokenizerInfo
    inputs: list[Origin] = Field(default_factory=list)
    left_out: dict[str, int] = Field(default_factory=dict)
    """Input records that were not tokenized, by reason."""
    warnings: list[str] = Field(default_factory=list)
    segments_sha256: str
    cells: list[CellCount]
    files: list[TokenFile]

    def documents_of(self, dataset: str) -> int:
        return sum(cell.documents + cell.validation_documents for cell in self.cells if cell.dataset == dataset)


def read_inventory_file(address: str) -> InventoryFile:
    return load_json(InventoryFile, address, FORMAT_VERSION, "inventory")


def readable_inventory(address: str) -> InventoryFile | None:
    try:
        return read_inventory_file(address)
    except FodderError:
        return None


def earlier_inventories(folder: str) -> list[str]:
    """The addresses of the inventories that reruns replaced. They say where the files of older recipes came from."""
    files = storage.list_files(storage.join(folder, _EARLIER_FOLDER))
    return [file.path for file in files if file.path.endswith(".json")]


def write_inventory_file(inventory: InventoryFile, folder: str) -> None:
    """The one that it replaces is kept, if that names other files."""
    earlier = readable_inventory(storage.join(folder, INVENTORY_NAME))
    if earlier and (names := _file_names(earlier)) - _file_names(inventory):
        listing = [sorted(names), [origin.corpus_sha256 for origin in earlier.inputs]]
        name = hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]
        # The warnings of version 1 have local paths.
        save_json(earlier.model_copy(update={"warnings": []}), storage.join(folder, _EARLIER_FOLDER, f"{name}.json"))
    save_json(inventory, storage.join(folder, INVENTORY_NAME))


def _file_names(inventory: InventoryFile) -> set[str]:
    return {storage.name(inventory.tokenizer.path), *(storage.name(file.path) for file in inventory.files)}
