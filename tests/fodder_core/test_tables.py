import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fodder_core.errors import FodderError
from fodder_core.tables import iter_rows, parse_number, read_table

ROWS = [{"unique_tokens": 1200000, "loss": 2.125}, {"unique_tokens": 3000, "loss": 0.5}]
JSON_LINES = "\n".join(map(json.dumps, ROWS)).encode()


def table_of(tmp_path, content, name="runs.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(str(path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "unique_tokens,loss\n1200000,2.125\n3000,0.5"),
        ("a.CSV", "\ufeffUnique Tokens , LOSS \r\n1.2e6, 2.125\r\n\r\n3k, 50%\r\n,\r\n"),
        ("a.csv", "sep=;\runique-tokens;loss;\r1.200.000;2,125;\r3.000;0,5;\r"),
        ("a.csv", "unique_tokens;loss\n1\u00a0200\u00a0000;2,125\n3 000;0,5\n"),
        ("a.csv", 'My runs,\n,\nunique_tokens,loss\n"1,200,000",2.125\n"3,000",0.5\n'),
        ("a.csv", "Saved,today\n\n,unique_tokens,loss\n0,1200000,2.125\n1,3000,0.5\n"),
        ("a.tsv", "unique_tokens\tloss\tnote\n1200000\t2.125\n3000\t0.5\t\n"),
        ("a.jsonl", JSON_LINES),
        ("a.json.gz", gzip.compress(JSON_LINES)),
        ("a.jsonl.xz", lzma.compress(JSON_LINES)),
        ("a.jsonl.zst", pa.compress(JSON_LINES, "zstd", asbytes=True)),
        ("a.json", json.dumps(ROWS, indent=2)),
    ],
    ids=range(12),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    table = table_of(tmp_path, content, name)
    assert table.numbers("unique_tokens") == [1200000, 3000]
    assert table.numbers("loss") == [2.125, 0.5]


def test_parquet_rows_are_numbered_from_one(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    table = read_table(str(tmp_path / "a.parquet"))
    assert [row.values for row in table.rows] == ROWS
    assert table.rows[1].place.endswith("a.parquet, row 2")


def test_a_row_knows_the_line_on_which_it_starts(tmp_path):
    table = table_of(tmp_path, 'Title\ntext,label\n"two\nlines",a\n\nlast,b\n')
    assert [(row.line, row.get("Text")) for row in table.rows] == [(3, "two\nlines"), (6, "last")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "run,loss\n1,2\n2,nan\n", 'line 3: "loss" is "nan", not a finite number'),
        ("a.csv", "run,loss\n1,2\n2,\n3,4\n", 'line 3: "loss" is empty'),
        ("a.csv", "run;loss\n1;2,125\n", "could be 2125 or 2.125"),
        ("a.csv", "run,cost\n1,2\n", 'no column "loss". Its columns are: run, cost'),
        ("a.csv", "run,loss\n1,2\n2,3,5\n3,4\n", "line 3: 3 cells under 2 column names"),
        ("a.csv", "Loss,loss\n1,2\n", 'names "loss" 2 times'),
        ("a.csv", 'run,loss\n1,2\n"2,3\n4,5\n', "line 3: a quote"),
        ("a.csv", "run,loss\n", "no rows"),
        ("a.csv", "run,loss\né,1\n".encode("latin-1"), "not UTF-8"),
        ("a.jsonl", '{"loss": 1}\n{"loss": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"loss": true}\n', "not a finite number"),
        ("a.json", "[1]", "item 1: each row must be a JSON object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES)[:-9], "cut short"),
        ("a.jsonl.zst", pa.compress(JSON_LINES, "zstd", asbytes=True)[:-5], "cut short"),
        ("a.parquet", "run,loss\n1,2\n", "not what its suffix says"),
        ("a.xlsx", "PK", "Save its sheet as CSV"),
    ],
    ids=range(17),
)
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(FodderError, match=message):
        table_of(tmp_path, content, name).numbers("loss")


@pytest.mark.parametrize(("text", "value"), [("7B", 7e9), ("1.5 t", 1.5e12), ("3E18", 3e18), ("e5", None), ("", None)])
def test_typed_numbers(text, value):
    assert parse_number(text) == value


@given(
    texts=st.lists(st.text("ab,;|\t\n\"' é", min_size=1).filter(lambda text: text == text.strip() != ""), min_size=1),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, texts, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("text", "n"), *((text, 1) for text in texts)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(buffer.getvalue().encode())
    assert [row.get("text") for row in iter_rows(str(path))] == texts


LABELS = "".join(f"page {number},{number % 3 // 2}\n" for number in range(30))
RUNS = "run,params,loss\na,100,3.5\nb,200,3.1\nc,400,2.8\nd,700,2.7\ne,900,2.65\nf,1000,2.6\n"


@pytest.mark.parametrize(
    "above",
    [
        "Labels, March 2025\n",
        "Text, as labelled in March\n\n",
        "Labels; by Ann; March; 2025\n",
        '"Labels, as of\nMarch",\n',
        "Source,wikipedia\nRows,30\n,\n",
        "Details,Values\n",
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_title_is_not_the_header(tmp_path, above, separator):
    table = table_of(tmp_path, above + f"text,label\n{LABELS}".replace(",", separator))
    assert (table.columns, table.numbers("label")) == (["text", "label"], [0, 0, 1] * 10)


def test_the_header_is_found_by_the_columns_that_the_user_names(tmp_path):
    (tmp_path / "a.csv").write_text("Noten, März\nSeite,Note\ngut,1\n")
    assert read_table(str(tmp_path / "a.csv"), ["seite", "note"]).numbers("note") == [1]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ('text\n"Dear Ann,\nquestion,answer\n"\nlast, unquoted\n', "Dear Ann,\nquestion,answer\n"),
        ("Quiz\nfrage,art\nWie bitte?,text\nWo?,text\n", "Wie bitte?"),
        ("text,label\na,1\ntext,label\nb,0\n", "a"),
    ],
)
def test_a_row_of_data_is_not_the_header(tmp_path, content, first):
    table = table_of(tmp_path, content)
    assert (len(table.rows), table.rows[0].get(table.columns[0])) == (2, first)


@pytest.mark.parametrize(
    "row", ["Total,10", "TOTAL:,10", "Grand Total,10", "Avg,0.33", "Mean,33%", "Count,30", "Summe,10", "Total good,10"]
)
@pytest.mark.parametrize("layout", ["text,label\n{data}{row}\n", "text,label\n{row}\n{data}"])
def test_a_summary_row_is_left_out_and_named(tmp_path, row, layout):
    table = table_of(tmp_path, layout.format(data=LABELS, row=row))
    assert table.numbers("label") == [0, 0, 1] * 10
    assert [warning.split('"')[1] for warning in table.warnings] == [row.partition(",")[0]]
    assert table.warnings[0].startswith("runs.csv, line ")


def test_subtotals_and_several_summaries_are_left_out(tmp_path):
    content = RUNS.replace("d,", "Small Total,700,9.4\nAverage,233.3,3.13\nd,") + "\nSum,3300,17.35\nAvg.,-,2.89\n"
    table = table_of(tmp_path, content)
    assert ([row.get("run") for row in table.rows], len(table.warnings)) == (list("abcdef"), 4)


def test_a_summary_row_is_found_in_json_too(tmp_path):
    rows = [{"loss": 2, "run": "a"}, {"loss": 3, "run": "b"}, {"loss": 2.5, "run": "mean"}]
    assert table_of(tmp_path, json.dumps(rows), "a.json").numbers("loss") == [2, 3]


@pytest.mark.parametrize(
    "content",
    [
        RUNS + "Median,550,2.75\n",
        RUNS + "Min,100,2.6\n",
        RUNS + "Total (5 runs),2300,14.75\n",
        RUNS + "Total,2300,14.75\ng,100,3\n",
        RUNS + ",3300,17.35\n",
        RUNS + "Yhteensä,3300,17.35\n",
    ],
)
def test_a_row_that_may_be_a_summary_is_refused_with_its_line(tmp_path, content):
    with pytest.raises(FodderError, match=r"line 8: .*looks like a row of totals"):
        table_of(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        f"text,label\n{LABELS}Total,1\n{LABELS}",
        f"text,label\n{LABELS}Total eclipse of the sun,1\n",
        "id,text,label\n1,fine,Good\n2,so-so,Average\n3,bad,Poor\n4,fair,Average\n",
        RUNS + "mean-pooling,2000,2.5\n",
        RUNS.replace("d,", "mean,"),
        "question,answer\nWhat is it?,Mode\nAnd this?,Mean\n",
    ],
)
def test_real_rows_that_are_named_like_summaries_are_kept(tmp_path, content):
    table = table_of(tmp_path, content)
    assert (len(table.rows), table.warnings) == (content.count("\n") - 1, [])
