"""Training heads on an encoder, with the encoder frozen, adapted by LoRA (Hu et al., 2021), or tuned whole."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import transformers
from safetensors.torch import save
from torch import nn

from classifiers.encoder import HeadedEncoder, Transformer, load_base
from classifiers.fitting.targets import Targets
from classifiers.models import ADAPTER_FORMAT
from fodder_core import storage
from fodder_core.errors import FodderError

Method = Literal["heads", "lora", "full"]
_LEARNING_RATES = {"heads": 1e-2, "lora": 6e-4, "full": 4e-5}
_HEAD_LEARNING_RATE = 2e-3
_SORTED_BATCHES = 8


@dataclass(frozen=True)
class Plan:
    method: Method = "lora"
    epochs: int = 3
    max_tokens: int = 256
    batch_size: int = 32
    rank: int = 16
    learning_rate: float | None = None
    seed: int = 0


def new_encoder(folder: str, labels: Mapping[str, Sequence[str]], plan: Plan, device: str) -> Transformer:
    """The base model in `folder` with new heads, where only what `plan` trains takes gradients."""
    torch.manual_seed(plan.seed)
    encoder, tokenizer = load_base(folder, None)
    encoder.requires_grad_(plan.method == "full")
    for name, layer in encoder.named_modules():
        if name.startswith("pooler"):
            layer.requires_grad_(False)
        elif plan.method == "lora" and isinstance(layer, nn.Linear):
            _add_low_rank(layer, plan.rank)
    return Transformer(HeadedEncoder(encoder, labels), tokenizer, labels, plan.max_tokens, device)


def train_encoder(
    model: Transformer,
    rows: Sequence[Sequence[int]],
    targets: Mapping[str, Targets],
    plan: Plan,
    on_epoch: Callable[[int, float], None],
) -> None:
    """Fit rows of token ids to each head's targets. `on_epoch` is told each epoch's number and mean loss."""
    model.network.train()
    lengths = np.array([len(row) for row in rows])
    device = model.device
    shares = {name: torch.tensor(task.shares * task.weights[:, None], device=device) for name, task in targets.items()}
    optimizer = _optimizer(model.network, plan)
    steps = plan.epochs * math.ceil(len(lengths) / plan.batch_size)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 16, steps)
    random = np.random.default_rng(plan.seed)
    for epoch in range(1, plan.epochs + 1):
        losses = []
        for batch in _batches(lengths, plan.batch_size, random):
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                logits = model.network(*model.pad([rows[row] for row in batch]))
            chosen = torch.from_numpy(batch).to(device)
            terms = [(logits[name].log_softmax(1) * share[chosen]).sum() for name, share in shares.items()]
            loss = -torch.stack(terms).sum() / len(batch)
            loss.backward()
            nn.utils.clip_grad_norm_([p for group in optimizer.param_groups for p in group["params"]], 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        if not math.isfinite(mean := torch.stack(losses).mean().item()):
            raise FodderError(f"The loss stopped being a number in epoch {epoch}. Try a lower --learning-rate.")
        on_epoch(epoch, mean)
    model.network.eval()


def save_adapter(model: Transformer, output: str, base: str, revision: str | None) -> None:
    """Write what was trained, with the name of the base model that it belongs to, or the way to its folder."""
    tensors = {
        name: tensor.detach().cpu().to(_stored_type(name)).contiguous()
        for name, tensor in model.network.named_parameters()
        if tensor.requires_grad
    }
    header = {"format_version": ADAPTER_FORMAT, "base": base, "revision": revision, "max_tokens": model.max_tokens}
    if os.path.isabs(base):
        here = os.path.realpath(os.path.dirname(output))
        header |= {"base": os.path.relpath(os.path.realpath(base), here), "base_is_relative": True}
    header["layers"] = model.network.encoder.config.num_hidden_layers  # type: ignore[union-attr]
    labels = {name: list(names) for name, names in model.labels.items()}
    storage.write_bytes(output, save(tensors, {"fodder": json.dumps(header | {"labels": labels})}))


def _add_low_rank(layer: nn.Linear, rank: int) -> None:
    """The update runs beside the weight and is not added to it, so no gradient of the weight's size is needed."""
    down = torch.randn(rank, layer.in_features) / math.sqrt(layer.in_features)
    layer.register_parameter("lora_down", nn.Parameter(down))
    layer.register_parameter("lora_up", nn.Parameter(torch.zeros(layer.out_features, rank)))
    layer.register_forward_hook(lambda own, inputs, output: output + inputs[0] @ own.lora_down.T @ own.lora_up.T)


def _stored_type(name: str) -> torch.dtype:
    return torch.float16 if ".lora_" in name else torch.float32


def _optimizer(network: nn.Module, plan: Plan) -> torch.optim.Optimizer:
    rate = plan.learning_rate or _LEARNING_RATES[plan.method]
    body = [tensor for tensor in network.get_submodule("encoder").parameters() if tensor.requires_grad]
    heads = list(network.get_submodule("heads").parameters())
    groups: list[dict] = [{"params": body}, {"params": heads, "lr": _HEAD_LEARNING_RATE if body else rate}]
    return torch.optim.AdamW(groups, lr=rate, fused=True)


def _batches(lengths: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Random batches whose rows are of like length, so that little of the work is padding."""
    order = random.permutation(len(lengths))
    span = size * _SORTED_BATCHES
    pools = np.split(order, range(span, len(order), span))
    order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
    batches = np.split(order, range(size, len(order), size))
    return [batches[index] for index in random.permutation(len(batches))]
