"""A run that starts from a Llama 3 model keeps its begin-of-text token."""

import json
import shutil

import pytest
import torch
import transformers
from tokenizers import Tokenizer, processors

from mixes.documents import Documents
from mixes.recipe import build_stage
from mixes.tokenizer import load_tokenizer
from training.evaluation.measures import evaluate_sources
from training.huggingface.tokenizer import read_begin_id
from training.inference.language_model import load_model
from training.outputs import folders
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train

BEGIN, BEGIN_ID = "<|begin_of_text|>", 100


def with_begin_token(export, folder, template=f"{BEGIN} $A", **config):
    shutil.copytree(export, folder)
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text().replace('"w100"', f'"{BEGIN}"'))
    if template:
        adding = processors.TemplateProcessing(single=template, special_tokens=[(BEGIN, BEGIN_ID)])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), adding])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@torch.no_grad()
def loss_after_begin(model, documents):
    reference = transformers.AutoModelForCausalLM.from_pretrained(model)
    rows = [torch.tensor([[BEGIN_ID, *document.tolist()]]) for document in documents]
    return sum(reference(row, labels=row).loss.item() * (row.numel() - 1) for row in rows) / documents.tokens


@pytest.mark.parametrize("recipe_has_template", [True, False])
def test_it_precedes_each_document_in_training_and_evaluation_and_the_export_adds_it(
    unbroken, recipe, settings, tmp_path, recipe_has_template
):
    llama = with_begin_token(unbroken / "model", tmp_path / "llama")
    copy = llama if recipe_has_template else with_begin_token(unbroken / "model", tmp_path / "bare", None)
    documents = Documents(recipe.sources["code"].files)
    one_step = [build_stage(recipe.sources, {"code": 1}, documents.tokens, documents.tokens)]
    tokenizer = load_tokenizer(str(copy)).save(str(tmp_path / "tokenizer"))
    continued, run = recipe.model_copy(update={"tokenizer": tokenizer, "stages": one_step}), tmp_path / "run"

    summary = train(continued, run, settings(), start_from=llama)
    assert read_metrics(run)[0].loss == pytest.approx(loss_after_begin(llama, documents), rel=1e-5)
    expected = loss_after_begin(run / "model", Documents(recipe.sources["code"].validation))
    assert summary.sources["code"].validation_loss == pytest.approx(expected, rel=1e-5)
    for saved in (run / "model", folders.find_checkpoint(run)):
        model = load_model(saved, "cpu")
        assert model.prompt_start.tolist() == [BEGIN_ID]
        assert evaluate_sources(model, recipe.sources)["code"].loss == pytest.approx(expected, rel=1e-5)
    assert transformers.AutoTokenizer.from_pretrained(run / "model")("w3 w4").input_ids == [BEGIN_ID, 3, 4]
    assert transformers.AutoConfig.from_pretrained(run / "model").bos_token_id == BEGIN_ID

    train(continued, tmp_path / "next", settings(), start_from=run)
    assert read_summary(tmp_path / "next").tokenizer.begin_id == BEGIN_ID


@pytest.mark.parametrize(
    ("template", "config", "expected"),
    [
        (f"{BEGIN} $A", {}, BEGIN_ID),
        (f"$A {BEGIN}", {}, None),
        (None, {"bos_token": BEGIN}, BEGIN_ID),
        (None, {"bos_token": BEGIN, "add_bos_token": False}, None),
        (None, {"bos_token": {"content": "w7"}, "add_bos_token": True}, 7),
        (None, {"bos_token": "w7"}, None),
    ],
)
def test_it_is_the_token_that_the_model_puts_first(unbroken, tmp_path, template, config, expected):
    assert read_begin_id(with_begin_token(unbroken / "model", tmp_path / "model", template, **config)) == expected
