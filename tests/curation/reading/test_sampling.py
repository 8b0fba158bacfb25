import gzip
import io
import json
import random
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curation.document import Record
from curation.reading import InputSettings, find_inputs, read_split, sample_splits, sampling
from tests.curation.reading.test_splits import PACKINGS, pack

SETTINGS = InputSettings()
LAYOUTS = [(name, packing) for name in ("a.wet", "a.jsonl") for packing in PACKINGS]
LAYOUTS += [("a.parquet", 100), ("a.parquet", 10**6)]


def numbered(lengths):
    return [f"{number} {random.Random(number).randbytes(length).hex()}" for number, length in enumerate(lengths)]


def stored(name, packing, texts):
    if name != "a.parquet":
        return pack(name, packing, texts)
    file = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), file, row_group_size=packing)
    return file.getvalue()


def sample(folder, records):
    """The sampled texts, and how many records they suggest that the input has."""
    files = find_inputs([str(folder)])
    texts, bytes_read = [], 0
    for split, count in sample_splits(files, SETTINGS, records):
        reader = read_split(split, SETTINGS)
        texts += [record.text for record in islice((item for item in reader if isinstance(item, Record)), count)]
        bytes_read += reader.bytes_read
    return texts, len(texts) * sum(file.size for file in files) / max(1, bytes_read)


@pytest.mark.parametrize(("name", "packing"), LAYOUTS)
def test_a_sample_comes_from_all_over_a_sorted_file(tmp_path, name, packing):
    (tmp_path / name).write_bytes(stored(name, packing, numbered([100] * 2000)))
    texts, estimate = sample(tmp_path, 200)
    assert len(set(texts)) == len(texts) == 200
    assert {int(text.split()[0]) // 100 for text in texts} == set(range(20))
    assert estimate == pytest.approx(2000, rel=0.15)


def test_records_of_any_size_have_the_same_chance(tmp_path):
    # As many bytes of long records as of short ones, and a large file with no records.
    (tmp_path / "a.jsonl").write_bytes(pack("a.jsonl", "plain", numbered([2000] * 200 + [34] * 10_000)))
    (tmp_path / "b.wet").write_bytes(pack("a.wet", "by record", numbered([2000] * 400)))
    (tmp_path / "c.mp4").write_bytes(bytes(1 << 20))
    texts, estimate = sample(tmp_path, 1000)
    assert estimate == pytest.approx(10_600, rel=0.1)
    assert sum(len(text) > 1000 for text in texts if text) == pytest.approx(1000 * 600 / 10_600, rel=0.2)


def test_single_pages_are_sampled_and_only_those_near_the_sample_are_opened(tmp_path, monkeypatch):
    for number, text in enumerate(numbered([1000] * 1500)):
        (tmp_path / f"{number:04}.txt").write_text(text)
    opened, open_read = set(), sampling.storage.open_read
    monkeypatch.setattr(sampling.storage, "open_read", lambda path: opened.add(path) or open_read(path))
    texts, estimate = sample(tmp_path, 100)
    assert (len(set(texts)), estimate) == (100, pytest.approx(1500, rel=0.1))
    assert len(opened) < 300


def test_data_that_must_be_passed_over_is_sampled_within_a_budget(tmp_path, monkeypatch):
    content = pack("a.jsonl", "whole", numbered([100] * 4000))
    (tmp_path / "a.jsonl.gz").write_bytes(content)
    monkeypatch.setattr(sampling, "_CHEAP_PASSING_BYTES", len(content) // 4)
    texts, estimate = sample(tmp_path, 40)
    assert 1000 < max(int(text.split()[0]) for text in texts) < 1500
    assert estimate == pytest.approx(4000, rel=0.15)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(LAYOUTS), st.integers(0, 30)), min_size=1, max_size=3), st.integers(1, 100))
def test_a_sample_has_as_many_records_as_were_asked_for_or_else_all(tmp_path_factory, files, records):
    folder, everything = tmp_path_factory.mktemp("sample"), []
    for number, ((name, packing), count) in enumerate(files):
        texts = [f"{number}-{text}" for text in numbered([20 + 97 * n % 700 for n in range(count)])]
        (folder / f"{number}{name}").write_bytes(stored(name, packing, texts))
        everything += texts
    texts, estimate = sample(folder, records)
    assert len(set(texts) & set(everything)) == len(texts) == min(records, len(everything))
    if records >= len(everything):
        assert estimate == pytest.approx(len(everything), rel=0.01)


def test_records_that_compress_to_nothing_are_all_found(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress((json.dumps({"text": "a" * 50_000}) + "\n").encode() * 70))
    assert [len(sample(tmp_path, records)[0]) for records in (10, 100)] == [10, 70]
