"""What a rerun keeps, what it refuses, and what goes stale."""

import os
import re
import shlex
import shutil

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.freshness import check_fresh
from mixes.inventory import load_inventory
from mixes.recipe import load_recipe, verify_recipe
from mixes.tokenizer_training import train_tokenizer
from tests.pipelines.tokenize.corpora import (
    WORDS,
    as_version_1,
    contents,
    curate,
    make_rows,
    texts_of,
    write_rows,
    write_texts,
)


@pytest.fixture
def plan(fodder, tmp_path):
    def plan(folder, name="recipe.json"):
        result = fodder("mix", "plan", folder, "--mix", "natural", "--sequence-length", 16, "--output", tmp_path / name)
        assert result.code == 0, result.err
        return load_recipe(tmp_path / name)

    return plan


@pytest.fixture
def other(tmp_path):
    return train_tokenizer([WORDS] * 2, 270).save(f"{tmp_path}/other").path


@pytest.mark.parametrize("is_version_1", [False, True])
def test_older_recipes_work_until_their_files_are_pruned(run, plan, fodder, other, tmp_path, is_version_1):
    data, out = write_texts(tmp_path / "data" / "0.jsonl", range(30)).parent, tmp_path / "out"
    run(data)
    if is_version_1:
        as_version_1(out)
    first = plan(out, "first.json")
    write_texts(data / "1.jsonl", range(30, 60))
    run(data)
    second = plan(out, "second.json")
    assert "Kept for older recipes: " in fodder("tokenize", data, "--output", out, "--tokenizer", other).out
    before, listed = contents(out), fodder("prune", out, "--keep", tmp_path / "second.json").out
    assert contents(out) == before
    assert f"{first.sources['general'].files[0].file.path}.bin" in listed
    for recipe in (first, second):
        verify_recipe(recipe)
        check_fresh(recipe)
    fodder("prune", out, "--keep", tmp_path / "second.json", "--delete")
    assert all(
        f"{out / path}\n" in listed for path in before.keys() - contents(out).keys() if "earlier" not in path.parts
    )
    verify_recipe(second)
    with pytest.raises(FodderError, match="is not the tokenizer" if is_version_1 else "no such file"):
        verify_recipe(first)
    fodder("prune", out, "--delete")
    run(data, tokenizer=other, output="fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_rerun_without_an_input_is_refused_unless_it_replaces(run, tokenizer, fodder, tmp_path):
    for shard in range(2):
        write_texts(tmp_path / "books" / f"{shard}.jsonl", range(10 * shard, 10 * shard + 10))
    may, june = (curate(tmp_path / month / "web", make_rows(8, month)) for month in ("may", "june"))
    run(may, june, tmp_path / "books")
    before = contents(tmp_path / "out")
    with pytest.raises(FodderError, match=r'has: the data set "books". .* --replace'):
        run(may, june)
    with pytest.raises(FodderError, match='has: web of "web"'):
        run(may, tmp_path / "books")
    (tmp_path / "books" / "1.jsonl").rename(tmp_path / "1.jsonl")
    write_texts(tmp_path / "books" / "2.jsonl", range(20, 50))
    with pytest.raises(FodderError, match=r'has: 1\.jsonl of "books"'):
        run(may, june, tmp_path / "books")
    assert contents(tmp_path / "out") == before
    assert fodder("tokenize", may, "--output", tmp_path / "out", "--tokenizer", tokenizer, "--replace").code == 0
    assert len(texts_of(load_inventory(tmp_path / "out"))) == 8


def test_inputs_that_moved_are_not_lost(run, tmp_path):
    file, folder = write_texts(tmp_path / "a.jsonl", range(5)), curate(tmp_path / "web", make_rows(4))
    run(f"books={file}", folder)
    (tmp_path / "shelf" / "deep").mkdir(parents=True)
    file.rename(tmp_path / "shelf" / "deep" / "a.jsonl")
    assert len(texts_of(run(f"books={tmp_path}/shelf", folder.rename(tmp_path / "crawl")))) == 9


def test_an_inventory_of_version_1_is_guarded_by_its_counts(run, tmp_path):
    files = [write_texts(tmp_path / "books" / f"{shard}.jsonl", range(10 * shard, 10 * shard + 10)) for shard in (0, 1)]
    run(tmp_path / "books")
    as_version_1(tmp_path / "out")
    with pytest.raises(FodderError, match='the data set "books"'):
        run(f"other={tmp_path}/books")
    files[1].unlink()
    with pytest.raises(FodderError, match='10 documents of "books"'):
        run(tmp_path / "books")


def test_a_run_that_fails_leaves_the_output_as_it_was(run, other, tmp_path, monkeypatch):
    path = write_texts(tmp_path / "a.jsonl", range(10))
    texts, before = texts_of(run(path)), contents(tmp_path / "out")
    with pytest.raises(FodderError, match="damaged"):
        run(write_rows(path, [{"text": "Some text"}, "{", "{"]), tokenizer=other)
    assert contents(tmp_path / "out") == before
    write = storage.write_bytes

    def fail_at_the_end(address, content):
        if address.endswith("inventory.json"):
            raise OSError(28, "No space left on device")
        write(address, content)

    monkeypatch.setattr(storage, "write_bytes", fail_at_the_end)
    with pytest.raises(FodderError, match="No space"):
        run(write_texts(path, range(20)), tokenizer=other)
    assert contents(tmp_path / "out").items() >= before.items()
    assert texts_of(load_inventory(tmp_path / "out")) == texts


def test_a_finished_run_does_not_fail_in_cleaning_up(run, tmp_path, monkeypatch):
    path, write = write_texts(tmp_path / "a.jsonl", range(10)), storage.write_bytes
    run(path)

    def refuse(*arguments):
        raise OSError(13, "Permission denied")

    monkeypatch.setattr(storage, "remove_all", refuse)
    monkeypatch.setattr(
        storage, "write_bytes", lambda to, data: (refuse if to.endswith("segments.npy") else write)(to, data)
    )
    run(write_texts(path, range(20)))
    assert len(texts_of(load_inventory(tmp_path / "out"))) == 20


@pytest.mark.parametrize(
    ("output", "is_version_1"), [("my web/tokens", False), ("out", False), ("my web/tokens", True)]
)
def test_tokens_of_a_changed_corpus_are_refused_with_the_command_that_mends_it(
    run, plan, fodder, tmp_path, output, is_version_1
):
    rows, folder = make_rows(40), tmp_path / output
    run(curate(tmp_path / "my web", rows), output=output)
    if is_version_1:
        as_version_1(folder)
    for path in folder.rglob("*.bin"):
        os.utime(path, (0, 0))
    curate(tmp_path / "my web", rows)
    recipe = plan(folder)
    check_fresh(recipe)
    curate(tmp_path / "my web", rows[:-1])
    refused = fodder("mix", "plan", folder, "--output", tmp_path / "new.json")
    export = fodder("mix", "export", tmp_path / "recipe.json", "--format", "megatron", "--output", tmp_path / "export")
    assert (refused.code, export.code) == (1, 1)
    assert re.search("curated again.*`fodder tokenize .*`fodder mix plan ", export.err)
    assert fodder(*shlex.split(refused.err.split("`")[1])[1:]).code == 0
    assert len(texts_of(load_inventory(folder))) == 39
    check_fresh(plan(folder, "new.json"))
    verify_recipe(recipe)
    with pytest.raises(FodderError, match="Run `fodder mix plan "):
        check_fresh(recipe)


def test_tokens_without_their_corpus_are_fresh_and_name_no_local_path(run, plan, tmp_path):
    books = write_rows(tmp_path / "books.jsonl", [{"text": "Some text"}, {"html": "<p>A page</p>"}])
    run(curate(tmp_path / "web", make_rows(20)), books, output="web/tokens")
    shutil.copytree(tmp_path / "web" / "tokens", tmp_path / "cluster" / "tokens")
    curate(tmp_path / "web", make_rows(4))
    check_fresh(plan(tmp_path / "cluster" / "tokens", "cluster/recipe.json"))
    assert not [path for path, content in contents(tmp_path / "cluster").items() if bytes(tmp_path) in content]
