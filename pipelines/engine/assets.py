"""Models and lists, put once where every worker can read them. None is pickled into a job."""

import hashlib
import shutil
import tarfile
from pathlib import Path

from fodder_core import storage
from pipelines.engine.workspace import Workspace

_FOLDER_SUFFIX = ".folder.tar"


def place(source: str | bytes, workspace: Workspace, workers_are_local: bool) -> str:
    """An address for some content, a file, or the files directly in a folder. Workers open it with `local_path`."""
    if isinstance(source, bytes):
        address = storage.join(workspace.step("asset", hashlib.sha256(source).hexdigest()), "content")
        if not storage.exists(address):
            storage.write_bytes(address, source)
        return address
    path = Path(source).absolute()
    if workers_are_local:
        return str(path)
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    folder = workspace.step("asset", [(file.name, storage.sha256(str(file))) for file in files])
    address = storage.join(folder, path.name + _FOLDER_SUFFIX * path.is_dir())
    if not storage.exists(address):
        with storage.publish(address) as target:
            if path.is_dir():
                with tarfile.open(fileobj=target, mode="w|", dereference=True) as archive:
                    for file in files:
                        archive.add(file, file.name)
            else:
                with path.open("rb") as content:
                    shutil.copyfileobj(content, target)
    return address


def local_path(address: str) -> str:
    if address.endswith(_FOLDER_SUFFIX):
        return str(storage.fetch_folder(address))
    return address if storage.is_local(address) else str(storage.fetch(address))
