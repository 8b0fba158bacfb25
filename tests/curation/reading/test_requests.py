"""How often a server is asked."""

import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.reading import InputSettings, find_inputs, look_up, opening, plan_splits, read_split, sample_splits
from fodder_core import storage
from fodder_core.errors import FodderError
from tests.curation.reading.test_sampling import numbered, stored
from tests.fodder_core.storage.conftest import s3, s3_front, web  # noqa: F401

SETTINGS = InputSettings()


@pytest.fixture
def server(request):
    return request.getfixturevalue("web")


def listing(server, name, contents):
    server.files = {f"/{number:02}{name}": content for number, content in enumerate(contents)}
    server.files["/all.paths.gz"] = gzip.compress("\n".join(path[1:] for path in server.files).encode())
    return f"{server.url}/all.paths.gz"


def test_many_files_are_found_in_few_requests_and_looked_up_later(server):
    address = listing(server, "a.jsonl", [b'{"text": "a"}' + b" " * number for number in range(40)])
    for inputs in ([address], [f"{server.url}/{number:02}a.jsonl" for number in range(40)]):
        server.requests.clear()
        files = find_inputs(inputs)
        assert len(server.requests) <= 6
        assert [file.size for file in look_up(files)] == list(range(13, 53))
        assert look_up(files) == look_up(find_inputs(inputs))
        # No earlier work may be reused for a file that nobody has asked about.
        assert files[1].version != find_inputs(inputs)[1].version


def test_a_remote_name_is_the_address_without_credentials(server):
    server.files["/a.txt"] = b"words"
    [file] = find_inputs([server.url.replace("//", "//ann:secret@") + "/a.txt?token=secret"])
    assert file.name == f"{server.url}/a.txt"


def test_a_remote_listing_may_not_name_local_files(server, tmp_path):
    (tmp_path / "private.txt").write_text("words")
    server.files["/all.paths"] = str(tmp_path / "private.txt").encode()
    with pytest.raises(FodderError, match="names a local file"):
        find_inputs([f"{server.url}/all.paths"])


def test_an_earlier_output_in_a_bucket_is_not_input(request):
    front = request.getfixturevalue("s3")
    for name in ("a.txt", "b/c.txt", "out/.fodder", "out/corpus/d.txt"):
        storage.write_bytes(f"s3://bucket/mixed/{name}", b"words")
    front.requests.clear()
    found = [file.name for file in find_inputs(["s3://bucket/mixed"])]
    assert found == ["s3://bucket/mixed/a.txt", "s3://bucket/mixed/b/c.txt"]
    assert len(front.requests) == 2


@pytest.mark.parametrize(
    ("name", "packing", "most"), [("a.wet", "by record", 0), ("a.jsonl", "plain", 1), ("a.parquet", 100, 2)]
)
def test_a_plan_costs_few_requests(server, name, packing, most):
    server.files[f"/{name}"] = stored(name, packing, numbered([500] * 1000))
    [file] = find_inputs([f"{server.url}/{name}"])
    server.requests.clear()
    plan_splits(file, SETTINGS)
    assert len(server.requests) <= most


def test_a_sample_of_a_crawl_opens_only_its_own_files(server):
    files = find_inputs([listing(server, "a.wet.gz", [stored("a.wet", "by record", numbered([500] * 1000))] * 90)])
    server.requests.clear()
    sample = sample_splits(files, SETTINGS, 40)
    assert {server.url + path for path, _ in server.requests} == {split.path for split, _ in sample}
    assert len(server.requests) <= 5 * len(sample) == 50
    numbers = [int(record.text.split()[0]) for split, _ in sample for record in read_split(split, SETTINGS)]
    assert len(numbers) == 40 and {number // 250 for number in numbers} == {0, 1, 2, 3}


@given(st.lists(st.tuples(st.integers(-30, 30), st.sampled_from([0, 1, 1, 2]), st.integers(-1, 40))))
def test_a_rewindable_file_reads_like_the_file_itself(steps):
    plain = io.BytesIO(bytes(range(100)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "_KEPT_BYTES", 25)
        file = opening._Rewindable(io.BytesIO(plain.getvalue()))
        for offset, whence, size in steps:
            offset = max(offset, -plain.tell() if whence else 0)
            offset = max(offset, -100)
            assert file.seek(offset, whence) == plain.seek(offset, whence)
            assert (file.read(size), file.tell()) == (plain.read(size), plain.tell())
