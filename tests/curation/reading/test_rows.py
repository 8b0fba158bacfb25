import bz2
import gzip
import io
import json
import lzma
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation.reading.compression import zstd
from curation.reading.dates import parse_date
from fodder_core.errors import FodderError

GOOD = b'{"text": "good"}\n'
MOMENT = datetime(2024, 5, 16, 7, 8, 9, tzinfo=UTC)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def outcomes(records):
    return [record.drop.reason if record.drop else record.text for record in records]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"text": "caf\xe9"}', "invalid_utf8"),
        (b'{"text": "cut', "invalid_json"),
        (b"[1, 2]", "invalid_json"),
        (b'{"text": "a", "b": ' + b"[" * 5000 + b"]" * 5000 + b"}", "invalid_json"),
        (b'{"text": null}', "no_text"),
        (b'{"text": 7}', "no_text"),
        (b'{"text": "' + b"x" * 200_000 + b'"}', "too_large"),
    ],
    ids=range(7),
)
def test_a_bad_line_alone_is_dropped_with_its_number(read, line, reason):
    records = read("a.jsonl", GOOD * 200 + b"\n" + line + b"\n" + GOOD, split_bytes=1500, max_record_bytes=20_000)
    assert outcomes(records) == ["good"] * 200 + [reason, "good"]
    assert records[200].drop.detail.startswith("line 202: ")


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress, bz2.compress, lzma.compress])
def test_compressed_lines_are_read_and_a_cut_is_reported(read, compress):
    assert outcomes(read("a.json.z", compress(GOOD) * 2)) == ["good", "good"]
    assert outcomes(read("a.jsonl", compress(GOOD) + compress(GOOD)[:12])) == ["good", "truncated_file"]


def test_a_file_saved_on_windows_reads_like_a_clean_one(read):
    content = b'\xef\xbb\xbf{"Text": "one", "URL": " http://example.com/ "}\r\n\r\n{"text": "two"}'
    assert [(r.text, r.url, r.metadata) for r in read("A.JSONL", content)] == [
        ("one", "http://example.com/", None),
        ("two", None, None),
    ]


def test_other_fields_are_carried_as_valid_json(read):
    row = {"text": "half \ud83d, whole 😀", "id": 2**70, "score": float("nan"), "date": "soon", "note": "\udc00"}
    [record] = read("a.jsonl", lines(row))
    assert record.text == "half \ufffd, whole 😀"
    assert json.loads(record.metadata.encode()) == {"id": 2**70, "score": None, "date": "soon", "note": "\ufffd"}


def test_fields_can_be_renamed_and_nested(read):
    content = lines({"body": "words", "meta": {"uri": "http://example.com/", "seen": "2024-05-16T09:08:09+02:00"}})
    [record] = read("a.jsonl", content, text_field="body", url_field="meta.uri", date_field="meta.seen")
    assert (record.text, record.url, record.date) == ("words", "http://example.com/", MOMENT)


def test_html_is_used_where_there_is_no_text(read):
    content = lines({"text": "words", "html": "<p>a"}, {"text": None, "html": "<p>b"})
    assert [(r.text, r.html, r.metadata) for r in read("a.jsonl", content)] == [
        ("words", None, None),
        (None, "<p>b", None),
    ]
    assert [record.html for record in read("a.jsonl", content, text_field=None)] == ["<p>a", "<p>b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines({"content": "long words", "uri": "u"})),
        ("a.parquet", parquet({"content": ["ab"], "uri": ["u"]})),
    ],
    ids=["jsonl", "parquet"],
)
def test_a_missing_field_is_refused_with_the_way_out(read, name, content):
    message = f'{name} has no field "text". Its fields are: content, uri. Try --set input.text_field=content'
    with pytest.raises(FodderError, match=message):
        read(name, content)
    with pytest.raises(FodderError, match=r"input\.url_field=uri"):
        read(name, content, text_field="content", url_field="urii")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'[\n{"text": "a"},\n{"text": "b"}\n]', "not JSON Lines"), (GOOD.decode().encode("utf-16"), "UTF-16")],
    ids=["array", "utf-16"],
)
def test_what_only_looks_like_json_lines_is_refused(read, content, cause):
    with pytest.raises(FodderError, match=cause):
        read("a.jsonl", content)


@pytest.mark.parametrize(
    "value",
    [
        "2024-05-16 07:08:09",
        "20240516070809",
        "Thu, 16 May 2024 07:08:09 GMT",
        "16.05.2024 07:08:09",
        "5/16/2024 7:08:09 AM",
        "2024/05/16 07:08:09",
        1715843289,
        1715843289000,
    ],
)
def test_spellings_of_a_date_agree(value):
    assert parse_date(value) == MOMENT


@pytest.mark.parametrize("value", ["", "soon", "May 2024", "7", "01/02/2024", True, [2024], "0001-01-01T00:00+09:00"])
def test_what_is_not_exactly_one_date_is_none(value):
    assert parse_date(value) is None


def test_an_ambiguous_date_needs_a_format(read):
    content = lines({"text": "words", "date": "01/02/2024"})
    with pytest.raises(FodderError, match=r"input\.date_format"):
        read("a.jsonl", content)
    assert read("a.jsonl", content, date_format="%d/%m/%Y")[0].date == datetime(2024, 2, 1, tzinfo=UTC)


def test_parquet_types_reach_the_record(read):
    columns = {
        "html": [b"<p>caf\xe9"],
        "date": pa.array([1715843289_000_000_001], pa.timestamp("ns")),
        "day": [date(2024, 5, 16)],
        "raw": [b"\xff"],
        "score": [float("nan")],
    }
    [record] = read("a.parquet", parquet(columns))
    assert (record.html, record.date) == (b"<p>caf\xe9", MOMENT)
    assert json.loads(record.metadata) == {"day": "2024-05-16", "raw": "/w==", "score": None}


def test_a_bad_parquet_value_costs_its_row(read):
    texts = pa.array([None, b"caf\xe9", b"good"]).view(pa.string())
    assert outcomes(read("a.parquet", parquet({"text": texts}))) == ["no_text", "invalid_utf8", "good"]


def test_a_damaged_row_group_costs_its_rows(read):
    content = bytearray(parquet({"text": list("abcdef")}, row_group_size=2))
    start = pq.read_metadata(io.BytesIO(content)).row_group(1).column(0).dictionary_page_offset
    content[start : start + 10] = b"\xff" * 10
    assert outcomes(read("a.parquet", bytes(content))) == ["a", "b", "damaged_record", "damaged_record", "e", "f"]
    assert outcomes(read("a.parquet", bytes(content[:-50]))) == ["truncated_file"]


BINARY_TYPES = [pa.binary(), pa.large_binary(), pa.binary(19), pa.dictionary(pa.int32(), pa.binary())]


@pytest.mark.parametrize("kind", BINARY_TYPES, ids=str)
def test_known_fields_may_be_stored_as_binary(read, kind):
    values = {"url": b"http://a.com/caf\xe9/a", "date": b"2024-05-16T07:08:09", "by": b"ann.lee@example.com"}
    columns = {name: pa.array([value], kind) for name, value in (values | {"text": b"words " * 3 + b"."}).items()}
    [record] = read("a.parquet", parquet(columns))
    assert (record.url, record.date, record.text) == ("http://a.com/caf%E9/a", MOMENT, "words words words .")
    assert json.loads(record.metadata) == {"by": "ann.lee@example.com"}


@pytest.mark.parametrize("url", [7, True, ["http://a.com/"], {"href": "http://a.com/"}])
def test_a_url_that_is_not_text_is_never_taken_for_none(read, url):
    for name, content in (
        ("a.jsonl", lines({"text": "a", "url": url})),
        ("a.parquet", parquet({"text": ["a"], "url": [url]})),
    ):
        with pytest.raises(FodderError, match=f'"url" is of type {type(url).__name__}.*input.url_field='):
            read(name, content)
    records = read("a.jsonl", lines({"text": "a", "url": "http://b.com/"}, {"text": "b", "url": url}))
    assert outcomes(records) == ["a", "unusable_url"]


def test_a_column_of_missing_urls_from_pandas_is_no_fault(read):
    [record] = read("a.parquet", parquet({"text": ["a"], "url": [float("nan")]}))
    assert (record.text, record.url, record.metadata) == ("a", None, None)
