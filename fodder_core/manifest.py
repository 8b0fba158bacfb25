"""`manifest.json`: what a curated folder holds. Readers follow it, never a glob."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.schema import CAPABILITIES, DOMAINS, MODALITIES, AnyDomain
from fodder_core.versioned import read_model

FORMAT_VERSION = 2
"""Version 1 has absolute paths, no `stages` or `columns`, and no languages or lines in `keys/`."""
MANIFEST_NAME = "manifest.json"
REMOVED_INPUT = "(removed)"
"""Stands for the name of an input whose records have all been removed."""
_STAGES_OF_VERSION_1 = (
    *("read", "safety", "extract", "language", "url_dedup", "minhash", "line_dedup"),
    *("heuristics", "decontamination", "quality", "filters", "pii"),
)

ShardKind = Literal["corpus", "dropped", "signals", "keys", "superseded", "jsonl", "removed", "webdataset"]
KindName = Literal["documents", "dialogues", "media"]


class Folders(NamedTuple):
    """The curated folders of one kind of record."""

    command: str
    record: str
    domains: tuple[str, ...]


FOLDERS: dict[KindName, Folders] = {
    "documents": Folders("curate", "document", DOMAINS),
    "dialogues": Folders("chat curate", "dialogue", CAPABILITIES),
    "media": Folders("media curate", "record", MODALITIES),
}


class Shard(BaseModel):
    """One published file. A `superseded` shard lists by `id` the documents of earlier folders to leave out."""

    path: str
    """Relative to the curated folder."""
    kind: ShardKind
    domain: AnyDomain | None = None
    rows: int
    bytes: int
    sha256: str

    @property
    def numbers(self) -> list[str]:
        """Its part and its place in that, as its name spells them."""
        return storage.name(self.path).partition(".")[0].split("-")[1:3]


class Counts(BaseModel):
    """`records` = `kept` + `dropped`. `skipped` counts what was never a candidate, such as requests."""

    records: int = 0
    kept: int = 0
    dropped: int = 0
    skipped: int = 0


class Input(BaseModel):
    path: str
    dataset: str | None = None
    bytes: int
    records: int = 0
    skipped: int = 0
    damaged: int = 0


class UsedList(BaseModel):
    """A list of sites or words that documents were checked against."""

    name: str
    version: str = ""
    sha256: str
    """Of its entries as they were compiled, so the same however its files were packed."""
    licence: str = ""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: KindName = "documents"
    config: dict[str, Any] = {}
    inputs: list[Input] = []
    limit: int | None = None
    against: list[str] = []
    """The earlier folders that this one was deduplicated against."""
    models: dict[str, str] = {}
    """Each model's role, and the SHA-256 of its content."""
    lists: list[UsedList] = []
    stages: list[str] = []
    """The values that `stage` can have, in the order of the funnel."""
    columns: dict[str, str] = {}
    """The columns that the user's own stages and models added, each with its stage."""
    input_columns: list[str] = []
    """The columns of `corpus/` that came with the input."""
    fixed_domains: list[tuple[str, AnyDomain]] = []
    """Each `NAME:DOMAIN` that an input was given, here or in a curated folder that this was made from."""
    shards: list[Shard] = []
    counts: Counts = Counts()
    warnings: list[str] = []
    before_removals: list[str] = []
    """The checksum that the corpus had before each `fodder remove`, by which its token folders know it."""

    @property
    def is_selection(self) -> bool:
        """Whether `fodder select` made it."""
        return self.stages == ["read", "select"]

    def shards_of(self, kind: ShardKind) -> list[Shard]:
        return [shard for shard in self.shards if shard.kind == kind]


def read_manifest(folder: str, kind: KindName | None = None) -> Manifest:
    """With `kind`, a folder of other records is refused."""
    path = storage.join(folder, MANIFEST_NAME)
    if not storage.exists(path):
        raise FodderError(f"{folder} has no {MANIFEST_NAME}, so it is not a finished output of `fodder curate`.")
    manifest = read_model(Manifest, path, FORMAT_VERSION, "manifest")
    if manifest.format_version == 1:
        manifest.stages = [name for name in _STAGES_OF_VERSION_1 if name != "filters" or manifest.config.get(name)]
    if kind not in (None, manifest.kind):
        raise FodderError(
            f"{storage.redact(folder)} holds the {manifest.kind} of `fodder {FOLDERS[manifest.kind].command}`. "
            f"Name a folder of {kind} here."
        )
    return manifest


def write_manifest(folder: str, manifest: Manifest) -> None:
    storage.write_bytes(storage.join(folder, MANIFEST_NAME), manifest.model_dump_json(indent=1).encode())
