"""The token files of an export. Other trainers read whole files only, and only so many, so some are copies."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.documents import Documents, Part
from mixes.recipe import Recipe
from mixes.token_files import SUFFIXES, write_token_file

_COPY_TOKENS = 1 << 31
_COPY_NAME = re.compile(r"\d+-[\w-]*-([0-9a-f]{12})")


@dataclass(frozen=True)
class WholeFile:
    path: str
    tokens: int
    copied_from: Sequence[Part] = ()
    """Nothing, for a token file that is used where it lies."""


Files = dict[str, list[WholeFile]]
"""By source."""


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name)[:60]


def plan_files(recipe: Recipe, folder: str, fewest_tokens: int) -> tuple[Files, Files]:
    """The training and the validation files. Parts of files are copied, and files under `fewest_tokens` are joined."""
    training, validation = {}, {}
    for number, (name, source) in enumerate(recipe.sources.items(), 1):
        prefix = storage.join(folder, "data", f"{number}-{file_name(name)}")
        if any(stage.weights.get(name) for stage in recipe.stages):
            whole = [part for part in source.files if part.is_whole_file and part.tokens >= fewest_tokens]
            rest = [part for part in source.files if not part.is_whole_file or part.tokens < fewest_tokens]
            if len(rest) == 1 and rest[0].is_whole_file:
                whole.append(rest.pop())
            training[name] = [WholeFile(part.file.path, part.tokens) for part in whole]
            training[name] += _copies(rest, prefix, fewest_tokens)
        if source.validation:
            validation[name] = list(_copies(source.validation, f"{prefix}-validation", fewest_tokens))
    return training, validation


def _copies(parts: list[Part], prefix: str, fewest_tokens: int) -> Iterator[WholeFile]:
    """A copy is named after what it holds, so that no export changes a file of an earlier one."""
    start = tokens = 0
    for stop, part in enumerate(parts, 1):
        tokens += part.tokens
        if tokens >= max(_COPY_TOKENS, fewest_tokens) or stop == len(parts):
            content = json.dumps([(held.file.sha256, held.ranges) for held in parts[start:stop]])
            yield WholeFile(f"{prefix}-{hashlib.sha256(content.encode()).hexdigest()[:12]}", tokens, parts[start:stop])
            start, tokens = stop, 0


@contextmanager
def write_copies(copies: list[WholeFile], folder: str, vocab_size: int) -> Iterator[None]:
    """If the copying or the block fails, the copies that are new are removed."""
    before = set(_data_files(folder))
    try:
        for copy in copies:
            write_token_file(copy.path, Documents(copy.copied_from), vocab_size)
        yield
    except BaseException:
        with suppress(FodderError, OSError):
            storage.remove_all({path for copy in copies for path in _files_of(copy.path)} - before)
        raise


def remove_unused_copies(copies: list[WholeFile], folder: str) -> None:
    """Those of earlier exports that no configuration in the folder names any more."""
    found = {path.removesuffix(".hashes") for path in _data_files(folder) if path.endswith(".hashes")}
    names = {prefix: _COPY_NAME.fullmatch(storage.name(prefix)) for prefix in found - {copy.path for copy in copies}}
    # Only the hash is sought, since JSON and YAML escape letters that a source's name may have.
    if hashes := {prefix: name[1].encode() for prefix, name in names.items() if name}:
        paths = (file.path for file in storage.list_files(folder) if file.path.endswith((".json", ".yml", ".yaml")))
        named = {held for path in paths for held in re.findall(rb"-([0-9a-f]{12})\b", storage.read_bytes(path))}
        storage.remove_all([path for prefix in hashes if hashes[prefix] not in named for path in _files_of(prefix)])


def _data_files(folder: str) -> list[str]:
    return [file.path for file in storage.list_files(storage.join(folder, "data"))]


def _files_of(prefix: str) -> list[str]:
    return [f"{prefix}.{suffix}" for suffix in SUFFIXES]
