import io
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError

WEIGHTS = bytes(range(256)) * 8000


def pack(**members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("fetch", ["fetch", "fetch_folder"])
def test_workers_that_start_together_download_once(web, fetch):
    web.files["/model.tar"] = pack(weights=WEIGHTS)
    with ThreadPoolExecutor(6) as workers:  # A lock belongs to an open file, so threads contend as processes do.
        [path] = set(workers.map(getattr(storage, fetch), [f"{web.url}/model.tar"] * 6))
    assert web.sent < 1.1 * len(WEIGHTS)
    assert WEIGHTS in (path / "weights" if path.is_dir() else path).read_bytes()


def test_a_cut_tar_leaves_no_folder_and_a_whole_one_is_unpacked(tmp_path):
    whole = pack(config=b"{}", weights=WEIGHTS)
    (tmp_path / "model.tar").write_bytes(whole[:100_000])
    with pytest.raises(FodderError, match="Can't unpack"):
        storage.fetch_folder(f"{tmp_path}/model.tar")
    assert not list((tmp_path / "cache").rglob("config"))
    (tmp_path / "model.tar").write_bytes(whole)
    folder = storage.fetch_folder(f"{tmp_path}/model.tar")
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {"config": b"{}", "weights": WEIGHTS}
