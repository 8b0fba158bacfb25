"""The frame of a run, without models."""

import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

from curation.media import extra, hashes
from fodder.removal import remove
from fodder.reports import write_report
from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.curate.estimate import estimate_run
from pipelines.runners import Execution
from tests.curation.media.made_media import camera_notes, jpeg, picture, response, saved, tar, write_files
from tests.pipelines.media.curated_media import bytes_of, everything, rows

MODELS = ("quality", "dedup", "ocr", "unsafe", "faces")
CAPTION = "A painting with {} soft blots of colour"


def config(*overrides):
    return load_config(overrides=overrides, skip=MODELS, kind="media")


def run(inputs, output, *overrides, workers=1, **options):
    return curate(inputs, output, config(*overrides), execution=Execution(workers=workers), **options)


@pytest.fixture
def inputs(tmp_path):
    """40 good pairs, of which the last are from a crawl, and five that must go."""
    shard = {}
    for number in range(36):
        notes = {
            "url": f"https://site{number % 3}.example/{number}.jpg",
            "exif": {"Make": "SecretCam"},
            "stars": number,
        }
        shard |= {f"{number}.jpg": jpeg(number, exif=camera_notes()), f"{number}.json": json.dumps(notes)}
        shard[f"{number}.txt"] = CAPTION.format(number)
    page = "".join(f"<img src=//cdn.example/{number}.jpg alt='{CAPTION.format(number)}'>" for number in (38, 39))
    crawl = [response(f"https://cdn.example/{number}.jpg", jpeg(number)) for number in (38, 39)]
    loose = {
        "a.png": (saved(picture(36), "PNG"), "Blots of colour, painted by ann@example.org"),
        "b.webp": (saved(picture(37), "WEBP"), CAPTION.format(37)),
        "cut.jpg": (jpeg(40)[:900], CAPTION.format(40)),
        "icon.png": (saved(picture(41, (16, 16)), "PNG"), CAPTION.format(41)),
        "banner.jpg": (saved(picture(42, (700, 90))), CAPTION.format(42)),
        "named.jpg": (jpeg(43), "IMG_0043.JPG"),
        "bare.jpg": (jpeg(44), ""),
    }
    files = {name: data for name, (data, _) in loose.items()} | {
        f"{name}.txt": text for name, (_, text) in loose.items()
    }
    files |= {"0.tar": tar(shard), "a.warc.gz": b"".join([response("https://blog.example/", page), *crawl])}
    return write_files(tmp_path / "in", files)


def test_every_record_is_accounted_for_and_the_libraries_open_the_output(inputs, tmp_path, fodder):
    import datasets

    manifest = run(inputs, out := tmp_path / "out", "output.shard_bytes=65536")
    assert (manifest.counts.records, manifest.counts.kept) == (45, 40)
    assert {row["source"]: row["reason"] for row in rows(out, "dropped")} == {
        "cut.jpg": "damaged_record",
        "icon.png": "too_small",
        "banner.jpg": "too_narrow",
        "named.jpg": "junk_caption",
        "bare.jpg": "no_caption",
    }
    tars, index = [str(out / shard.path) for shard in manifest.shards_of("webdataset")], rows(out)
    assert len(tars) > 2 and max(shard.bytes for shard in manifest.shards) <= 65536
    samples = list(webdataset.WebDataset(tars, shardshuffle=False))
    assert [(each["__key__"], each["txt"].decode(), each["jpg"]) for each in samples] == [
        (row["id"], row["text"], bytes_of(out, row)) for row in index
    ]
    options = {"split": "train", "cache_dir": str(tmp_path / "cache")}
    loaded = datasets.Dataset.from_parquet([str(path) for path in out.glob("corpus/*/*")], **options)
    assert sorted(loaded["id"]) == sorted(row["id"] for row in index) and max(filter(None, loaded["stars"])) == 35
    loaded = datasets.load_dataset("webdataset", data_files=tars, **options)
    assert [(each["json"]["id"], each["jpg"].size) for each in loaded] == [(row["id"], (96, 80)) for row in index]

    write_report(out)
    held = everything(out)
    assert b"painted by <EMAIL" in held
    assert [secret for secret in (b"SecretCam", b"ann@example", b"Exif", bytes(tmp_path)) if secret in held] == []
    story = fodder("explain", out, "icon.png").out
    assert "too_small" in story and CAPTION.format(41) in story
    assert "holds media" in fodder("select", out, "--top", "0.5", "--output", tmp_path / "best").err
    assert "holds media" in fodder("publish", out, "--output", tmp_path / "hub").err

    assert run(out, again := tmp_path / "again").counts.kept == 40
    columns = ("id", "url", "page_url", "source", "text", "stars")
    assert [[row[name] for name in columns] for row in rows(again)] == [
        [row[name] for name in columns] for row in index
    ]


def test_of_a_parquet_row_neither_the_first_bytes_nor_a_second_picture_nor_a_location_is_published(tmp_path):
    row = {"image": {"bytes": jpeg(0, exif=camera_notes()), "path": "a.jpg"}, "text": CAPTION.format(0), "data": 7}
    row |= {"mask": jpeg(1, exif=camera_notes()), "GPS": "SecretCam", "notes": {"lat": "SecretCam", "stars": 3}}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    manifest = run(tmp_path / "a.parquet", tmp_path / "out")
    [kept] = rows(tmp_path / "out")
    assert {name: kept[name] for name in manifest.input_columns} == {"input_data": 7, "notes": {"stars": 3}}
    assert b"SecretCam" not in everything(tmp_path / "out")


def test_workers_change_nothing_and_a_rerun_reads_only_what_changed(inputs, tmp_path):
    one, two = run(inputs, tmp_path / "one"), run(inputs, tmp_path / "two", workers=2)
    assert one.shards == two.shards
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "one.work").glob("read-*/*.arrow")}
    assert run(inputs, tmp_path / "one", "size.min_side=16").counts.kept == 41
    assert before and before == {path: path.stat().st_mtime_ns for path in before}
    assert estimate_run([str(inputs)], config()).kept == 40


def test_a_removal_takes_the_bytes_out_of_the_shards_and_lasts(inputs, tmp_path):
    run(inputs, out := tmp_path / "out", "output.shard_bytes=65536")
    listed = [row for row in rows(out) if "site1." in (row["url"] or "") or row["page_url"] or row["source"] == "a.png"]
    gone = [bytes_of(out, row) for row in listed]
    staying = {row["id"]: bytes_of(out, row) for row in rows(out) if row not in listed}
    [own] = [row["id"] for row in listed if not row["url"]]
    (tmp_path / "list.txt").write_text(f"site1.example\nblog.example\n{own}\n")
    remove([out], [tmp_path / "list.txt"])
    assert len(gone) == 15 and {row["id"]: bytes_of(out, row) for row in rows(out)} == staying
    held = everything(out)
    assert not any(each in held for each in (*gone, b"site1.", b"blog.example", CAPTION.format(38).encode()))
    members = [name for path in out.glob("webdataset/*/*") for name in tarfile.open(path).getnames()]  # noqa: SIM115
    assert sorted(members) == sorted(f"{id}.{end}" for id in staying for end in ("jpg", "txt", "json"))
    write_files(inputs, {"copy.png": saved(picture(36).resize((192, 160)), "PNG"), "copy.txt": CAPTION.format(36)})
    run(inputs, out, "output.shard_bytes=65536")
    assert {row["id"] for row in rows(out)} == staying.keys()

    (tmp_path / "list.txt").write_text("\n".join(staying))
    remove([out], [tmp_path / "list.txt"])
    assert rows(out) == [] and not list(out.glob("webdataset/*/*"))


def test_listed_and_opted_out_pictures_reach_neither_folder(tmp_path):
    page = "".join(f"<img src={number}.jpg alt='{CAPTION.format(number)}'>" for number in range(3))
    headers = ["", "X-Robots-Tag: noimageai\r\n", ""]
    records = [response(f"https://a.example/{number}.jpg", jpeg(number), headers[number]) for number in range(3)]
    listed = hashes.phash(Image.open(io.BytesIO(jpeg(2)))).hex()
    write_files(tmp_path, {"a.warc.gz": b"".join([response("https://a.example/", page), *records]), "list.txt": listed})
    run(tmp_path / "a.warc.gz", out := tmp_path / "out", f"hash_lists.files={tmp_path / 'list.txt'}")
    assert [(row["reason"], row["url"]) for row in rows(out, "dropped")] == [
        ("opt_out", "https://a.example/1.jpg"),
        ("listed_hash", None),
    ]
    [block] = (tmp_path / "out.work").glob("read-*/*.arrow")
    assert pa.ipc.open_file(block).read_all()["data"].to_pylist() == [jpeg(0), None, None]


def test_frequent_captions_are_thinned_by_their_content_wherever_they_lie(tmp_path):
    pairs = {number: "Lovely" if number < 200 else CAPTION.format(number) for number in range(210)}
    kept = []
    for name, order in (("a", list(pairs)), ("b", list(pairs)[::-1])):
        files = [{f"{name}{n}.jpg": jpeg(n), f"{name}{n}.txt": pairs[n]} for n in order]
        write_files(tmp_path, {f"{name}.tar": tar({key: each[key] for each in files for key in each})})
        run(tmp_path / f"{name}.tar", tmp_path / name, "resampling.threshold=8", "language.min_score=0")
        kept.append({int(row["source"][7:-4]) for row in rows(tmp_path / name)})
    assert kept[0] == kept[1] and kept[0] > set(range(200, 210))
    assert 25 < len(kept[0]) - 10 < 55  # sqrt(8 / 200) of 200 is 40.


def test_another_modality_than_the_run_is_for_is_counted_and_named(tmp_path):
    write_files(
        tmp_path / "in", {"a.jpg": jpeg(0), "a.txt": CAPTION.format(0), "b.wav": b"RIFF", "big.jpg": bytes(9999)}
    )
    manifest = run(tmp_path / "in", tmp_path / "out", "input.modalities=image", "input.max_file_bytes=9000")
    assert [row["reason"] for row in rows(tmp_path / "out", "dropped")] == ["other_modality", "too_large"]
    assert any("input.modalities=image,speech" in warning for warning in manifest.warnings)


def test_without_the_extra_the_command_says_what_to_install(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: name != "av")
    with pytest.raises(FodderError, match=r"\(av\).*pip install '\.\[media\]'"):
        load_config(kind="media")
