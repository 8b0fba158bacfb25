"""From the addresses that a user gives to the files they stand for."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from curation.reading.folders import WILDCARD, Folder, Glob, dangling_link
from curation.reading.formats import KNOWN_FORMATS, format_by_name, format_of
from curation.reading.labels import Labelled, parse_label
from curation.reading.listings import is_listing, read_listing
from curation.reading.model import InputFile
from curation.reading.names import name_file, name_uniquely
from curation.reading.sizes import guess_sizes
from curation.stackexchange.users import users_beside
from fodder_core import storage
from fodder_core.errors import FodderError, name_some
from fodder_core.manifest import FOLDERS, MANIFEST_NAME, KindName, Manifest, ShardKind, read_manifest
from fodder_core.notices import notify
from fodder_core.schema import Domain

_WEB = ("http://", "https://")


def find_inputs(arguments: Iterable[str | Labelled], kind: KindName = "documents") -> list[InputFile]:
    """The files that files, folders, globs and listings name, sorted by name, each once.

    A file of no known format is refused where it is named. In a folder it is kept, to be counted as dropped.
    Only a few of many web addresses or listed files are asked for their size: `look_up` asks the others.
    """
    groups: dict[tuple[str | None, Domain | None], dict[str, None]] = defaultdict(dict)
    for argument in arguments:
        address, dataset, domain = (
            parse_label(argument, FOLDERS[kind].domains) if isinstance(argument, str) else argument
        )
        groups[dataset, domain][address] = None
    files: list[InputFile] = []
    for (dataset, domain), named in groups.items():
        on_web = {address for address in named if address.startswith(_WEB) and format_by_name(address)}
        found = [file for address in named if address not in on_web for file in _expand(address, domain, kind)]
        found += guess_sizes(on_web)
        files += [replace(file, dataset=dataset, domain=domain) for file in found] if dataset or domain else found
    return name_uniquely(map(_with_users, files))


def _with_users(file: InputFile) -> InputFile:
    """What is read from a Posts.xml depends on the Users.xml beside it, and so must its version."""
    if not (path := users_beside(file.path)):
        return file
    users = storage.stat(path)
    return replace(file, version=f"{file.version} {users.size} {users.version}")


def _expand(address: str, domain: Domain | None, kind: KindName) -> list[InputFile]:
    domain = domain if kind == "documents" else None  # Dialogues about code are no repository.
    if not address.strip():
        raise FodderError("An input is empty. Name a file, a folder, a glob or an address.")
    if is_local := storage.is_local(address := address.removeprefix("file://")):
        address = os.path.expanduser(address)
    if address.startswith(_WEB) or storage.is_file(address):
        return _named_file(_absolute(address), kind)
    if is_local and os.path.islink(address) and not os.path.exists(address):
        raise dangling_link(address)
    folder, glob = _split_glob(address, domain, kind)
    if not glob and folder.is_output and kind == "dialogues" and (made := _made_dialogues(folder.address)):
        return made
    if not glob and folder.is_output:
        return _corpus_of(folder.address, kind)
    if files := folder.files(glob):
        for output in dict.fromkeys(folder.outputs):
            notify(f"What Fodder wrote in {output} is not read as input.")
        repositories = [storage.redact(path) for path, format in folder.trees.items() if format == "repository"]
        if repositories and domain != "code":
            notify(
                f"Source files are read from {name_some(repositories)}. Pages, texts and rows there are read as in any "
                f"folder, whatever their licence. To read it all as code, write code={storage.redact(address)}"
            )
        return [
            replace(
                name_file(file, None if file.path == folder.address else folder.address),
                tree_format=folder.trees.get(file.path),
            )
            for file in files
        ]
    shown = storage.redact(address)
    if folder.outputs:
        raise FodderError(
            f"{shown} holds only what Fodder wrote, such as {folder.outputs[0]}, which is not read as input. "
            "To read a curated folder, name it itself."
        )
    if is_local and os.path.isdir(address):
        raise FodderError(f"The folder {shown} holds no files. Check the path.")
    if is_local and os.path.exists(address):
        raise FodderError(f"{shown} is a pipe or a device, which can't be read twice. Save it to a file first.")
    raise FodderError(f"The input {shown} {'matches no file' if glob else 'does not exist'}. Check the path.")


def _absolute(address: str) -> str:
    if not storage.is_local(address):
        return address
    # After a link, `..` leads to the folder above its target.
    through, up, rest = f"/{address}/".rpartition("/../")
    return os.path.abspath(os.path.join(os.path.realpath((through + up)[1:]), rest) if up else address)


def _split_glob(address: str, domain: Domain | None, kind: KindName) -> tuple[Folder, Glob]:
    """The folder before the first wildcard, and the rest. A folder that exists may have `[` in its name."""
    parts = address.split("/")
    fixed = len(list(takewhile(lambda part: not WILDCARD.search(part), parts)))
    while storage.is_local(address) and fixed < len(parts) and os.path.isdir("/".join(parts[: fixed + 1])):
        fixed += 1
    fixed += len(list(takewhile(lambda part: not WILDCARD.search(part), parts[fixed:])))
    glob = tuple(part for part in parts[fixed:] if part not in ("", "."))
    return Folder(_absolute("".join(f"{part}/" for part in parts[:fixed])), domain, kind != "media"), glob


def _named_file(address: str, kind: KindName) -> list[InputFile]:
    if is_listing(address):
        return read_listing(address)
    file = storage.stat(address)
    if kind != "media" and format_of(address) == "unknown":
        raise FodderError(
            f"{storage.redact(address)} is in no format that Fodder reads: {KNOWN_FORMATS}. "
            "Convert it to JSON Lines, with one object a line."
        )
    return [replace(name_file(file), is_named=True)]


def _made_dialogues(folder: str) -> list[InputFile]:
    """Those of `fodder chat sample` or `synthesize`, whose other files list drops and steps."""
    paths = (storage.join(folder, name) for name in ("sft.jsonl", "preferences.jsonl"))
    return [name_file(storage.stat(path), folder) for path in paths if storage.is_file(path)]


def _corpus_of(folder: str, kind: KindName) -> list[InputFile]:
    if not storage.is_file(storage.join(folder, MANIFEST_NAME)):
        raise FodderError(
            f"{folder} was written by Fodder, but is no finished output of `fodder curate`. Name the files to read."
        )
    held: ShardKind = "webdataset" if kind == "media" else "corpus"
    if not (files := stored_shards(folder, manifest := read_manifest(folder, kind), held)):
        raise FodderError(f"The curated folder {folder} holds no {kind}. Leave it out.")
    columns = tuple(manifest.input_columns)
    fixed = (
        tuple(each for each in manifest.fixed_domains if each[1] == shard.domain) for shard in manifest.shards_of(held)
    )
    return [
        replace(name_file(file, folder), is_curated=True, input_columns=columns, fixed_domains=domains)
        for file, domains in zip(files, fixed, strict=True)
    ]


def stored_shards(folder: str, manifest: Manifest, kind: ShardKind) -> list[storage.FileInfo]:
    """The files of a curated folder's shards. One that is missing or of another size is refused."""
    present = {file.path: file for file in storage.list_files(storage.join(folder, kind))}
    sizes = {storage.join(folder, shard.path): shard.bytes for shard in manifest.shards_of(kind)}
    for path, size in sizes.items():
        if path not in present or present[path].size != size:
            raise FodderError(
                f"{storage.redact(path)} is missing or has changed. Restore it, or curate its folder again."
            )
    return [present[path] for path in sizes]
