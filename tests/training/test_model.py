import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.made_up_corpus import write_tokenizer
from fodder_core.errors import FodderError
from training.batches import IGNORED, Piece, pack
from training.huggingface.weights import export_model
from training.inference.language_model import load_model
from training.loop.optimizer import AdamW
from training.model import cross_entropy
from training.model.attention import Layout, attend
from training.model.llama import Llama
from training.model.shapes import Architecture, RopeScaling
from training.settings import OptimizerSettings

CPU = torch.device("cpu")
SHAPE = {"layers": 2, "width": 32, "ffn_width": 48, "heads": 4, "kv_heads": 2, "vocab_size": 50, "context_length": 256}


def new_model(dtype=torch.float32, **changes):
    model = Llama(Architecture(**SHAPE, **changes), dtype)
    model.initialize(CPU, seed=0)
    return model


def documents(*lengths):
    random = np.random.default_rng(0)
    return [Piece(tokens[:-1], tokens[1:]) for tokens in (random.integers(50, size=length + 1) for length in lengths)]


def logits(model, tokens):
    return model.encode(pack([Piece(tokens, tokens)], len(tokens))) @ model.head().T


def next_token_loss(model, hidden, batch):
    return cross_entropy.summed_loss(hidden, model.head(), model.own_slice(batch.targets))


def gradients(model, batch):
    model.zero_grad()
    model(batch, next_token_loss).backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_attention_equals_attention_under_an_explicit_document_mask(lengths):
    torch.manual_seed(0)
    document = torch.repeat_interleave(torch.tensor(lengths))
    queries, keys, values = (torch.randn(len(document), heads, 4) for heads in (4, 2, 2))
    scores = torch.einsum("qhd,khd->hqk", queries, keys.repeat_interleave(2, 1)) / 2
    weights = scores.masked_fill(~(document[:, None] == document).tril(), -torch.inf).softmax(-1)
    layout = Layout(torch.tensor([0, *np.cumsum(lengths)]), 12, None, None)
    expected = torch.einsum("hqk,khd->qhd", weights, values.repeat_interleave(2, 1))
    torch.testing.assert_close(attend(queries, keys, values, layout), expected)


def test_packing_and_padding_change_no_gradient():
    model, pieces = new_model(), documents(5, 1, 17)
    alone = sum(gradients(model, pack([piece], 17)) for piece in pieces)
    torch.testing.assert_close(gradients(model, pack(pieces, 17, size=64)), alone)


def test_recomputing_blocks_saves_memory_and_changes_no_gradient():
    model, batch, results = new_model(), pack(documents(9, 20), 20), []
    for model.recompute in (False, True):
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor, saved=saved: saved.append(1) or tensor, lambda t: t
        ):
            results.append((gradients(model, batch), len(saved)))
    assert torch.equal(results[0][0], results[1][0])
    assert results[1][1] < results[0][1] / 3


def test_bf16_gives_nearly_the_gradients_of_fp32():
    batch = pack(documents(30, 20), 30)
    exact, rough = gradients(new_model(), batch), gradients(new_model(torch.bfloat16), batch)
    assert rough.dtype == torch.float32
    assert 0 < (rough - exact).norm() / exact.norm() < 0.03


def test_the_chunked_loss_equals_cross_entropy(monkeypatch):
    monkeypatch.setattr(cross_entropy, "chunk_tokens", lambda *_: 8)
    torch.manual_seed(0)
    hidden, head = torch.randn(21, 6, requires_grad=True), torch.randn(13, 6, requires_grad=True)
    targets = torch.randint(13, (21,)).index_fill(0, torch.tensor([0, 9, 20]), IGNORED)
    expected = F.cross_entropy(hidden @ head.T, targets, reduction="none")
    ours = cross_entropy.summed_loss(hidden, head, targets)
    torch.testing.assert_close(ours, expected.sum())
    torch.testing.assert_close(*(torch.autograd.grad(3 * total, (hidden, head)) for total in (ours, expected.sum())))
    torch.testing.assert_close(
        cross_entropy.score_targets(hidden, head, targets), (expected, (hidden @ head.T).argmax(1) == targets)
    )


@pytest.mark.parametrize("clip_norm", [0.5, 1e6])
def test_updates_equal_those_of_torch_adamw_after_clipping(clip_norm):
    ours, theirs, batch = new_model(), new_model(), pack(documents(30), 30)
    optimizer = AdamW(ours, OptimizerSettings(clip_norm=clip_norm, epsilon=1e-3))
    groups = [
        {"params": [w for w in theirs.parameters() if w.ndim == n], "weight_decay": 0.1 * (n - 1)} for n in (1, 2)
    ]
    reference = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95), eps=1e-3)
    for step in range(3):
        ours(batch, next_token_loss).backward()
        optimizer.update(0.01, optimizer.squared_gradient_norm().sqrt().item(), step)
        gradients(theirs, batch)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip_norm)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(
    "changes", [{"tied_embeddings": True}, {"rope_scaling": RopeScaling(original_max_position_embeddings=200)}]
)
def test_transformers_gives_our_logits_from_an_export_and_we_read_its_own_files(tmp_path, changes):
    model, tokens = new_model(**changes), documents(200)[0].inputs
    export_model(model, write_tokenizer(tmp_path / "tokenizer", 50), tmp_path / "ours", file_bytes=20_000)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "ours")
    torch.testing.assert_close(theirs(torch.from_numpy(tokens)[None]).logits[0], logits(model, tokens))

    theirs.save_pretrained(tmp_path / "theirs")
    transformers.AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "theirs")
    back = load_model(tmp_path / "theirs", "cpu").network
    assert back.architecture == model.architecture
    assert torch.equal(logits(back, tokens), logits(model, tokens))


def test_an_export_adds_no_start_token_that_training_never_saw(tmp_path):
    from tokenizers import Tokenizer, processors

    info = write_tokenizer(tmp_path / "tokenizer", 50)
    tokenizer = Tokenizer.from_file(info.file)
    tokenizer.post_processor = processors.TemplateProcessing(single="w9 $A", special_tokens=[("w9", 9)])
    tokenizer.save(info.file)
    export_model(new_model(), info, tmp_path / "model")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "model")("w3 w4").input_ids == [3, 4]

    tokenizer.save(str(tmp_path / "model" / "tokenizer.json"))
    assert load_model(tmp_path / "model", "cpu").prompt_start.tolist() == [9]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "qwen2"}, "qwen2"),
        ({"attention_bias": True}, "attention_bias"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn"),
        ({"head_dim": 16}, "head_dim"),
        ({"num_hidden_layers": 3}, "layers.2"),
        ({"intermediate_size": 64}, "another shape"),
    ],
)
def test_a_model_that_we_would_run_wrongly_is_refused(tmp_path, change, cause):
    export_model(new_model(), write_tokenizer(tmp_path / "tokenizer", 50), tmp_path / "model")
    config = tmp_path / "model" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(FodderError, match=cause):
        load_model(tmp_path / "model", "cpu")


def test_a_block_compiles_to_one_graph_for_any_number_of_documents(monkeypatch):
    from torch._dynamo.testing import CompileCounter

    # The GPU's kernel can't run here. Like it, this stand-in takes the boundaries as a tensor.
    monkeypatch.setattr(
        "training.model.llama.attend", lambda queries, keys, values, layout: queries * layout.boundaries.sum()
    )
    model, counter = new_model(), CompileCounter()
    for block in model.layers:
        block.compile(backend=counter, fullgraph=True)
    for lengths in ((12,), (5, 7), (3, 3, 6)):
        model(pack(documents(*lengths), 12), next_token_loss)
    assert counter.frame_count == 1
