"""Where a run keeps its checkpoints and its export, and how a folder comes to appear whole. Needs no torch."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.locks import lock_file

SUMMARY_NAME = "run.json"
METRICS_NAME = "metrics.jsonl"
EVENTS_NAME = "events.jsonl"
SPIKES = "spikes"
FAULTS = "faults"
CHECKPOINTS = "checkpoints"
EXPORT = "model"
# Not recipe.json, which may be the user's own file in the same folder.
RECIPE = "trained-recipe.json"

_CHECKPOINT_NAME = re.compile(r"step-(\d+)")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def checkpoint_path(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step:08d}"


def list_checkpoints(run: Path) -> list[Path]:
    """The whole ones, oldest first."""
    paths = [path for path in (run / CHECKPOINTS).glob("step-*") if _CHECKPOINT_NAME.fullmatch(path.name)]
    return sorted(paths, key=checkpoint_step)


def checkpoint_step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("step-"))


def find_outdated(steps: Sequence[int], keep: int, reach: int) -> Sequence[int]:
    """Of checkpoints' steps in order, those that can go. A rollback needs one `reach` steps older than the newest."""
    return steps[: -max(keep, 1 + sum(step > steps[-1] - reach for step in steps))]


def find_checkpoint(folder: Path) -> Path | None:
    """The folder itself if it is a checkpoint, or else the newest of the run in it."""
    if (folder / SUMMARY_NAME).is_file() and any(folder.glob("*.safetensors")):
        return folder
    return next(reversed(list_checkpoints(folder)), None)


def has_saved(run: Path) -> bool:
    return bool(find_checkpoint(run) or local_export(run))


def local_export(folder: Path) -> Path | None:
    return next((path for path in (folder, folder / EXPORT) if (path / "config.json").is_file()), None)


def find_recipe(model: Path) -> Path | None:
    """The recipe of a run, given the run, its export or one of its checkpoints."""
    model = model.resolve()
    run = model.parent if model.name == EXPORT else model.parents[1] if model.parent.name == CHECKPOINTS else model
    return next((folder / RECIPE for folder in (model, run) if (folder / RECIPE).is_file()), None)


def find_export(name: str | Path) -> Path:
    """A folder in Hugging Face's format: `name` itself, the export of the run there, or a download from the hub."""
    if export := local_export(Path(name)):
        return export
    if Path(name).exists() or Path(name).parent.is_dir() or not _HUB_NAME.fullmatch(str(name)):
        raise FodderError(f"There is no model in {name}. Give the output of `fodder train`, or a Hugging Face model.")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(str(name), allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
    except Exception as error:
        # The hub's client raises its own errors, and those of whichever HTTP library its version uses.
        raise FodderError(f"{name} is no folder, and can't be had from the Hugging Face hub: {error}") from error


def name_folder(folder: Path) -> str:
    """Its name. A run's export or checkpoint is named with the run, or all would be called alike."""
    depth = 2 if folder.name == EXPORT else 3 if folder.parent.name == CHECKPOINTS else 1
    return "/".join(folder.parts[1:][-depth:])


def partial(folder: Path) -> Path:
    """Where `folder` is written before it is published, and moved before it is deleted."""
    return folder.with_name(f".{folder.name}.partial")


def publish(folder: Path) -> None:
    """Rename what was written to `partial(folder)`, once it would survive a power cut. It replaces any before it."""
    staged = partial(folder)
    # safetensors makes its files for their owner alone. The folder's mode shows what the umask allows.
    mode = staged.stat().st_mode & 0o666
    for path in staged.iterdir():
        if path.is_file():
            with suppress(PermissionError):  # Some mounts have one mode for all files.
                path.chmod(mode)
        _flush(path)
    _flush(staged)
    replaced = folder.exists() and folder.rename(_replaced(folder))
    staged.rename(folder)
    _flush(folder.parent)
    if replaced:
        shutil.rmtree(replaced)


def discard(folder: Path) -> None:
    shutil.rmtree(folder.rename(partial(folder)))


def _replaced(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.replaced")


def clear_partials(run: Path) -> None:
    """Tidy up after a run that was killed."""
    if (replaced := _replaced(run / EXPORT)).exists():
        if (run / EXPORT).exists():
            shutil.rmtree(replaced)
        else:
            replaced.rename(run / EXPORT)
    for path in (*(run / CHECKPOINTS).glob(".step-*.partial"), *run.glob(partial(run / EXPORT).name)):
        shutil.rmtree(path)


@contextmanager
def claim(run: Path) -> Iterator[None]:
    """Keep a second run out of the folder. The lock goes with the process, however that ends."""
    storage.require_utf8(str(run), "--output")
    run.mkdir(parents=True, exist_ok=True)
    if any(run.glob("*.safetensors")):
        raise FodderError(
            f"{run} is a model or a checkpoint. Choose a new --output, and give this one as --start-from, "
            "or as the --model of `fodder tune`."
        )
    if not (run / SUMMARY_NAME).exists() and any((run / name).exists() for name in (EXPORT, CHECKPOINTS, METRICS_NAME)):
        raise FodderError(f"{run} holds a model, checkpoints or metrics, but no {SUMMARY_NAME}. Choose a new --output.")
    with lock_file(run / ".lock", f"Another run is writing to {run}. Stop it, or choose a new --output."):
        yield


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
