import json
import shutil

import pytest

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
    assert card["texts"][str(tmp_path / "own.txt")]["tokens"] == 4
    assert card["benchmarks"][str(tmp_path / "quiz.csv")]["questions"] == 4
    assert all(part in fodder("eval", model, *options).out for part in ("bits per byte", "95% interval", "depth 50%"))


def test_eval_names_a_missing_model(fodder, tmp_path):
    assert "not the output of" in fodder("eval", tmp_path / "none").err
    assert "no model in" in fodder("eval", tmp_path / "none", "--needle", "100").err
