"""tar and zip files give what the folder that they unpack to gives."""

import gzip
import io
import json
import random
import tarfile
import zipfile
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation.document import Record
from curation.reading import InputSettings, bundles, find_inputs, formats, plan_splits, read_split, sample_splits


def tar(files, mode="w"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode, format=tarfile.GNU_FORMAT) as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return content.getvalue()


def lines(name, count):
    draw = random.Random(name)
    return "".join(json.dumps({"text": f"{name} {draw.randbytes(30).hex()}"}) + "\n" for _ in range(count)).encode()


def parquet(texts):
    pq.write_table(pa.table({"text": texts}), content := io.BytesIO())
    return content.getvalue()


def fates(items):
    return [(item.member, item.drop.reason if item.drop else item.text) for item in items if isinstance(item, Record)]


FILES = {
    "data/a.jsonl": lines("a", 150),
    "data/b.jsonl.gz": gzip.compress(lines("b", 50)),
    "data/rows.parquet": parquet(["one", "two"]),
    "notes/é.txt": b"A note.",
    "table.csv": b"text,n\nfirst,1\nsecond,2\n",
    "picture.png": b"\x89PNG\r\n",
    "empty.txt": b"",
    ".hidden/secret.txt": b"Not read.",
}
PACKED = {"a.tar": tar(FILES), "a.tgz": tar(FILES, "w:gz"), "a.tar.xz": tar(FILES, "w:xz"), "a.zip": zipped(FILES)}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("split_bytes", [1024, 1 << 20])
def test_an_archive_gives_the_records_of_its_folder_however_it_is_split(read, tmp_path, name, split_bytes):
    for path, data in FILES.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    splits = [split for file in find_inputs([str(tmp_path)]) for split in plan_splits(file, InputSettings())]
    expected = [
        (split.name, item.drop.reason if item.drop else item.text)
        for split in splits
        for item in read_split(split, InputSettings())
    ]
    assert len(expected) == 207
    assert Counter(fates(read(name, PACKED[name], split_bytes=split_bytes))) == Counter(expected)
    assert (len(read.splits) > 1) == (split_bytes == 1024)


@pytest.mark.parametrize("name", PACKED)
def test_members_too_large_for_memory_give_the_same_records(read, monkeypatch, name):
    outer = tar({name: PACKED[name]}, "w:gz")
    expected = fates(read("outer.tgz", outer))
    monkeypatch.setattr(bundles, "_IN_MEMORY_BYTES", 10)
    assert fates(read("outer.tgz", outer, split_bytes=1024)) == expected and len(expected) == 207


def test_the_content_tells_an_archive_whose_name_does_not(read):
    assert fates(read("download", tar({"a.txt": b"A"}, "w:gz"))) == [("a.txt", "A")]
    assert fates(read("download", zipped({"a.txt": b"A", "__MACOSX/._a.txt": b"\0"}))) == [("a.txt", "A")]


def test_a_sample_of_an_archive_has_as_many_records_as_asked(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"a.jsonl": lines("a", 300), "b.jsonl": lines("b", 300)}))
    sample = sample_splits(find_inputs([str(tmp_path)]), InputSettings(), 40)
    found = Counter(item.member for split, _ in sample for item in read_split(split, InputSettings()))
    assert found.total() == 40 and min(found["a.jsonl"], found["b.jsonl"]) > 10


def test_archives_are_read_three_deep(read):
    third = zipped({"c.txt": b"C", "fourth.tar": tar({"d.txt": b"D"})})
    assert fates(read("first.zip", zipped({"second.tgz": tar({"third.zip": third}, "w:gz")}))) == [
        ("second.tgz/third.zip/c.txt", "C"),
        ("second.tgz/third.zip/fourth.tar", "too_deep"),
    ]


@pytest.mark.parametrize("pack", [zipped, lambda files: tar(files, "w:gz")])
def test_what_unpacks_to_too_much_is_dropped_by_name(read, monkeypatch, pack):
    monkeypatch.setattr(bundles, "ALWAYS_ALLOWED_BYTES", 1)
    content = pack({"a.txt": b"A", "zeros.txt": bytes(1 << 20)})
    assert sorted(fates(read("packed", content))) == [("", "too_large"), ("a.txt", "A")]
    assert len(read("packed", content, max_archive_ratio=10_000)[1].text) == 1 << 20


THREE = {"a.txt": b"A" * 600, "b.txt": b"B" * 6000, "c.txt": b"C" * 600}


@pytest.mark.parametrize("split_bytes", [1024, 1 << 20])
def test_a_broken_member_or_header_costs_one_record(read, split_bytes):
    others = [("a.txt", "A" * 600), ("c.txt", "C" * 600)]
    content = zipped(THREE, zipfile.ZIP_STORED).replace(b"BBBB", b"BBxB", 1)
    assert set(fates(found := read("a.zip", content, split_bytes=split_bytes))) == {
        *others,
        ("b.txt", "damaged_record"),
    }
    assert len(found) == 3
    content = tar(THREE).replace(b"b.txt", b"x.txt")
    assert fates(read("a.tar", content, split_bytes=split_bytes)) == [("", "damaged_record"), *others]


def test_an_archive_that_breaks_off_says_so(read):
    found = fates(read("a.tar", tar(THREE)[:3000]))
    assert found == [("", "truncated_file"), ("a.txt", "A" * 600), ("b.txt", "damaged_record")]
    assert fates(read("a.zip", zipped(THREE)[:-30])) == [("", "truncated_file")]


def test_an_encrypted_member_is_dropped_by_name(read):
    content = bytearray(zipped({"a.txt": b"A"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    assert fates(read("a.zip", bytes(content))) == [("a.txt", "encrypted")]


def test_links_are_not_followed_and_paths_stay_inside(read):
    with tarfile.open(fileobj=(content := io.BytesIO(tar({"../../up.txt": b"Up"}))), mode="a") as archive:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, __file__
        archive.addfile(link)
    assert fates(read("a.tar", content.getvalue())) == [("up.txt", "Up")]


def claims(names, domain):
    return "whole.mark" in names


def read_backwards(tree, settings):
    for position, path in enumerate(reversed(list(tree.sizes))):
        with tree.open(path) as file:
            yield Record(position, text=f"{tree.name} {file.read().decode()}", member=path)


def test_a_reader_claims_a_folder_on_a_disk_and_in_an_archive(read, monkeypatch, tmp_path):
    whole = formats.Format("whole", "", f"{__name__}:read_backwards", "tree", claims=f"{__name__}:claims")
    monkeypatch.setattr(formats, "_TABLE", (whole, *formats._TABLE))
    monkeypatch.setitem(formats.FORMATS, "whole", whole)
    files = {"p/.git/HEAD": b"no", "p/.rc": b"rc", "p/src/a.txt": b"a", "p/whole.mark": b"mark", "z.txt": b"z"}
    expected = [("p/whole.mark", "p mark"), ("p/src/a.txt", "p a"), ("p/.rc", "p rc"), ("z.txt", "z")]
    for name, content in {"a.zip": zipped(files), "a.tar": tar(files), "a.tgz": tar(files, "w:gz")}.items():
        assert fates(read(name, content)) == expected
    for path, data in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / path).write_bytes(data)
    (tmp_path / "p/link.txt").symlink_to(__file__)
    splits = [split for file in find_inputs([str(tmp_path)]) for split in plan_splits(file, InputSettings())]
    assert [item.text for split in splits for item in read_split(split, InputSettings())] == [t for _, t in expected]
    (tmp_path / "p/rows.jsonl").write_bytes(lines("a", 5))
    assert "p/rows.jsonl" in [file.name for file in find_inputs([str(tmp_path)])]
