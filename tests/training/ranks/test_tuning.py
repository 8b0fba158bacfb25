"""Whole tuning runs on several ranks."""

from functools import partial

import pytest

from tests.training.ranks.group import run_fodder
from tests.training.tuning.same_run import assert_same_tuning
from training.outputs.records import read_summary
from training.tune import tune

PIPELINE_AND_CONTEXT = "hardware.pipeline_parallel=2", "hardware.context_parallel=2"
LAYOUTS = {
    "sft": ["lora.rank=3", "hardware.tensor_parallel=2", "hardware.activation_checkpointing=true"],
    "reward": ["hardware.micro_batch_tokens=1"],
    "dpo": ["hardware.tensor_parallel=2"],
    "dpo-lora": ["lora.rank=3"],
    "sft-bf16": ["lora.rank=3", "hardware.precision=bf16"],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_two_ranks_give_the_run_of_one(ranks, base, runs, ranked_rows, write_rows, tuning, tmp_path, name):
    overrides, ranked = LAYOUTS[name], write_rows(ranked_rows[:24])
    kind, start = name.partition("-")[0], base if name == "sft" else runs["sft"]
    (config := tmp_path / "settings.yaml").write_text(tuning(*overrides).model_dump_json())
    command = ["tune", kind, ranked, f"--model={start}", f"--output={tmp_path / 'two'}", f"--config={config}"]
    if name in ("reward", "dpo-lora"):
        ranks(2).run(run_fodder, *command, "--stop-at=1")
    ranks(2).run(run_fodder, *command)
    tune(
        kind,
        [ranked],
        start,
        tmp_path / "one",
        tuning(*(each for each in overrides if "lora" in each or "bf16" in each)),
    )
    assert read_summary(tmp_path / "two").ranks == 2
    assert_same_tuning(tmp_path / "two", tmp_path / "one", 0.03 if "bf16" in name else 2e-4)


@pytest.mark.parametrize(("kind", "lora", "tied"), [("sft", 3, True), ("reward", 3, False), ("dpo", 0, True)])
def test_a_run_that_changes_its_pipeline_gives_the_run_of_one_rank(
    ranks, tied_base, runs, ranked_rows, write_rows, tuning, tmp_path, kind, lora, tied
):
    """Of four pipeline ranks, the first and last have no layer. With LoRA, the reward model's first trains nothing."""
    run = partial(tune, kind, [write_rows(ranked_rows[:24])], tied_base if tied else runs["sft"])
    common = f"lora.rank={lora}", "hardware.micro_batch_tokens=150"
    first, then = tuning(*common, "hardware.pipeline_parallel=4"), tuning(*common, *PIPELINE_AND_CONTEXT)
    ranks(4).run(partial(run, stop_at_tokens=1), tmp_path / "four", first)
    ranks(4).run(partial(run, stop_at_tokens=600), tmp_path / "four", then)
    ranks(4).run(run, tmp_path / "four", first)
    run(tmp_path / "one", tuning(f"lora.rank={lora}"))
    assert_same_tuning(tmp_path / "four", tmp_path / "one", 2e-4)
