import base64
import errno
import hashlib
import os
import threading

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


def as_an_older_store(request):
    """It knows no checksum but Content-MD5, and requires that of a batch delete."""
    if any(name.lower().startswith(("x-amz-checksum", "x-amz-sdk-checksum")) for name in request.headers):
        return 400
    if (request.command == "PUT" and request.content) or request.path.endswith("?delete"):
        digest = base64.b64encode(hashlib.md5(request.content).digest()).decode()
        return None if request.headers["Content-MD5"] == digest else 400
    return None


def test_a_store_that_knows_only_content_md5_takes_uploads_moves_and_deletes(s3):
    s3.faults += [as_an_older_store] * 100
    files = {"small": b"x", "in parts": bytes(range(256)) * 40_000}
    for name, content in files.items():
        storage.write_bytes(f"s3://bucket/older/{name}", content)
    storage.move_all((f"s3://bucket/older/{name}", f"s3://bucket/newer/{name}") for name in files)
    assert contents("s3://bucket/newer") == files
    storage.remove("s3://bucket/newer")
    assert not storage.exists("s3://bucket/older") and not storage.exists("s3://bucket/newer")


def test_a_store_without_batch_deletes_is_asked_file_by_file(s3):
    for name in "ab":
        storage.write_bytes(f"s3://bucket/single/{name}", b"")
    s3.faults += [lambda request: 501 if request.path.endswith("?delete") else None] * 10
    storage.remove("s3://bucket/single")
    assert not storage.exists("s3://bucket/single")


def test_cloud_storage_is_asked_for_many_deletes_at_once(gs):
    for number in range(6):
        storage.write_bytes(f"gs://bucket/several/{number}", b"")
    together = threading.Barrier(6, timeout=20)

    def wait_for_the_others(request):
        if request.command == "DELETE":
            together.wait()

    gs.faults += [wait_for_the_others] * 20
    storage.remove("gs://bucket/several")
    assert not together.broken and not storage.exists("gs://bucket/several")
