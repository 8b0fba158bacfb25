"""The tests against a trainer's own reader run where that trainer is installed."""

import base64
import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml

from fodder_core.errors import FodderError
from mixes import export
from mixes.documents import Documents, Part
from mixes.export import export_recipe
from mixes.plan import Plan
from mixes.recipe import save_recipe
from mixes.selection import Cell
from mixes.staging import plan_recipe
from mixes.token_files import TokenReader, write_token_file
from tests.mixes.inventories import make_inventory

CELLS = {
    Cell("web", "general", topic="Games"): 100,
    Cell("web", "general", topic="Health"): 100,
    Cell("web", "code", quality=1): 20,
    Cell("web", "code", quality=4): 20,
}
# Each cell's share of the main stage, by its number.
SHARES = {1: 0.15, 2: 0.6, 3: 0.125, 4: 0.125}


@pytest.fixture(params=[1000, 128_256])
def recipe(tmp_path, request):
    plan = Plan(
        tokens=42_000,
        sequence_length=100,
        mix="general=75,code=25",
        downsample_topics={"Games": 0.25},
        stages=[{"kind": "anneal", "tokens": 2000}],
    )
    return plan_recipe(make_inventory(tmp_path / "tokens", CELLS, request.param), plan)


def shares_of(weights, prefixes, reader=TokenReader):
    shares = Counter()
    for weight, prefix in zip(weights, prefixes, strict=True):
        documents = reader(prefix)
        for number in range(len(documents)):
            shares[int(documents[number][0])] += float(weight) / len(documents)
    return shares


def test_megatrons_blend_has_the_recipes_shares(recipe, tmp_path, fodder):
    save_recipe(recipe, tmp_path / "recipe.json")
    result = fodder("mix", "export", tmp_path / "recipe.json", "--format", "Megatron-LM", "--output", tmp_path / "out")
    assert "--seq-length 100 --train-samples 400" in result.out
    blend = json.loads((tmp_path / "out" / "megatron-1-main.json").read_text())
    assert shares_of(blend["train"][::2], blend["train"][1::2]) == pytest.approx(SHARES)
    assert blend["test"] is None
    assert f"{tmp_path}/tokens/code-False" in blend["train"]  # A whole file is not copied.
    anneal = json.loads((tmp_path / "out" / "megatron-2-anneal.json").read_text())["train"]
    assert shares_of(anneal[::2], anneal[1::2])[4] == pytest.approx(0.3 + 0.7 * 0.125)


def test_neox_gets_three_splits_and_no_training_document_in_validation(recipe, tmp_path):
    config = yaml.safe_load(Path(export_recipe(recipe, "neox", f"{tmp_path}/out")[0].path).read_text())
    tokens = {}
    for split in ("train", "valid", "test"):
        assert shares_of(config[f"{split}_data_weights"], config[f"{split}_data_paths"]) == pytest.approx(SHARES)
        readers = map(TokenReader, config[f"{split}_data_paths"])
        tokens[split] = {reader[number].tobytes() for reader in readers for number in range(len(reader))}
    assert not tokens["train"] & tokens["valid"]


def test_olmos_files_are_plain_arrays_of_the_stated_type(recipe, tmp_path):
    config = json.loads(Path(export_recipe(recipe, "olmo", f"{tmp_path}/out")[0].path).read_text())
    for spec in config["source_specs"]:
        (source,) = spec["source"]["sources"]
        tokens = np.concatenate([np.fromfile(path, source["dtype"]) for path in source["source_paths"]])
        assert tokens.tolist() == np.concatenate(list(Documents(recipe.sources[spec["label"]].files))).tolist()
        assert spec["max_repetition_factor"] >= recipe.stages[0].mix[spec["label"]].epochs


def split_into_files(recipe, folder):
    """The same recipe, with each document in a file of its own."""
    sources = {}
    for number, (name, source) in enumerate(recipe.sources.items()):
        documents = enumerate(Documents(source.files))
        files = [write_token_file(f"{folder}/{number}-{at}", [document], 1000) for at, document in documents]
        parts = [Part(file=file, ranges=[(0, 1)], tokens=file.tokens) for file in files]
        sources[name] = source.model_copy(update={"files": parts})
    return recipe.model_copy(update={"sources": sources})


@pytest.mark.parametrize(("documents", "folder"), [(255, "t"), (200, "t" * 200)])
def test_neox_gets_no_more_files_than_its_blend_and_its_command_line_take(tmp_path, documents, folder):
    cells = {Cell("web", "general"): documents - 5, Cell("web", "code"): 5}
    plan = Plan(sequence_length=100, mix="general=75,code=25")
    recipe = split_into_files(plan_recipe(make_inventory(tmp_path / "tokens", cells), plan), tmp_path / folder)
    text = Path(export_recipe(recipe, "neox", f"{tmp_path}/out")[0].path).read_text()
    config = yaml.safe_load(text)
    assert len(config["train_data_paths"]) < 255
    assert len(base64.b64encode(json.dumps(config | {"config_files": text}).encode())) < 128 << 10
    assert shares_of(config["train_data_weights"], config["train_data_paths"]) == pytest.approx({1: 0.75, 2: 0.25})
    assert sum(len(TokenReader(path)) for path in config["train_data_paths"]) == documents


def test_megatrons_files_are_joined_too_and_too_many_sources_are_refused(tmp_path, monkeypatch):
    plan = Plan(sequence_length=100, mix="natural")
    recipe = split_into_files(plan_recipe(make_inventory(tmp_path / "tokens", CELLS), plan), tmp_path)
    monkeypatch.setattr(export, "_MEGATRON_MAX_FILES", 2)
    blend = json.loads(Path(export_recipe(recipe, "megatron", f"{tmp_path}/out")[0].path).read_text())["train"]
    assert [len(TokenReader(path)) for path in blend[1::2]] == [200, 40]
    monkeypatch.setattr(export, "_MEGATRON_MAX_FILES", 1)
    with pytest.raises(FodderError, match="has 2 sources, and Megatron-LM blends at most"):
        export_recipe(recipe, "megatron", f"{tmp_path}/refused")
    assert not (tmp_path / "refused").exists()


def test_an_export_that_fails_leaves_the_earlier_one_and_one_that_ends_leaves_nothing_of_it(recipe, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    export_recipe(recipe, "olmo", f"{tmp_path}/out")
    before = contents()
    sources = {name: source.limited_to(1000) for name, source in recipe.sources.items()}
    smaller = recipe.model_copy(update={"sources": sources})
    too_long = [stage.model_copy(update={"sequence_length": 2000}) for stage in recipe.stages]
    with pytest.raises(FodderError, match="shorter than one sequence"):
        export_recipe(smaller.model_copy(update={"stages": too_long}), "olmo", f"{tmp_path}/out")
    (tmp_path / "out" / "olmo-2-last.json").mkdir()
    blocked = [recipe.stages[0], recipe.stages[1].model_copy(update={"name": "last"})]
    with pytest.raises(IsADirectoryError):
        export_recipe(smaller.model_copy(update={"stages": blocked}), "olmo", f"{tmp_path}/out")
    assert contents() == before
    for folder in ("out", "fresh"):
        export_recipe(smaller, "olmo", f"{tmp_path}/{folder}")
    assert sorted(os.listdir(tmp_path / "out" / "data")) == sorted(os.listdir(tmp_path / "fresh" / "data"))


def test_an_unknown_trainer_is_refused(recipe, tmp_path):
    with pytest.raises(FodderError, match="megatron, neox, olmo"):
        export_recipe(recipe, "nanotron", str(tmp_path))


def test_megatron_cores_reader_finds_the_recipes_shares(recipe, tmp_path):
    indexed = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    from megatron.core.datasets.utils import get_blend_from_list

    blend = json.loads(Path(export_recipe(recipe, "megatron", f"{tmp_path}/out")[0].path).read_text())
    prefixes, weights = get_blend_from_list(blend["train"])
    assert shares_of(weights, prefixes, indexed.IndexedDataset) == pytest.approx(SHARES)
    theirs = indexed.IndexedDataset(prefixes[0])
    builder = indexed.IndexedDatasetBuilder(f"{tmp_path}/theirs.bin", theirs.index.dtype)
    for document in Documents(recipe.sources["general"].files):
        builder.add_document(document, [len(document)])
    builder.finalize(f"{tmp_path}/theirs.idx")
    for suffix in (".bin", ".idx"):
        assert Path(f"{tmp_path}/theirs{suffix}").read_bytes() == Path(prefixes[0] + suffix).read_bytes()


def test_olmo_cores_loader_draws_the_recipes_shares(recipe, tmp_path):
    composable = pytest.importorskip("olmo_core.data.composable")
    path = export_recipe(recipe, "olmo", f"{tmp_path}/out")[0].path
    mix = composable.MixingInstanceSourceConfig.from_file(path).build(tmp_path / "work")
    drawn = Counter(int(mix[number]["input_ids"][0]) for number in range(len(mix)))
    assert (drawn[1], drawn[2], drawn[3] + drawn[4]) == (60, 240, 100)
