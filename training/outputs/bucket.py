"""A copy of a run's folder in a bucket, from which the run can go on when its disk is lost. Needs no torch.

A bucket can't rename, so `run.json` is written last and deleted first: it vouches for the files beside it.
"""

import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fodder_core import locks, storage
from fodder_core.errors import FodderError
from fodder_core.notices import notify
from fodder_core.storage.store import in_parallel
from training.outputs import folders
from training.outputs.records import RunSummary, read_summary

_LOGS = (folders.METRICS_NAME, folders.EVENTS_NAME, folders.RECIPE)
_RECORD_FOLDERS = (folders.SPIKES, folders.FAULTS, "reference", "tensorboard")
_CHECKPOINT_FILE = re.compile(rf"{folders.CHECKPOINTS}/step-(\d+)/[^/]+")
# A killed run's lease lasts two minutes, and a restart often comes sooner.
_LEASE_PAUSES = (5,) * 26


class Bucket:
    def __init__(self, address: str, run: Path, keep: int, reach: int) -> None:
        self.address, self._run = address.rstrip("/"), run
        self._keep, self._reach = keep, reach

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep a second run out, and tidy up after one that was killed."""
        with ExitStack() as stack:
            for waited, pause in enumerate((*_LEASE_PAUSES, None)):
                try:
                    stack.enter_context(locks.hold(self.address))
                    break
                except FodderError as error:
                    if pause is None or not str(error).startswith("Another run"):
                        raise
                    if not waited:
                        notify(f"Another run holds {self.address}. Waiting, in case it has been killed.")
                    time.sleep(pause)
            stored = self._list()
            ours = (folders.CHECKPOINTS, folders.EXPORT, *_LOGS)
            if folders.SUMMARY_NAME not in stored and any(name.partition("/")[0] in ours for name in stored):
                raise FodderError(
                    f"{self.address} holds a model, checkpoints or metrics, but no {folders.SUMMARY_NAME}. "
                    "Choose a new checkpoints.bucket."
                )
            self._prune(stored, _whole_steps(stored))
            yield

    def saved_run(self) -> RunSummary | None:
        """The summary of the run in it, if that has saved anything."""
        stored = self._list()
        if folders.SUMMARY_NAME not in stored:
            return None
        summary = read_summary(self.address)
        return summary if summary.status == "finished" or _whole_steps(stored) else None

    def fetch(self, saved: RunSummary) -> None:
        """Bring the folder up to the bucket, unless it is as far on itself."""
        stored = self._list()
        steps, is_finished = _whole_steps(stored), saved.status == "finished"
        if self._is_finished() or (not is_finished and max(self._own_steps(), default=0) >= steps[-1]):
            return
        notify(f"Fetching the run from {self.address}")
        # The summary comes first, as a folder with logs and none is refused, and the model last, as it says "done".
        self._download([folders.SUMMARY_NAME], "", self._run)
        self._download([name for name in stored if _is_record(name)], "", self._run)
        needed = steps[len(folders.find_outdated(steps, 1, self._reach)) :]
        wholes = [folders.checkpoint_path(self._run, step) for step in needed]
        for whole in (*wholes, *[self._run / folders.EXPORT] * is_finished):
            prefix = f"{self._name(whole)}/"
            if names := [name for name in stored if name.startswith(prefix)]:
                self._download(names, prefix, folders.partial(whole))
                folders.publish(whole)

    def upload(self, paths: Iterable[Path]) -> None:
        in_parallel(lambda path: _copy(str(path), self._locate(self._name(path))), list(paths))

    def mirror(self) -> None:
        """Bring the bucket up to the folder: its records, its newest checkpoint and its finished model."""
        run, stored, steps = self._run, self._list(), self._own_steps()

        def missing(*parts: Path) -> list[Path]:
            files = (Path(file.path) for part in parts for file in storage.list_files(str(part)))
            return [path for path in files if stored.get(self._name(path)) != path.stat().st_size]

        logs = [run / name for name in _LOGS if (run / name).exists()]
        self.upload([*logs, *missing(*(run / name for name in _RECORD_FOLDERS))])
        if steps:
            newest = folders.checkpoint_path(run, steps[-1])
            if steps[-1] not in _whole_steps(stored):
                self.upload(path for path in missing(newest) if path.name != folders.SUMMARY_NAME)
            self.upload([newest / folders.SUMMARY_NAME])
        if self._is_finished():
            self.upload(missing(run / folders.EXPORT))
        self.upload([run / folders.SUMMARY_NAME])
        if steps:
            kept = [*(step for step in _whole_steps(stored) if step < steps[-1]), steps[-1]]
            self._prune(stored, kept[len(folders.find_outdated(kept, self._keep, self._reach)) :])

    def _prune(self, stored: Iterable[str], kept: list[int]) -> None:
        """Delete all that there is of other checkpoints."""
        names = [name for name in stored if (match := _CHECKPOINT_FILE.fullmatch(name)) and int(match[1]) not in kept]
        for are_summaries in (True, False):
            storage.remove_all(self._locate(name) for name in names if _is_summary(name) == are_summaries)

    def _is_finished(self) -> bool:
        return (self._run / folders.EXPORT).exists() and read_summary(self._run).status == "finished"

    def _own_steps(self) -> list[int]:
        return [folders.checkpoint_step(path) for path in folders.list_checkpoints(self._run)]

    def _download(self, names: list[str], prefix: str, folder: Path) -> None:
        in_parallel(lambda name: _copy(self._locate(name), str(folder / name.removeprefix(prefix))), names)

    def _list(self) -> dict[str, int]:
        """The size of each file, by its name within the run. No name leads out of the run's folder."""
        sizes = {file.path.removeprefix(f"{self.address}/"): file.size for file in storage.list_files(self.address)}
        return {name: size for name, size in sizes.items() if not {"", ".", ".."} & set(name.split("/"))}

    def _name(self, path: Path) -> str:
        return path.relative_to(self._run).as_posix()

    def _locate(self, name: str) -> str:
        return storage.join(self.address, name)


def _is_record(name: str) -> bool:
    return name in _LOGS or name.partition("/")[0] in _RECORD_FOLDERS


def _is_summary(name: str) -> bool:
    return storage.name(name) == folders.SUMMARY_NAME


def _whole_steps(names: Iterable[str]) -> list[int]:
    return sorted(int(match[1]) for name in filter(_is_summary, names) if (match := _CHECKPOINT_FILE.fullmatch(name)))


def _copy(source: str, target: str) -> None:
    with storage.open_read(source) as content, storage.publish(target) as file:
        shutil.copyfileobj(content, file, 1 << 23)
