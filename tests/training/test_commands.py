import json
import re
import shutil

import pytest

from benchmarks.made_up_corpus import write_source
from fodder_core.manifest import Manifest, Shard, write_manifest
from mixes.freshness import corpus_checksum
from mixes.inventory_file import InventoryFile, Origin
from mixes.recipe import build_stage, save_recipe
from mixes.stored import save_json
from training.outputs.records import read_summary


def test_train_stops_resumes_and_says_what_it_did(fodder, train_arguments, tmp_path):
    stopped = fodder(*train_arguments, "--output", tmp_path, "--stop-at", "2K", "--set", "hardware.peak_tflops=1")
    assert stopped.code == 0
    assert all(part in stopped.out for part in ("loss", "tokens/s", "MFU", "left", "Saved after step 22 of 24"))
    finished = fodder(*train_arguments, "--output", tmp_path)
    assert all(part in finished.out for part in ("resuming after step 22", "1,205", str(tmp_path / "model")))
    assert read_summary(tmp_path).status == "finished"


def test_a_dry_run_prints_the_cost_and_writes_nothing(fodder, train_arguments, tmp_path):
    result = fodder(*train_arguments, "--output", tmp_path / "run", "--model", "70B", "--dry-run", "--gpus", "2")
    embeddings = 2 * 8192 * (128_256 - 101)
    assert f"{70_553_706_496 - embeddings:,} parameters" in result.out
    assert all(part in result.out for part in ("FLOPs: 9.35e+14", "GiB", "Expected time"))
    assert "not likely to fit" in result.err
    assert not (tmp_path / "run").exists()


def test_a_dry_run_ranks_the_layouts_and_auto_takes_the_best(fodder, train_arguments):
    arguments = [*train_arguments, "--model", "70B", "--dry-run", "--gpus", "32"]
    result = fodder(*arguments, "--set", "hardware.layout=auto")
    assert all(part in result.out for part in ("fit at a length of 47", "memory a rank", "bubble", "traffic"))
    assert "not likely to fit" not in result.err
    options = re.search(r"auto takes: (.*?)\s+This run", result.out, re.DOTALL)[1].split()
    assert fodder(*arguments, *options).out.partition("This run")[2] == result.out.partition("This run")[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "huge"], "405b"),
        (["--set", "learning_rate=1"], "optimizer.learning_rate"),
        (["--set", "hardware.tensor_parallel=2"], "multiple of 2 ranks"),
        (["--set", "hardware.tensor_parallel=4", "--dry-run", "--gpus", "4"], "2 key-value heads"),
        (["--set", "hardware.device=cuda:99"], "no CUDA device 99"),
        (["--start-from", "./nowhere"], "no model in"),
        (["--gpus", "8"], "torchrun"),
    ],
)
def test_a_wrong_option_gets_its_cause(fodder, train_arguments, tmp_path, options, cause):
    result = fodder(*train_arguments, "--output", tmp_path, *options)
    assert result.code == 1
    assert cause in result.err


def test_eval_scores_the_sources_of_the_runs_own_recipe(fodder, unbroken):
    for model in (unbroken, unbroken / "model", unbroken / "checkpoints" / "step-00000024"):
        sources = json.loads(fodder("eval", model, "--json").out)["sources"]
        assert sources.keys() == {"web", "code"}
        assert 0 < sources["web"]["loss"] < 4.4


def test_eval_prints_text_benchmarks_and_needles(fodder, unbroken, tmp_path):
    assert "can't spell digits" in fodder("eval", unbroken, "--needle", "40").err
    model = shutil.copytree(unbroken / "model", tmp_path / "model")
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["123456"] = vocabulary.pop("w100")
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "own.txt").write_text("w5 w6 w7")
    (tmp_path / "quiz.csv").write_text("query,A,B,answer\n" + "w5 w6,w7,w7 w7 w7 w90,A\n" * 9)
    options = ["--text", tmp_path / "own.txt", "--benchmarks", tmp_path / "quiz.csv", "--limit", "4", "--needle", "40"]
    card = json.loads(fodder("eval", model, *options, "--json").out)
    assert card["texts"]["own.txt"]["tokens"] == 4
    assert card["benchmarks"]["quiz.csv"]["questions"] == 4
    assert all(part in fodder("eval", model, *options).out for part in ("bits per byte", "95% interval", "depth 50%"))


def test_eval_names_a_missing_model(fodder, tmp_path):
    assert "not the output of" in fodder("eval", tmp_path / "none").err
    assert "no model in" in fodder("eval", tmp_path / "none", "--needle", "100").err


def test_stale_tokens_start_no_new_run_but_an_earlier_one_resumes_and_evaluates(
    fodder, train_arguments, recipe, tmp_path
):
    def curate(content):
        shard = Shard(path="corpus/web.parquet", kind="corpus", rows=1, bytes=1, sha256=content * 64)
        write_manifest(str(tmp_path / "curated"), manifest := Manifest(shards=[shard]))
        return corpus_checksum(manifest)

    (tmp_path / "tokens" / "web").mkdir(parents=True)
    source = write_source(tmp_path / "tokens" / "web" / "part", [40] * 9, 101)
    origin = Origin(dataset="web", name="curated", bytes=1, corpus_sha256=curate("a"), path=str(tmp_path / "curated"))
    files = [part.file for part in source.files + source.validation]
    inventory = InventoryFile(tokenizer=recipe.tokenizer, inputs=[origin], segments_sha256="", cells=[], files=files)
    save_json(inventory, str(tmp_path / "tokens" / "inventory.json"))
    changes = {"sources": {"web": source}, "stages": [build_stage({"web": source}, {"web": 1}, 200, 32)]}
    save_recipe(recipe.model_copy(update=changes), str(tmp_path / "recipe.json"))
    train = ["train", tmp_path / "recipe.json", *train_arguments[2:], "--output"]
    assert fodder(*train, tmp_path / "old", "--stop-at=1").code == 0

    curate("b")
    for options in ([], ["--dry-run"]):
        refused = fodder(*train, tmp_path / "new", *options)
        assert refused.code == 1 and "curated again" in refused.err and "fodder tokenize" in refused.err
    assert not (tmp_path / "new").exists()
    assert "resuming after step 1" in fodder(*train, tmp_path / "old").out
    assert fodder(*train, tmp_path / "old").code == fodder("eval", tmp_path / "old").code == 0
