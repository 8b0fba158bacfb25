"""`--against`: the keys of earlier curated folders, as blocks that take part in dedup and are never published."""

import os
from collections.abc import Iterator, Sequence

from curation.reading.inputs import stored_shards
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import Manifest, read_manifest
from pipelines.config import Config
from pipelines.engine.planning import ReadTask
from pipelines.engine.workspace import resolve_folder

# Keys made under other values of these settings match nothing.
KEY_SETTINGS = {"minhash": ("shingle_words", "bands", "band_size"), "url_dedup": ("tracking_parameters",)}
_MODEL_SETTINGS = {"dedup": ("model",)}


def plan_earlier(folders: Sequence[str], output: str, config: Config) -> list[ReadTask]:
    """A task for each shard of keys, named by its checksum."""
    tasks: dict[str, ReadTask] = {}
    for folder in map(resolve_folder, folders):
        if folder == resolve_folder(output):
            raise FodderError(f"--against names the output folder {folder}. Give the new crawl a folder of its own.")
        storage.require_utf8(folder, "--against")
        manifest = read_manifest(folder, config.kind.name)
        _check_settings(folder, manifest, config)
        for shard, file in zip(manifest.shards_of("keys"), stored_shards(folder, manifest, "keys"), strict=True):
            tasks[shard.sha256] = ReadTask(f"earlier-{shard.sha256[:20]}", 1, earlier=file.path)
    return [tasks[checksum] for checksum in sorted(tasks)]


def warn_of_earlier(folders: Sequence[str], config: Config) -> Iterator[str]:
    for folder in map(resolve_folder, folders if "line_dedup" in config.kind.stages else ()):
        manifest = read_manifest(folder)
        if "line_dedup" not in config.skip and (
            manifest.format_version == 1 or "line_dedup" in manifest.config["skip"]
        ):
            yield f"{storage.name(folder)} holds no line keys, so its lines were not counted. Curate it again."


def address_from(output: str, earlier: str) -> str:
    """For the manifest: the way from the folder that holds the output, or a mere name if the two share no folder."""
    output, earlier = resolve_folder(output), resolve_folder(earlier)
    if not storage.is_local(earlier):
        return storage.redact(earlier)
    is_near = storage.is_local(output) and os.path.commonpath([output, earlier]) != "/"
    return os.path.relpath(earlier, os.path.dirname(output)) if is_near else storage.name(earlier)


def _check_settings(folder: str, manifest: Manifest, config: Config) -> None:
    ours = config.model_dump(mode="json")
    for section, names in (KEY_SETTINGS | _MODEL_SETTINGS).items():
        for name in (name for name in names if name in ours.get(section, ())):
            # A manifest has only the last part of a path.
            if storage.name(str(theirs := manifest.config[section][name])) != storage.name(str(ours[section][name])):
                raise FodderError(
                    f"{folder} was curated with another {section}.{name}, so its keys can't be compared. "
                    f'Add --set "{section}.{name}={theirs}"'
                )
