import io
import json
import zipfile
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation.document import Record
from curation.media import pictures
from curation.media.reading.files import describe_files, find_modalities
from curation.media.settings import MediaInputSettings
from curation.reading import find_inputs, plan_splits, read_split
from curation.safety import check_opt_out
from fodder_core.errors import FodderError
from tests.curation.media.made_media import jpeg, response, tar, write_files
from tests.curation.pdf.made_pdfs import make_pdf, text

A, B, C = map(jpeg, range(3))


def read(*inputs, split_bytes=1 << 30, **settings):
    """Each record with its bytes."""
    readers = MediaInputSettings(**settings).for_readers().model_copy(update={"split_bytes": split_bytes})
    files = describe_files(find_inputs(map(str, inputs), "media"), readers)
    items = (item for file in files for split in plan_splits(file, readers) for item in read_split(split, readers))
    return [(item, None if item.drop else item.open().read()) for item in items if isinstance(item, Record)]


def captions(*inputs, **settings):
    return {data: record.text for record, data in read(*inputs, **settings) if data}


def reasons(*inputs, **settings):
    return Counter(record.drop.reason for record, _ in read(*inputs, **settings) if record.drop)


def lines(*rows):
    return "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "beside",
    [
        {"set/a.txt": "Grüne Äpfel\n", "set/b.v2.TXT": "\ufeffA pear, ripe"},
        {"set/a.jpg.txt": "Grüne Äpfel".encode("utf-16"), "set/b.v2.json": '{"Caption": "A pear, ripe"}'},
        {
            "metadata.jsonl": lines(
                {"file_name": "set/a.jpg", "text": "Grüne Äpfel"},
                "",
                {"file_name": "./set/b.v2.PNG", "text": "A pear, ripe"},
            )
        },
        {"set/a.csv": "Fruit\r\n\r\nFile Name;CAPTION\r\na.jpg;Grüne Äpfel\r\n;\r\nb.v2.PNG ;A pear, ripe\r\n"},
        {"notes/all.tsv": "photo\tsentence\nset\\a.jpg\tGrüne Äpfel\nb.v2.PNG\tA pear, ripe\n"},
        {"captions.txt": 'image,caption\na,Grüne Äpfel\n/home/ann/set/b.v2.PNG,"A pear, ripe"\n'},
        {
            "set/all.json": json.dumps(
                [{"file": "a.jpg", "captions": ["Grüne Äpfel"]}, {"file": "b.v2.PNG", "captions": ["", "A pear, ripe"]}]
            )
        },
    ],
)
@pytest.mark.parametrize("pack", [None, tar, zipped])
def test_captions_are_found_however_people_store_them(tmp_path, beside, pack):
    files = {"set/a.jpg": A, "set/b.v2.PNG": B} | beside
    write_files(tmp_path, {"all.zip" if pack is zipped else "all.tar": pack(files)} if pack else files)
    assert captions(tmp_path) == {A: "Grüne Äpfel", B: "A pear, ripe"}
    assert not reasons(tmp_path)


def test_a_text_file_wins_over_a_field_unless_that_is_named(tmp_path):
    write_files(tmp_path, {"a.jpg": A, "a.txt": "Alt text", "a.json": '{"caption": "Other", "recap": "Longer"}'})
    assert (captions(tmp_path), captions(tmp_path, text_field="Recap")) == ({A: "Alt text"}, {A: "Longer"})


def test_a_glob_of_images_and_a_folder_with_a_script_still_get_their_captions(tmp_path):
    table = lines({"file": "b.jpg", "text": "Two"})
    write_files(tmp_path, {"a.jpg": A, "a.txt": "One", "b.jpg": B, "t.jsonl": table, "setup.py": "", ".git/HEAD": ""})
    assert captions(tmp_path / "*.jpg") == captions(tmp_path) == {A: "One", B: "Two"}
    assert captions(tmp_path / "b.jpg") == {B: "Two"}


def test_a_table_leads_to_no_file_outside_the_input_and_each_bad_row_is_counted(tmp_path):
    named = ["a.jpg", "../secret.jpg", str(tmp_path / "secret.jpg"), "http://127.0.0.1:9/c.jpg", "twin.jpg"]
    table = lines(*({"file": name, "text": name} for name in named), "{broken")
    write_files(tmp_path, {"secret.jpg": C, "in/a.jpg": A, "in/t.jsonl": table, "in/x/twin.jpg": B, "in/y/twin.jpg": B})
    assert captions(tmp_path / "in") == {A: "a.jpg", B: ""}
    assert reasons(tmp_path / "in") == {"missing_file": 3, "ambiguous_file": 1, "invalid_json": 1}


def test_a_table_does_not_caption_a_namesake_in_another_part(tmp_path):
    write_files(tmp_path, {"val/a.jpg": A, "val/t.csv": "file,text\na.jpg,One\nb.jpg,Two", "val2/b.jpg": B})
    assert captions(tmp_path) == {A: "One", B: ""}


def test_a_changed_caption_changes_the_version_of_its_image_alone(tmp_path):
    def versions():
        return [file.version for file in describe_files(find_inputs([str(tmp_path)], "media"), readers)]

    readers = MediaInputSettings().for_readers()
    write_files(tmp_path, {"a.jpg": A, "a.txt": "One", "b.jpg": B, "c.jpg": C, "t.csv": "file,text\nb.jpg,2\nc.jpg,3"})
    before = versions()
    write_files(tmp_path, {"a.txt": "Changed", "t.csv": "file,text\nb.jpg,Changed\nc.jpg,3"})
    assert [old == new for old, new in zip(before, versions(), strict=True)] == [False, False, True]


def img2dataset(count):
    files = {}
    for number in range(count):
        notes = {"caption": f"Blot {number}", "url": f"https://example.org/{number}.jpg", "key": f"{number:09}"}
        notes |= {"exif": json.dumps({"GPS GPSLatitude": "[52, 31]"}), "status": "success"}
        files |= {f"{number:09}.jpg": jpeg(number), f"{number:09}.json": json.dumps(notes)}
        files[f"{number:09}.txt"] = notes["caption"]
    return files


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_img2dataset_folder_gives_each_sample_once_however_it_is_split(tmp_path, mode):
    write_files(tmp_path, {"00000.tar": tar(img2dataset(30), mode), "00000_stats.json": "{}"})
    pq.write_table(pa.table({"url": ["https://example.org/0.jpg"], "key": ["0"]}), tmp_path / "00000.parquet")
    for split_bytes in (1024, 1 << 30):
        records = [record for record, _ in read(tmp_path, split_bytes=split_bytes)]
        assert [(each.text, each.url) for each in records] == [
            (f"Blot {number}", f"https://example.org/{number}.jpg") for number in range(30)
        ]
    assert json.loads(records[1].metadata) == {"key": "000000001", "status": "success"}
    assert json.loads(records[1].own_id) == {"key": "000000001"}


def test_a_broken_sidecar_costs_its_record_and_a_cut_tar_keeps_the_whole_samples(tmp_path):
    whole = tar(img2dataset(3) | {"000000001.json": "{broken", "last.jpg": bytes(50_000)})
    write_files(tmp_path, {"0.tar": whole[:-30_000]})
    readers = MediaInputSettings().for_readers()
    [file] = describe_files(find_inputs([str(tmp_path)], "media"), readers)
    records = list(read_split(plan_splits(file, readers)[0], readers))
    assert [each.text for each in records if each.text] == ["Blot 0", "Blot 2"]
    assert {each.drop.reason for each in records if each.drop} == {"invalid_json", "truncated_file"}


def test_parquet_rows_give_their_bytes_and_no_location_or_second_picture(tmp_path):
    rows = {
        "Image": [{"bytes": A, "path": None}, {"bytes": None, "path": "/etc/a.jpg"}, {"bytes": b"text", "path": None}],
        "caption": ["One", "Two", "Three"],
        "mask": [{"bytes": B, "path": None}] * 3,
        "preview": ["data:image/jpeg;base64," + "QUJD" * 200] * 3,
        "gpsLatitude": [52.5] * 3,
        "notes": [json.dumps({"lon": 13.4, "latin": "malus", "geo": {"x": 1}})] * 3,
    }
    pq.write_table(pa.table(rows), tmp_path / "a.parquet")
    [(record, data), *_] = read(tmp_path)
    assert (record.text, record.modality, data) == ("One", "image", A)
    assert json.loads(record.metadata) == {"mask": {"path": None}, "preview": None, "notes": '{"latin":"malus"}'}
    assert reasons(tmp_path) == {"no_media": 1, "unknown_format": 1}


def test_inputs_without_media_are_refused_with_the_way_out(tmp_path):
    pq.write_table(pa.table({"url": ["https://example.org/a.jpg"], "caption": ["One"]}), tmp_path / "urls.parquet")
    with pytest.raises(FodderError, match=r"fetches no address.*img2dataset"):
        read(tmp_path / "urls.parquet")
    pq.write_table(pa.table({"blob": [A], "caption": ["One"]}), tmp_path / "b.parquet")
    with pytest.raises(FodderError, match="media_field=blob"):
        read(tmp_path / "b.parquet")
    assert captions(tmp_path / "b.parquet", media_field="blob") == {A: "One"}


def test_the_modalities_are_told_before_the_run(tmp_path):
    def modalities(argument):
        readers = MediaInputSettings().for_readers()
        return find_modalities(describe_files(find_inputs([argument], "media"), readers), readers)

    write_files(tmp_path, {"a/0.tar": tar({"0.mp4": b"", "0.txt": ""}), "a/x.jpg": A, "b/x.mp4": b""})
    pq.write_table(pa.table({"audio": [{"bytes": b"RIFF", "path": None}]}), tmp_path / "b/a.parquet")
    assert modalities(str(tmp_path / "a")) == {"image", "video"}
    assert modalities(str(tmp_path / "b")) == {"speech", "video"}
    assert modalities(f"talks:speech={tmp_path / 'b'}") == {"speech"}


def test_a_crawls_images_get_the_best_text_of_the_pages_before_or_after_them(tmp_path):
    first = """<base href="/img/"><img src="a b.jpg#top" alt="IMG_0001.jpg">
        <figure><a><img src="data:," data-src="b.jpg" alt="photo"></a>
        <figcaption>A <b>ripe</b>\n pear</figcaption></figure>
        <picture><source srcset="w_1,h_2/c.jpg 1x, d.jpg 2x"><img src="e.jpg" alt="Plums"></picture>
        <img src="http://[broken" alt="Nothing"><img src="http://127.0.0.1:9/absent.jpg" alt="Never fetched">"""
    records = [
        response("https://example.org/img/a%20b.jpg", A),
        response("https://example.org/one/", first),
        response("https://example.org/two", "<img src='//EXAMPLE.org/img/a b.jpg' alt='Green apples'>"),
        response("https://example.org/img/b.jpg", B),
        response("https://example.org/img/w_1,h_2/c.jpg", C),
        response("https://example.org/img/alone.jpg", jpeg(9)),
    ]
    write_files(tmp_path, {"a.warc.gz": b"".join(records)})
    assert captions(tmp_path) == {A: "Green apples", B: "A ripe pear", C: "Plums", jpeg(9): ""}
    assert [record.page_url for record, _ in read(tmp_path)][:2] == [
        "https://example.org/two",
        "https://example.org/one/",
    ]


@pytest.mark.parametrize(
    ("tag", "page_header", "image_header", "refuses"),
    [
        ("<meta name=robots content=noimageai>", "", "", True),
        ("<meta name=tdm-reservation content=0>", "TDM-Reservation: 1\r\n", "", True),
        ("", "X-Robots-Tag: noai\r\n", "", True),
        ("", "", "X-Robots-Tag: noimageai\r\n", True),
        ("<meta name=robots content=noindex>", "", "", False),
    ],
)
def test_an_opt_out_of_the_image_or_of_any_page_that_shows_it_counts(tmp_path, tag, page_header, image_header, refuses):
    records = [
        response("https://example.org/", f"{tag}<img src=a.jpg>", page_header),
        response("https://example.org/other", "<img src=a.jpg alt=Apples>"),
        response("https://example.org/a.jpg", A, image_header),
    ]
    [(record, _)] = read(write_files(tmp_path, {"a.warc.gz": b"".join(records)}))
    assert bool(check_opt_out(record.headers, record.meta or {}, is_media=True)) == refuses


def test_a_real_crawl_pairs_images_with_alt_text(shared_data):
    found = read(shared_data / "web/archives/heritrix-2008.warc.gz")
    assert any(record.text and record.page_url for record, data in found if data)


@pytest.mark.parametrize("entries", ["", "/Rotate 90"])
def test_pdf_pages_come_with_their_text_and_with_boxes_that_hold_all_the_ink(tmp_path, entries):
    pages = [text(72, 700, f"This is page {name}.", 20) for name in ("one", "two", "three")]
    write_files(tmp_path, {"a.pdf": make_pdf(*pages, page_entries=entries), "b.pdf": b"%PDF-1.4 1 0 obj"})
    *found, (broken, _) = read(tmp_path, page_pixels=100_000)
    assert [record.text for record, _ in found] == ["This is page one.", "This is page two.", "This is page three."]
    assert broken.drop.reason == "truncated_pdf"
    image = pictures.decode(found[0][1])
    assert image.width * image.height == pytest.approx(100_000, rel=0.02) and image.convert("L").getextrema()[0] < 100
    for _, box, _ in json.loads(found[0][0].page_words):
        image.paste("white", (box[0] - 1, box[1] - 1, box[2] + 1, box[3] + 1))
    assert image.convert("L").getextrema()[0] > 200
