"""The format of `inventory.json`."""

from pydantic import Field

from fodder_core import storage
from mixes.recipe import TokenizerInfo
from mixes.stored import Stored, load_json
from mixes.token_files import TokenFile

FORMAT_VERSION = 2
"""Version 1 has no `inputs`, and its training files may hold copies of its validation text."""
INVENTORY_NAME = "inventory.json"


class CellCount(Stored):
    dataset: str
    domain: str
    language: str | None = None
    quality: int | None = None
    year: int | None = None
    topic: str | None = None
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


def current_inventory(folder: str) -> InventoryFile | None:
    address = storage.join(folder, INVENTORY_NAME)
    return read_inventory_file(address) if storage.exists(address) else None


def earlier_inventories(folder: str) -> list[str]:
    """The addresses of the inventories that reruns replaced. They say where the files of older recipes came from."""
    names = {file.path.rpartition("/")[2] for file in storage.list_files(storage.join(folder, "earlier"))}
    return [storage.join(folder, "earlier", name) for name in sorted(names) if name.endswith(".json")]
