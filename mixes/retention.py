"""What a token folder keeps for older recipes, and deleting it when the user asks."""

import hashlib
from collections.abc import Sequence

from fodder_core import storage
from fodder_core.locks import hold
from mixes.inventory import find_token_folder
from mixes.inventory_file import INVENTORY_NAME, earlier_inventories, read_inventory_file, readable_inventory
from mixes.recipe import Recipe, TokenizerInfo
from mixes.stored import absolute
from mixes.token_files import SUFFIXES
from mixes.tokenizer import LoadedTokenizer

TOKEN_FOLDERS = {False: "train", True: "validation"}
"""By whether their documents are held out."""

_TOKENIZERS = "tokenizers"
_NEWEST_TOKENIZER = "tokenizer"


def keep_tokenizer(tokenizer: LoadedTokenizer, folder: str) -> TokenizerInfo:
    """Save a tokenizer for an inventory, in a place that no run with another tokenizer changes."""
    name = hashlib.sha256(f"{tokenizer.sha256} {tokenizer.eos_token}".encode()).hexdigest()[:16]
    return tokenizer.save(storage.join(folder, _TOKENIZERS, name))


def copy_newest_tokenizer(tokenizer: TokenizerInfo, folder: str) -> None:
    """Put it in `tokenizer/` as well, for people."""
    if not _has_original_tokenizer(folder):
        for name in ("tokenizer_config.json", "tokenizer.json"):
            content = storage.read_bytes(storage.join(tokenizer.path, name))
            storage.write_bytes(storage.join(folder, _NEWEST_TOKENIZER, name), content)


def _has_original_tokenizer(folder: str) -> bool:
    """Whether `tokenizer/` is no copy. Inventories of version 1 name it, and so do their recipes."""
    inventories = map(readable_inventory, [storage.join(folder, INVENTORY_NAME), *earlier_inventories(folder)])
    return any(found and storage.name(found.tokenizer.path) == _NEWEST_TOKENIZER for found in inventories)


def remove_unfinished(folder: str) -> None:
    """What killed tasks left behind."""
    storage.remove_all([file.path for file in _files_in(folder, *TOKEN_FOLDERS.values()) if file.path.endswith(".tmp")])


def unlisted_files(folder: str, keep: Sequence[Recipe] = ()) -> list[storage.FileInfo]:
    """The token files and tokenizers that neither the inventory nor any of the recipes in `keep` names."""
    folder = _real(folder)
    inventory = read_inventory_file(storage.join(folder, INVENTORY_NAME))
    parts = (part for recipe in keep for source in recipe.sources.values() for part in source.files + source.validation)
    # By name, which comes from the content, since a recipe may reach the folder by another path.
    needed = {storage.name(file.path) for file in (*inventory.files, *(part.file for part in parts))}
    unlisted = []
    for file in _files_in(folder, *TOKEN_FOLDERS.values()):
        name, _, suffix = storage.name(file.path).rpartition(".")
        if suffix in SUFFIXES and name not in needed:
            unlisted.append(file)
    tokenizers = {storage.name(inventory.tokenizer.path), *(storage.name(recipe.tokenizer.path) for recipe in keep)}
    places = [_TOKENIZERS, _NEWEST_TOKENIZER] if _has_original_tokenizer(folder) else [_TOKENIZERS]
    return unlisted + [file for file in _files_in(folder, *places) if file.path.split("/")[-2] not in tokenizers]


def prune(folder: str, keep: Sequence[Recipe] = ()) -> list[storage.FileInfo]:
    """Delete the `unlisted_files`, and return them."""
    folder = _real(folder)
    with hold(folder):
        unlisted = unlisted_files(folder, keep)
        places = {file.path.rpartition("/")[0] for file in unlisted if storage.name(file.path) == "tokenizer.json"}
        storage.remove_all([*(file.path for file in unlisted), *places])
        left = {file.path for file in _files_in(folder, *TOKEN_FOLDERS.values())}
        for address in earlier_inventories(folder):
            earlier = read_inventory_file(address)
            if not storage.exists(earlier.tokenizer.file) or left.isdisjoint(f"{f.path}.bin" for f in earlier.files):
                storage.remove(address)
        if not storage.exists(storage.join(folder, _NEWEST_TOKENIZER)):
            copy_newest_tokenizer(read_inventory_file(storage.join(folder, INVENTORY_NAME)).tokenizer, folder)
    return unlisted


def _real(address: str) -> str:
    """The token folder, spelled as the paths of its inventory are."""
    return absolute(storage.join(find_token_folder(address), INVENTORY_NAME)).rpartition("/")[0]


def _files_in(folder: str, *names: str) -> list[storage.FileInfo]:
    return [file for name in names for file in storage.list_files(storage.join(folder, name))]
