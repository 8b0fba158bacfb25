import hashlib
import io
import random
import sys

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.storage import schemes

CONTENT = random.Random(0).randbytes(900_000)


def test_what_is_written_is_listed_read_and_removed(folder):
    assert not storage.exists(folder)
    for name, content in {"b/a b+c.gz": CONTENT, "a": b"", "b2": b"x"}.items():
        storage.write_bytes(f"{folder}/{name}", content)
    listed = storage.list_files(folder)
    assert [(file.path[len(folder) :], file.size) for file in listed] == [
        ("/a", 0),
        ("/b/a b+c.gz", 900_000),
        ("/b2", 1),
    ]
    assert listed[1] == storage.stat(listed[1].path)
    assert storage.sha256(listed[1].path) == hashlib.sha256(CONTENT).hexdigest()
    assert storage.read_bytes(f"{folder}/a") == b""
    assert storage.exists(folder) and not storage.is_file(folder)
    storage.remove(f"{folder}/b")
    storage.remove(f"{folder}/a")
    storage.remove(f"{folder}/missing")
    assert [storage.name(file.path) for file in storage.list_files(folder)] == ["b2"]


def test_seeks_and_reads_agree_with_bytes_in_memory(folder):
    storage.write_bytes(f"{folder}/file", CONTENT)
    expected, chance = io.BytesIO(CONTENT), random.Random(1)
    with storage.open_read(f"{folder}/file") as file:
        assert file.seek(-8, io.SEEK_END) == len(CONTENT) - 8
        for _ in range(12):
            offset, size = chance.randrange(1_000_000), chance.choice([1, 70_000, 400_000])
            assert file.seek(offset) == expected.seek(offset)
            assert file.read(size) == expected.read(size)


def test_a_failed_write_leaves_the_earlier_file(folder):
    storage.write_bytes(f"{folder}/shard", b"earlier")
    with pytest.raises(RuntimeError), storage.publish(f"{folder}/shard") as file:
        file.write(b"half")
        raise RuntimeError
    assert [storage.read_bytes(file.path) for file in storage.list_files(folder)] == [b"earlier"]


def test_a_doubled_task_leaves_one_whole_file(folder):
    with storage.publish(f"{folder}/shard") as first, storage.publish(f"{folder}/shard") as second:
        for row in (b"one ", b"two"):
            first.write(row)
            second.write(row)
        assert not storage.exists(f"{folder}/shard")
    assert [storage.read_bytes(file.path) for file in storage.list_files(folder)] == [b"one two"]


@pytest.mark.parametrize("action", [storage.read_bytes, storage.stat, storage.fetch])
def test_a_missing_file_is_named(folder, action):
    with pytest.raises(FodderError, match=r"(?i)absent: no such file"):
        action(f"{folder}/absent")


def test_linked_folders_are_listed_and_a_loop_ends(tmp_path):
    storage.write_bytes(f"{tmp_path}/disk/file", b"x")
    (tmp_path / "crawl").mkdir()
    (tmp_path / "crawl/link").symlink_to(tmp_path / "disk")
    (tmp_path / "crawl/loop").symlink_to(tmp_path / "crawl")
    assert [file.path for file in storage.list_files(f"{tmp_path}/crawl")] == [f"{tmp_path}/crawl/link/file"]


def test_a_listing_of_over_1000_keys_is_whole_and_can_be_removed(s3):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    for number in range(1050):
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object("bucket", f"many/{number}", b"x")
    assert len(storage.list_files("s3://bucket/many")) == 1050
    storage.remove("s3://bucket/many")
    assert not storage.exists("s3://bucket/many")


def test_s3_outlasts_throttling_errors_and_cut_connections(s3):
    s3.faults += [503, 500]
    storage.write_bytes("s3://bucket/rough", CONTENT)
    s3.faults += [503, "cut", 500, "cut", "cut"]
    assert storage.read_bytes("s3://bucket/rough") == CONTENT
    assert not s3.faults


def test_gs_outlasts_throttling_and_a_cut_connection(gs):
    storage.write_bytes("gs://bucket/rough", CONTENT)
    gs.faults += [429, None, "cut"]
    assert storage.read_bytes("gs://bucket/rough") == CONTENT
    assert not gs.faults


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(FodderError, match=r"s3://absent/out.*NoSuchBucket"):
        storage.write_bytes("s3://absent/out", b"")


def test_keys_in_an_address_are_refused_and_not_repeated(s3):
    with pytest.raises(FodderError, match="The address s3://bucket/file holds credentials"):
        storage.stat("s3://KEY:se/cret@bucket/file")


def test_a_missing_client_says_what_to_install(s3, monkeypatch):
    schemes._connect.cache_clear()
    monkeypatch.delitem(sys.modules, "fodder_core.storage.s3", raising=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(FodderError, match="pip install boto3"):
        storage.exists("s3://bucket/file")


def test_an_unknown_scheme_is_refused():
    with pytest.raises(FodderError, match="Give a local path"):
        storage.exists("unknown://file")
