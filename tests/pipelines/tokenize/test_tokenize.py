import json
import re
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import normalizers

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.schema import CORPUS, DOMAINS
from mixes.documents import Documents
from mixes.inventory import load_inventory
from mixes.recipe import load_recipe, verify_recipe
from mixes.selection import Cell, Selection
from mixes.tokenizer import load_tokenizer
from mixes.tokenizer_training import train_tokenizer
from pipelines.tokenize import writing
from pipelines.tokenize.inputs import parse_input
from pipelines.tokenize.sampling import SampleSettings, sample_texts
from tests.mixes.inventories import lacking_bytes
from tests.pipelines.tokenize.corpora import (
    RUSSIAN,
    WORDS,
    contents,
    curate,
    make_rows,
    sentence,
    texts_of,
    write_rows,
)


def test_every_document_is_written_once_and_counted_in_its_cell(run, tmp_path):
    rows = make_rows(80)
    inventory = run(curate(tmp_path / "web", rows))
    assert sorted(texts_of(inventory)) == sorted(row["text"] for row in rows)
    encode, expected = load_tokenizer(inventory.tokenizer.path).build().encode, Counter()
    for number, row in enumerate(rows):
        band, year = [0, 2, 3, 4, None][number % 5], row["date"] and row["date"].year
        step = [0.2, 2.95, 3.0, 5.0, None][number % 5]
        expected[Cell("web", DOMAINS[number % 4], "en", band, year, row["topic"], step)] += len(encode(row["text"])) + 1
    assert dict(zip(inventory.cells, inventory.counts() + inventory.counts(held_out=True), strict=True)) == expected
    chosen = [row["text"] for row in rows if row["topic"] == "Games" and (row["quality_score"] or 0) >= 3]
    assert sorted(texts_of(inventory, Selection(topic="Games", min_quality=3))) == sorted(chosen)
    assert len(inventory.files) == 8


def test_each_domain_of_a_tiny_corpus_has_validation_documents_and_their_sizes(run, tmp_path):
    inventory = run(curate(tmp_path / "web", make_rows(8)))
    for source in inventory.sources().values():
        (text,) = texts_of(inventory, source.selection, ["validation"])
        assert Documents(source.validation).text_bytes().tolist() == [len(text) + 1]  # é has two bytes.
    assert len(inventory.sources()) == 4


def test_the_held_out_share_follows_the_settings_and_the_text_alone(run, tmp_path):
    rows = [{"text": sentence(number), "language": "en"} for number in range(2000)]
    first = run(write_rows(tmp_path / "a.jsonl", rows), output="a")
    second = run(write_rows(tmp_path / "b.jsonl", rows[::-1][:1500]), output="b")
    held_out = set(texts_of(first, side=["validation"]))
    assert 70 < len(held_out) < 130
    assert set(texts_of(second, side=["validation"])) == held_out & set(texts_of(second))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "c.parquet")
    assert 10 < run(tmp_path / "c.parquet", validation_documents=20).counts("documents", True).sum() < 35
    assert run(tmp_path / "c.parquet", validation_documents=0).counts("documents", True).sum() == 0


def test_superseded_documents_are_left_out_with_any_workers_and_order(run, tmp_path):
    old, new = make_rows(80), make_rows(8, "b")
    folders = [curate(tmp_path / "may", old), curate(tmp_path / "june", new, superseded=["a3", "a77", "b1", "gone"])]
    inventory = run(*folders)
    assert sorted(texts_of(inventory)) == sorted(row["text"] for row in old + new if row["id"] not in ("a3", "a77"))
    assert inventory.left_out == {"superseded": 2}
    run(*folders[::-1], output="again", workers=2)
    assert contents(tmp_path / "out") == contents(tmp_path / "again")
    assert len(texts_of(run(folders[0], replace=True))) == 80


def test_a_stopped_run_resumes_to_the_same_files(run, tmp_path, monkeypatch):
    folder, write, written = curate(tmp_path / "web", make_rows(80)), writing.write_token_file, []
    run(folder, output="unbroken", task_bytes=1)
    room = 7

    def write_until_full(prefix, *arguments):
        if len(written) == room:
            raise OSError(28, "No space left on device")
        written.append(prefix)
        return write(prefix, *arguments)

    monkeypatch.setattr(writing, "write_token_file", write_until_full)
    with pytest.raises(FodderError, match="No space"):
        run(folder, task_bytes=1)
    assert not (tmp_path / "out" / "inventory.json").exists()
    room = None
    inventory = run(folder, task_bytes=1)
    assert len(written) <= len(inventory.files) + 1
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
    written.clear()
    shutil.move(tmp_path / "out", tmp_path / "moved")
    shutil.move(tmp_path / "out.work", tmp_path / "moved.work")
    next((tmp_path / "moved" / "train").glob("*.bin")).unlink()
    run(folder, output="moved", task_bytes=1)
    assert 1 <= len(written) <= 2
    assert contents(tmp_path / "moved") == contents(tmp_path / "unbroken")


def test_a_rerun_reuses_nothing_stale(run, tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"text": "one"}, {"text": "two"}])
    run(path)
    assert sorted(texts_of(run(write_rows(path, [{"text": "six"}, {"text": "ten"}])))) == ["six", "ten"]
    other = train_tokenizer(["six six six"], 260).save(f"{tmp_path}/other").path
    run(path, tokenizer=other)
    run(path, tokenizer=other, output="fresh")
    assert contents(tmp_path / "out").items() > contents(tmp_path / "fresh").items()


def test_outside_data_joins_a_curated_folder_and_nothing_is_lost_in_silence(tokenizer, fodder, tmp_path):
    rows = [{"body": sentence(number, RUSSIAN), "date": "2021-05-01"} for number in range(20)]
    rows += ['{"body": broken', {"body": " "}, {"body": "a <|endoftext|> b", "language": "eng_Latn"}]
    folder, outside = curate(tmp_path / "web", make_rows(8)), write_rows(tmp_path / "rows.jsonl", rows)
    result = fodder(
        "tokenize", folder, f"books:multilingual={outside}", "--tokenizer", tokenizer, "--set", "input.text_field=body"
    )
    assert "invalid_json: 1" in result.err
    assert "rows.jsonl: line 21" in result.err
    assert "books" in result.out
    assert str(tmp_path) not in (folder / "tokens" / "inventory.json").read_text()
    inventory = load_inventory(folder)
    assert inventory.left_out == {"empty": 1, "invalid_json": 1}
    assert len(texts_of(inventory, Selection(domain="multilingual", language="ru", max_year=2021))) == 20
    assert "a <|endoftext|> b" in texts_of(inventory, Selection(language="en"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no text to tokenize"),
        ([{"html": "<p>A page</p>"}], "`fodder curate` turns into text"),
        ([{"content": "Some text"}], "--set input.text_field=content"),
        ([{"text": "Some text"}, "{", "{"], "2 of 3 records are damaged"),
    ],
)
def test_unusable_input_is_explained(run, tmp_path, rows, message):
    with pytest.raises(FodderError, match=message):
        run(write_rows(tmp_path / "a.jsonl", rows))


def test_a_changed_shard_and_a_doubled_folder_are_refused(run, tmp_path):
    folder = curate(tmp_path / "web", make_rows(8))
    (tmp_path / "link").symlink_to(folder)
    with pytest.raises(FodderError, match="Name it once"):
        run(folder, tmp_path / "link")
    pq.write_table(pa.Table.from_pylist(make_rows(1), CORPUS), folder / "corpus/domain=code/0.parquet")
    with pytest.raises(FodderError, match="is not what its manifest says"):
        run(folder)


@pytest.mark.parametrize(
    ("argument", "dataset", "domain"),
    [
        ("data/wiki-00003-of-00010.parquet", "wiki", None),
        ("data/000_00001.jsonl.gz", "data", None),
        ("data/*.parquet", "data", None),
        ("domain=code/", "domain=code", None),
        ("Code=data", "Code", "code"),
        ("stack:code=data/", "stack", "code"),
    ],
)
def test_inputs_are_named_after_their_place(tmp_path, monkeypatch, argument, dataset, domain):
    monkeypatch.chdir(tmp_path)
    for path in ("data/wiki-00003-of-00010.parquet", "data/000_00001.jsonl.gz", "domain=code/a.txt"):
        storage.write_bytes(path, b"")
    assert (parse_input(argument).dataset, parse_input(argument).domain) == (dataset, domain)


def test_texts_that_a_users_tokenizer_changes_are_counted(tokenizer, fodder, tmp_path):
    lowering = load_tokenizer(tokenizer).build()
    lowering.normalizer = normalizers.Lowercase()
    lowering.save(f"{tmp_path}/lowering.json")
    path = write_rows(tmp_path / "a.jsonl", [{"text": "the sea"}, {"text": "the Sea"}, {"text": "a river"}])
    result = fodder("tokenize", path, "--output", tmp_path / "out", "--tokenizer", tmp_path / "lowering.json")
    (warning,) = load_inventory(tmp_path / "out").warnings
    assert re.search(r'changed the text of 1 of 3 documents.* in "a", at U\+0053', warning)
    assert warning in result.err


def test_tokens_combine_with_those_of_the_same_tokenizer_with_every_byte(run, tmp_path):
    complete = lacking_bytes().with_every_byte().save(f"{tmp_path}/complete")
    run(
        write_rows(tmp_path / "a.jsonl", [{"text": "sea"}]),
        output="a",
        tokenizer=lacking_bytes().save(f"{tmp_path}/t").path,
    )
    run(write_rows(tmp_path / "b.jsonl", [{"text": "s\x04\U00040000"}]), output="b", tokenizer=complete.path)
    assert texts_of(load_inventory(tmp_path / "a", tmp_path / "b")) == ["sea", "s\x04\U00040000"]


def test_the_command_trains_and_extends_a_tokenizer_and_reports_by_language(tokenizer, fodder, tmp_path):
    rows = [{"text": sentence(number, words)} for number in range(100) for words in (WORDS, RUSSIAN)]
    path = write_rows(tmp_path / "a.jsonl", rows)
    trained = fodder("tokenizer", "train", path, "--vocab-size", 300, "--output", tmp_path / "new")
    assert load_tokenizer(f"{tmp_path}/new").build().get_vocab_size() == 300
    assert {"en", "ru"} <= set(trained.out.split())
    extended = fodder(
        "tokenizer", "train", path, "--extend", tokenizer, "--new-tokens", 40, "--output", tmp_path / "more"
    )
    assert load_tokenizer(f"{tmp_path}/more").build().get_vocab_size() == 360
    report = {line.split()[0]: line.split()[-2:] for line in extended.out.splitlines() if line.strip()}
    assert float(report["ru"][1]) > 1.5 * float(report["ru"][0])
    assert "only" in fodder("tokenizer", "train", path, "--vocab-size", "32K", "--output", tmp_path / "short").err


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("FODDER_CACHE", str(tmp_path / "cache"))
    boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1").create_bucket(Bucket="tokens")
    yield "s3://tokens"
    server.stop()


def test_object_storage_gives_the_same_files_and_a_recipe_reads_them(run, tokenizer, fodder, tmp_path, bucket):
    folder = curate(tmp_path / "web", make_rows(8))
    for path, content in contents(folder).items():
        storage.write_bytes(f"{bucket}/web/{path}", content)
    assert fodder("tokenize", f"{bucket}/web", "--tokenizer", tokenizer).code == 0
    run(folder, output="web/tokens")
    for path, content in contents(folder / "tokens").items():
        assert storage.read_bytes(f"{bucket}/web/tokens/{path}") == content
    fodder("mix", "plan", f"{bucket}/web", "--sequence-length", 16, "--output", f"{bucket}/recipe.json")
    assert b'"path": "web/tokens/train/' in storage.read_bytes(f"{bucket}/recipe.json")
    verify_recipe(load_recipe(f"{bucket}/recipe.json"))


def test_a_tokenizers_sample_reaches_the_end_of_a_file(tmp_path):
    rows = [{"text": f"{number:04} " * 20, "language": "en" if number < 600 else "de"} for number in range(1000)]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    sample = sample_texts([str(tmp_path / "rows.jsonl")], SampleSettings(sample_characters=20_000))
    numbers = [int(text[:4]) for text in (*sample.training, *(text for _, text in sample.held_out))]
    assert len(set(numbers)) == 200
    assert sum(number >= 600 for number in numbers) == pytest.approx(80, abs=20)
    assert len(sample.held_out) == pytest.approx(20, abs=12)
