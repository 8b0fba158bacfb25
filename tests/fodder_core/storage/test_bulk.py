import errno
import os

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError


def contents(folder):
    return {file.path[len(folder) + 1 :]: storage.read_bytes(file.path) for file in storage.list_files(folder)}


def test_a_move_replaces_its_targets_and_can_be_repeated_from_any_point(folder):
    for name, content in {"work/a b+c": b"1", "work/b": b"2", "work/c": b"3", "out/x/b": b"old"}.items():
        storage.write_bytes(f"{folder}/{name}", content)
    pairs = [(f"{folder}/work/{name}", f"{folder}/out/x/{name}") for name in ("a b+c", "b", "c")]
    for part in (pairs[:1], pairs, pairs, [(pairs[0][1], pairs[0][1])]):
        storage.move_all(iter(part))
    assert contents(folder) == {"out/x/a b+c": b"1", "out/x/b": b"2", "out/x/c": b"3"}


def test_a_file_that_is_at_neither_end_of_a_move_is_named(folder):
    with pytest.raises(FodderError, match="absent: no such file"):
        storage.move_all([(f"{folder}/absent", f"{folder}/target")])


def test_a_move_in_a_bucket_downloads_nothing(s3):
    storage.write_bytes("s3://bucket/large", bytes(500_000))
    s3.sent = 0
    storage.move_all([("s3://bucket/large", "s3://bucket/moved")])
    assert s3.sent < 2000 and storage.stat("s3://bucket/moved").size == 500_000


def test_files_move_between_stores(s3, gs, tmp_path):
    stops = [f"{tmp_path}/a", "s3://bucket/journey", "gs://bucket/journey", f"{tmp_path}/new/b"]
    storage.write_bytes(stops[0], b"x")
    for number in range(3):
        storage.move_all([(stops[number], stops[number + 1])])
    assert [stop for stop in stops if storage.exists(stop)] == stops[-1:]
    assert storage.read_bytes(stops[-1]) == b"x"


def test_files_move_between_disks(tmp_path, monkeypatch):
    storage.write_bytes(f"{tmp_path}/one/a", b"x")
    replace = os.replace

    def replace_within_a_folder(source, target):
        if os.path.dirname(source) != os.path.dirname(target):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_within_a_folder)
    storage.move_all([(f"{tmp_path}/one/a", f"{tmp_path}/two/a")])
    assert contents(str(tmp_path)) == {"two/a": b"x"}


def test_files_and_folders_are_removed_together(folder):
    for name in ("a", "ab", "b/1", "b/2", "bc/1"):
        storage.write_bytes(f"{folder}/{name}", b"")
    storage.remove_all(f"{folder}/{name}" for name in ("a", "b", "missing"))
    assert list(contents(folder)) == ["ab", "bc/1"]
