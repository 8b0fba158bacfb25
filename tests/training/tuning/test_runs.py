"""Whole runs: what they learn, print and export, and how they resume."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from typer.testing import CliRunner

from fodder.cli.main import app
from fodder_core.chat import parse_row
from fodder_core.errors import FodderError
from tests.training.tuning.same_run import assert_same_tuning
from training.chat import has_chat_template
from training.inference.language_model import load_model
from training.objectives.tuning.objective import TuningObjective
from training.objectives.tuning.rows import hash_prompt
from training.outputs import folders
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train
from training.tune import prepare, tune

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def held_out_rows(ranked_rows, objective):
    prompts = {row.prompt for row in objective.data.held_out}
    return [row for row in ranked_rows if hash_prompt(parse_row(row)[0]) in prompts]


def conversations(row):
    return [[*row["messages"], {"role": "assistant", "content": text}] for text in row["responses"]]


def test_each_objective_improves_its_held_out_figures(runs):
    sft, reward, dpo = (read_summary(folder).tuning.figures for folder in runs.values())
    assert sft["loss"].change.high < -1
    assert reward["accuracy"].before.value == dpo["accuracy"].before.value == 0.5
    for figures in (reward, dpo):
        assert figures["accuracy"].after.low > 0.5
        assert figures["accuracy"].after.value > figures["longer_wins"].after.value
    assert dpo["chosen_loss"].before.value == pytest.approx(sft["loss"].after.value, abs=0.1)
    assert dpo["rejected_loss"].change.value > dpo["chosen_loss"].change.value


@pytest.mark.parametrize("own_template", [False, True])
def test_transformers_gives_the_reward_models_figures_in_padded_batches(
    base, runs, ranked, ranked_rows, tuning, tmp_path, own_template
):
    """ChatML ends with a line break after the termination token, and that is where transformers takes the score."""
    start, run = runs["sft"], runs["reward"]
    if own_template:
        start, run = tmp_path / "chatml", tmp_path / "run"
        tokenizer, model = AutoTokenizer.from_pretrained(base), AutoModelForCausalLM.from_pretrained(base)
        tokenizer.add_special_tokens({"eos_token": "<|im_end|>", "extra_special_tokens": ["<|im_start|>"]})
        tokenizer.chat_template = CHATML
        torch.manual_seed(0)  # The new embeddings are drawn at random.
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        for part in (tokenizer, model):
            part.save_pretrained(start)
        tune("reward", [ranked], start, run, tuning("lora.rank=4"))
    tokenizer = AutoTokenizer.from_pretrained(run / "model")
    model, loading = AutoModelForSequenceClassification.from_pretrained(run / "model", output_loading_info=True)
    assert not any(loading.values())
    losses = []
    for row in held_out_rows(ranked_rows, prepare("reward", [ranked], start, tuning())):
        scores = model(**tokenizer.apply_chat_template(conversations(row), padding=True, return_tensors="pt")).logits
        margins = (scores - scores.T)[tuple(torch.triu_indices(len(scores), len(scores), 1))]
        losses.append(-torch.nn.functional.logsigmoid(margins).mean().item())
    loss = read_summary(run).tuning.figures["loss"]
    assert np.mean(losses) == pytest.approx(loss.after.value, rel=1e-4)
    assert loss.change.value < -0.005


def test_lora_is_merged_and_changes_no_embedding_but_those_of_the_new_tokens(base, ranked, tuning, tmp_path):
    settings = tuning("lora.rank=4", "validation.every_steps=1", "optimizer.learning_rate=0.02")
    summary = tune("sft", [ranked], base, tmp_path, settings)
    unmerged = read_metrics(tmp_path)[-1].validation["rows.jsonl"]
    assert summary.tuning.figures["loss"].after.value == pytest.approx(unmerged, rel=1e-5)
    assert summary.tuning.figures["loss"].change.high < 0
    old, new = (load_file(folder / "model.safetensors") for folder in (base, tmp_path / "model"))
    assert old.keys() == new.keys()
    for name, weight in old.items():
        assert torch.equal(weight, new[name][: len(weight)]) == ("_proj" not in name), name
    size, end = len(old["lm_head.weight"]), summary.tokenizer.eos_id
    end_of_turn = AutoTokenizer.from_pretrained(tmp_path / "model").eos_token_id
    assert end_of_turn >= size
    assert 0 < (new["lm_head.weight"][end_of_turn] - old["lm_head.weight"][end]).abs().max() < 0.1


@pytest.mark.parametrize("lora", [0, 4])
def test_dpo_resumes_bit_for_bit_and_scores_the_reference_once(runs, ranked, tuning, tmp_path, monkeypatch, lora):
    def run(name, **options):
        return tune("dpo", [ranked], runs["sft"], tmp_path / name, tuning(f"lora.rank={lora}"), **options)

    run("whole")
    assert run("broken", stop_at_tokens=700).status == "stopped"
    shutil.copytree(tmp_path / "broken", tmp_path / "lost")
    (tmp_path / "lost" / "reference" / "values.safetensors").write_bytes(b"damaged")
    run("lost")
    monkeypatch.setattr(TuningObjective, "score_reference", None)
    run("broken")
    for name in ("broken", "lost"):
        assert_same_tuning(tmp_path / name, tmp_path / "whole")
    checkpoint = folders.find_checkpoint(tmp_path / "broken")
    if lora:
        assert all("lora_" in name for name in load_file(next(checkpoint.glob("*.safetensors"))))
        with pytest.raises(FodderError, match="only LoRA adapters"):
            load_model(checkpoint, "cpu")
    else:
        assert has_chat_template(Path(load_model(checkpoint, "cpu").tokenizer.path))


def test_scoring_the_reference_reports_its_way_through_all_rows(runs, ranked, ranked_rows, tuning, tmp_path):
    heard = []
    tune("dpo", [ranked], runs["sft"], tmp_path, tuning(), stop_at_tokens=1, watch=lambda *told: heard.append(told))
    _, done, totals = zip(*heard, strict=True)
    assert set(totals) == {len(ranked_rows)}
    assert done[0] == 0 < done[1] < done[-1] == len(ranked_rows)


def test_a_checkpoint_is_tuned_as_its_export_is(recipe, settings, tuning, write_rows, tmp_path):
    train(recipe.model_copy(update={"stages": recipe.stages[:1]}), tmp_path / "base", settings())
    rows = write_rows({"prompt": f"w{number}", "completion": f"w{number + 1}"} for number in range(2, 30))
    for name, start in (("export", tmp_path / "base"), ("checkpoint", folders.find_checkpoint(tmp_path / "base"))):
        tune("sft", [rows], start, tmp_path / name, tuning("batch.tokens=128"))
    assert_same_tuning(tmp_path / "export", tmp_path / "checkpoint")


def test_a_folder_is_not_resumed_with_another_model_other_rows_or_another_loss(
    runs, ranked, ranked_rows, write_rows, tuning
):
    def run(data=ranked, model=runs["sft"], *overrides):
        return tune("dpo", [data], model, runs["dpo"], tuning("data.epochs=3", *overrides))

    assert run(write_rows(ranked_rows), runs["sft"] / "model").status == "finished"
    with pytest.raises(FodderError, match="other rows, or of another --model"):
        run(model=runs["dpo"])
    with pytest.raises(FodderError, match="other rows"):
        run(write_rows(ranked_rows[1:]))
    with pytest.raises(FodderError, match=r"dpo\.beta is 0\.1, not 0\.2"):
        run(ranked, runs["sft"], "dpo.beta=0.2")
    with pytest.raises(FodderError, match="is a reward model"):
        run(model=runs["reward"])
    with pytest.raises(FodderError, match="is a reward model"):
        load_model(runs["reward"], "cpu")


def test_the_command_prints_and_reports_what_became_of_each_row(runs, ranked_rows, write_rows, tmp_path):
    pair = {"prompt": "cat", "chosen": "dog sat " * 20, "rejected": "mat"}
    bad = [
        "{broken",
        pair | {"rejected": "dog " * 200},
        pair | {"rejected": "dog sat " * 20 + "mat"},
        {"prompt": "cat", "completion": "dog"},
    ]
    data = write_rows([*bad, *ranked_rows[:30]])
    arguments = ["tune", "reward", str(data), "--model", str(runs["sft"]), "--output", str(tmp_path)]
    result = CliRunner().invoke(app, [*arguments, "--set=data.held_out=0.3", "--set=tensorboard=false"])
    assert result.exit_code == 0, result.exception
    tuning = read_summary(tmp_path).tuning
    assert tuning.left_out == {"invalid_json": 1, "too_long": 1, "similar_responses": 1, "no_preference": 1}
    assert tuning.rows == 34
    assert "too_long (first: rows.jsonl:2: it has" in result.output
    page = (tmp_path / "report.html").read_text()
    for text in (
        "reward accuracy",
        "the longer answer wins",
        f"{tuning.figures['accuracy'].after.value:.1%}",
        "too_long",
    ):
        assert text in result.output and text in page
    assert str(data.parent) not in page + (tmp_path / "run.json").read_text()
