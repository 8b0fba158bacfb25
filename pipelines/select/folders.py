"""The curated folders that `fodder select` reads: their tasks, their columns, and what the new folder inherits."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from curation.input_columns.spelling import pack_types
from curation.input_columns.survey import widest
from curation.reading.inputs import stored_shards
from curation.reading.names import name_file, without_folders
from curation.selection import SelectSettings
from fodder_core import storage
from fodder_core.errors import FodderError, name_some
from fodder_core.manifest import MANIFEST_NAME, Input, Manifest, Shard, read_manifest
from fodder_core.shard_files import check_shard
from pipelines.config import Config, stored_config
from pipelines.curate.earlier import KEY_SETTINGS
from pipelines.engine.cache_keys import fingerprint
from pipelines.engine.planning import block_bytes_for
from pipelines.engine.shards import shard_stem
from pipelines.engine.workspace import resolve_folder
from pipelines.stages.read_curated import Part

_JOINED = ("corpus", "signals", "keys")


@dataclass(frozen=True)
class Folder:
    address: str
    manifest: Manifest
    config: Config
    columns: pa.Schema

    @property
    def own(self) -> pa.Schema:
        """The columns that came with its input."""
        return pa.schema(field for field in self.columns if field.name in self.manifest.input_columns)

    @property
    def name(self) -> str:
        return name_file(storage.FileInfo(self.address, 0, "")).name

    @property
    def size(self) -> int:
        return sum(shard.bytes for shard in self.manifest.shards_of("corpus"))

    @property
    def checksum(self) -> str:
        return fingerprint([shard.sha256 for shard in self.manifest.shards])


def open_folders(addresses: Sequence[str], output: str) -> list[Folder]:
    """Each once, in an order that their content alone decides. Those with the most columns come first."""
    places = dict.fromkeys(resolve_folder(address.removesuffix(f"/{MANIFEST_NAME}")) for address in addresses)
    if resolve_folder(output) in places:
        raise FodderError(f"The output {storage.redact(output)} is also an input. Give --output a folder of its own.")
    folders = sorted(map(_open, places), key=lambda each: (-len(each.columns), each.checksum, each.name))
    if len(kinds := {folder.manifest.kind: folder.name for folder in folders}) > 1:
        held = " and ".join(f"{name} holds {kind}" for kind, name in kinds.items())
        raise FodderError(f"{held}, which can't share a folder. Select from each alone.")
    if not any(folder.manifest.counts.kept for folder in folders):
        raise FodderError(f"There is no document to select in {name_some(folder.name for folder in folders)}.")
    return folders


def _open(address: str) -> Folder:
    if not storage.exists(address):
        raise FodderError(f"The input {storage.redact(address)} does not exist. Check the path.")
    manifest = read_manifest(address)
    if manifest.kind == "media":
        raise FodderError(
            f"{storage.redact(address)} holds media, and `fodder select` takes text. Curate again with a higher "
            "quality.min_score, which reuses the scores, or query the index in corpus/."
        )
    config = stored_config(manifest, address)
    for kind in ("signals", "keys", "superseded"):
        stored_shards(address, manifest, kind)
    with storage.open_read(path := stored_shards(address, manifest, "corpus")[0].path) as file:
        try:
            return Folder(address, manifest, config, pq.read_schema(file))
        except (pa.ArrowException, OSError) as error:
            raise FodderError(f"{storage.redact(path)} is damaged. Copy it again, or curate again.") from error


def added_columns(folders: Sequence[Folder]) -> pa.Schema:
    """Those that users' stages and models added to any of the folders."""
    corpus = folders[0].config.kind.corpus
    ours = [pa.schema(field for field in each.columns if field.name not in each.own.names) for each in folders]
    try:
        columns = pa.unify_schemas([corpus, *ours], promote_options="permissive")
    except pa.ArrowException as error:
        raise FodderError(f"The inputs' columns don't fit together. {error}. Select from each alone.") from error
    return pa.schema(field for field in columns if field.name not in corpus.names)


def own_columns(folders: Sequence[Folder]) -> pa.Schema:
    fields, taken = [field for folder in folders for field in folder.own], added_columns(folders).names
    names = dict.fromkeys(field.name for field in fields if field.name not in taken)
    return pa.schema({name: widest(field.type for field in fields if field.name == name) for name in names})


def list_inputs(folders: Sequence[Folder]) -> list[Input]:
    inputs, seen = [], Counter[str]()
    for folder in folders:
        seen[folder.name] += 1
        name = folder.name + f" ({seen[folder.name]})" * (seen[folder.name] > 1)
        inputs.append(Input(path=name, bytes=folder.size, records=folder.manifest.counts.kept))
    return inputs


def plan_parts(folders: Sequence[Folder], with_lists: bool) -> Iterator[Part]:
    block_bytes = block_bytes_for(sum(folder.size for folder in folders))
    for number, folder in enumerate(folders):
        parts: dict[str, list[Shard]] = defaultdict(list)
        for shard in folder.manifest.shards:
            if shard.kind in _JOINED:
                parts[shard.numbers[0]].append(shard)
            elif shard.kind == "superseded" and with_lists:
                parts[shard.path].append(shard)
        for _, shards in sorted(parts.items()):
            yield Part(
                fingerprint(number, block_bytes, [shard.sha256 for shard in shards]),
                sum(shard.rows for shard in shards if shard.kind in ("corpus", "superseded")),
                block_bytes,
                earlier=shards[0].path if shards[0].kind == "superseded" else None,
                address=folder.address,
                folder=number,
                shards=shards,
                input_columns=tuple(folder.own.names),
                column_types=pack_types(folder.own).hex() if folder.own else "",
            )


def copy_lists(folders: Sequence[Folder], output: str) -> Iterator[Shard]:
    """An outdated document stays outdated, whether or not its newer version is chosen."""
    lists = {shard.sha256: (each, shard) for each in folders for shard in each.manifest.shards_of("superseded")}
    for number, (folder, shard) in enumerate(lists.values()):
        check_shard(original := storage.join(folder.address, shard.path), shard)
        path = f"{shard_stem(number, 'superseded')}-000.parquet"
        with storage.open_read(original) as source, storage.publish(storage.join(output, path)) as target:
            shutil.copyfileobj(source, target)
        yield shard.model_copy(update={"path": path})


def inherit_config(folders: Sequence[Folder], settings: SelectSettings) -> Config:
    """The first folder's. A stage counts as skipped if any folder skipped it, so that none is promised in vain."""
    first = folders[0]
    for folder in folders:
        for section, names in KEY_SETTINGS.items():
            for name in names:
                if getattr(getattr(folder.config, section), name) != getattr(getattr(first.config, section), name):
                    raise FodderError(
                        f"{first.name} and {folder.name} were curated with different {section}.{name}, so their "
                        "dedup keys can't share a folder. Select from each alone."
                    )
    stages = {name: stage for folder in folders for name, stage in folder.config.stages.items()}
    skip = tuple(sorted({name for folder in folders for name in folder.config.skip} - {"select"}))
    output = first.config.output.model_copy(update={"dropped_text": False})  # The inputs have what isn't chosen.
    return first.config.model_copy(update={"stages": stages, "skip": skip, "select": settings, "output": output})


def without_paths(value: Any) -> Any:
    """A config of version 1 has the paths of the machine that made it."""
    if isinstance(value, dict):
        return {key: without_paths(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    return without_folders(value) if isinstance(value, str) else value


def warn_of_folders(folders: Sequence[Folder], settings: SelectSettings) -> Iterator[str]:
    first, words = folders[0], set(re.findall(r"\w+", (settings.where or "").lower()))
    for name in (*first.config.kind.corpus.names, *added_columns(folders).names, *own_columns(folders).names):
        if name.lower() in words and (lacking := [each.name for each in folders if name not in each.columns.names]):
            yield f"There is no {name} in {name_some(lacking)}, so --where takes it as null there."
    for folder in folders[1:]:
        theirs, ours = folder.manifest.models, first.manifest.models
        differing = [f"the model {role}" for role in sorted(theirs) if ours.get(role, theirs[role]) != theirs[role]]
        differing += [name for name, part in folder.config if name != "select" and part != getattr(first.config, name)]
        if differing:
            yield (
                f"{first.name} and {folder.name} differ in {name_some(differing)}. Their scores may not be comparable, "
                f"and `explain` shows the limits of {first.name}."
            )
    if old := [folder.name for folder in folders if folder.manifest.format_version == 1]:
        yield f"There are no line keys in {name_some(old)}, so a run --against this folder won't count those lines."
