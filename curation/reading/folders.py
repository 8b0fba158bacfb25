"""The files below a folder that fit a glob, on a disk or in a store, without Fodder's own earlier outputs."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from curation.reading.documents import is_document, may_be_claimed
from curation.reading.formats import format_of_folder
from curation.reading.trees import MARKER, list_tree
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import MANIFEST_NAME
from fodder_core.summary import SUMMARY_NAME

WILDCARD = re.compile(r"[*?[]")

# A training run or an experiment may share its folder with the user's files, so only these names are left out.
_TRAINING_RUN = {"trained-recipe.json", "run.json", "metrics.jsonl", "report.html", "checkpoints", "model"}
_EXPERIMENT = {
    *("experiment.json", "law.json", "recipe.json", "report.html", "runs.csv", "jobs.txt"),
    *("runs", "tokenizer", "tokens"),
}
_JOB_FOLDER = re.compile(r".+-[0-9a-f]{10}")

Glob = tuple[str, ...]
"""The parts of a glob that are still to match. With none left, all below is taken."""


class Folder:
    """A remote folder is listed once. A local one is entered only where the glob leads."""

    def __init__(self, address: str, domain: str | None = None, has_trees: bool = True) -> None:
        self.address = address.rstrip("/") or "/"
        self.outputs: list[str] = []
        """The earlier outputs that `files` has passed over, whole ones first."""
        self.trees: dict[str, str] = {}
        """The format of each folder that `files` has given as one file."""
        self._domain, self._has_trees = domain, has_trees
        self._is_local = storage.is_local(address)
        self._listed: dict[str, storage.FileInfo] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        for file in [] if self._is_local else storage.list_files(address):
            self._listed[file.path] = file
            path = file.path
            while len(path) > len(self.address):
                path, _, name = path.rpartition("/")
                self._children[path].add(name)

    @property
    def is_output(self) -> bool:
        """A copy that was handed on may have lost its hidden files."""
        names = self._names(self.address)
        return MARKER in names or {MANIFEST_NAME, SUMMARY_NAME, "corpus"}.issubset(names)

    def files(self, glob: Glob = ()) -> list[storage.FileInfo]:
        return list(self._walk(self.address, {glob}, frozenset()))

    def _walk(self, folder: str, globs: set[Glob], above: frozenset[str], tree: str = "") -> Iterator[storage.FileInfo]:
        """Below a `tree`, only the documents that its reader leaves."""
        real = os.path.realpath(folder) if self._is_local else folder
        if real in above:  # A link that leads back up.
            return
        names = self._names(folder)
        written = names if above and MARKER in names else self._written_by_run(folder, names)
        if self._has_trees and globs == {()} and not (written or tree) and (whole := self._as_tree(folder, names)):
            yield whole
            if self._domain == "code":
                return
            tree = folder
        for name in sorted(names):
            path = storage.join(folder, name)
            if not (rest := {after for glob in globs for after in _after(glob, name)}):
                continue
            if name in written and not any(glob[:1] == (name,) for glob in globs):
                self.outputs.insert(0 if MARKER in names else len(self.outputs), folder)
                continue
            is_wanted = not tree or is_document(path[len(tree) :].lstrip("/"), self.trees[tree], self._domain)
            yield from self._walk(path, rest, above | {real}, tree) if self._is_folder(path, is_wanted) else ()
            if () in rest and is_wanted and (file := self._file(path)):
                yield file

    def _as_tree(self, folder: str, names: Collection[str]) -> storage.FileInfo | None:
        entries = [name + "/" * self._is_folder(storage.join(folder, name), strict=False) for name in names]
        if not (format := format_of_folder(entries, self._domain)):
            return None
        files = list_tree(folder)
        if not may_be_claimed(sizes := {path: file.size for path, file in files.items()}, format, self._domain):
            return None
        self.trees[folder] = format
        version = hashlib.sha256(ascii([(path, file.size, file.version) for path, file in files.items()]).encode())
        own = sum(size for path, size in sizes.items() if not is_document(path, format, self._domain))
        return storage.FileInfo(folder, own, version.hexdigest())

    def _written_by_run(self, folder: str, names: Collection[str]) -> Collection[str]:
        if "trained-recipe.json" in names and "run.json" in names:
            return _TRAINING_RUN
        runs = storage.join(folder, "runs")
        jobs = filter(_JOB_FOLDER.fullmatch, self._names(runs) if "runs" in names else ())
        return _EXPERIMENT if any("job.json" in self._names(storage.join(runs, job)) for job in jobs) else ()

    def _names(self, folder: str) -> Collection[str]:
        if not self._is_local:
            return self._children.get(folder, ())
        try:
            return set(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except OSError as error:
            raise FodderError(f"Can't read the folder {folder}: {error.strerror}.") from error

    def _is_folder(self, path: str, strict: bool = True) -> bool:
        if not self._is_local:
            return path in self._children
        if strict and os.path.islink(path) and not os.path.exists(path):
            raise dangling_link(path)
        return os.path.isdir(path)

    def _file(self, path: str) -> storage.FileInfo | None:
        if self._is_local:
            return storage.stat(path) if os.path.isfile(path) else None
        return self._listed.get(path)


def dangling_link(path: str) -> FodderError:
    return FodderError(
        f"{path} is a link to {os.readlink(path)}, which is not there. Restore that, or delete the link."
    )


def _after(glob: Glob, name: str) -> Iterator[Glob]:
    """What may be left of a glob below `name`. As in a shell, only a dot matches the dot of `.git` or `.DS_Store`."""
    hidden = name.startswith(".")
    if not glob or glob[0] == "**":
        yield from () if hidden or not name else (glob,)
        yield from _after(glob[1:], name) if glob else ()
    elif (name == glob[0] or fnmatchcase(name, glob[0])) and (glob[0].startswith(".") or not hidden):
        yield glob[1:]
