"""Transformer classifiers: a base encoder with our adapter and heads, or any Hugging Face sequence classifier."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from classifiers.models import Model, read_adapter_header
from classifiers.scores import Prediction
from fodder_core.errors import FodderError

MAX_TOKENS = 512
_CHARS_PER_TOKEN = 6  # Web text averages under 5, so text past this many characters would be cut anyway.
_GPU_BATCH_TOKENS = 65_536
_TEXTS_AT_ONCE = 2048


class HeadedEncoder(nn.Module):
    """An encoder's mean token vector, read by one linear head for each task."""

    def __init__(self, encoder: nn.Module, labels: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.encoder = encoder
        width = encoder.config.hidden_size  # type: ignore[union-attr]
        self.heads = nn.ModuleDict({name: nn.Linear(width, len(names)) for name, names in labels.items()})  # type: ignore[arg-type]

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        pooled = mean_token(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask)
        with torch.autocast(pooled.device.type, enabled=False):
            return {name: head(pooled) for name, head in self.heads.items()}


class _SequenceClassifier(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return {"label": self.encoder(input_ids=ids, attention_mask=mask).logits.float()}


class Transformer:
    """A network with its tokenizer. `labels` names each head's outputs; a head with one output is a regression."""

    def __init__(
        self, network: nn.Module, tokenizer: Any, labels: Mapping[str, Sequence[str]], max_tokens: int, device: str
    ) -> None:
        self.network = network.to(device).eval()
        self.tokenizer = tokenizer
        self.labels = labels
        self.max_tokens = min(max_tokens, tokenizer.model_max_length)
        self.device = torch.device(device)
        if self.device.type == "cuda":
            # cuDNN's attention builds a plan for each new shape, and nearly every batch here has its own.
            torch.backends.cuda.enable_cudnn_sdp(False)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # A lone surrogate would stop the tokenizer, and a blank text can have no tokens at all.
        cut = [text[: self.max_tokens * _CHARS_PER_TOKEN].encode(errors="replace").decode() for text in texts]
        encoded = self.tokenizer(cut, truncation=True, max_length=self.max_tokens, return_attention_mask=False)
        return [ids or [self.tokenizer.unk_token_id or 0] for ids in encoded["input_ids"]]

    def pad(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Token ids and their mask, on the device."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate(rows)
        return torch.from_numpy(ids).to(self.device), torch.from_numpy(mask).to(self.device)

    def predict(self, texts: Sequence[str]) -> list[dict[str, Prediction]]:
        """Every head's prediction for each text."""
        results: list[dict[str, Prediction]] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            outputs = self.outputs(self.tokenize(texts[start : start + _TEXTS_AT_ONCE]))
            columns = [[_prediction(self.labels[name], row) for row in rows.tolist()] for name, rows in outputs.items()]
            results += [dict(zip(outputs, heads, strict=True)) for heads in zip(*columns, strict=True)]
        return results

    @torch.inference_mode()
    def outputs(self, rows: Sequence[Sequence[int]]) -> dict[str, np.ndarray]:
        """For each head, the probabilities (or the regression's value) of each row of token ids."""
        batches = list(self._batches(rows))
        logits = [self.network(*self.pad([rows[row] for row in batch])) for batch in batches]
        order = np.argsort(np.concatenate(batches))
        joined = {name: torch.cat([batch[name] for batch in logits]) for name in self.labels}
        return {name: (x.softmax(1) if x.shape[1] > 1 else x).cpu().numpy()[order] for name, x in joined.items()}

    def _batches(self, rows: Sequence[Sequence[int]]) -> Iterator[list[int]]:
        """Longest first. A CPU takes one text at a time: that is no slower, and no score depends on its neighbours."""
        order = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        is_batched = self.device.type != "cpu" and self.tokenizer.pad_token_id is not None
        start = 0
        while start < len(order):
            size = _GPU_BATCH_TOKENS // len(rows[order[start]]) if is_batched else 1
            yield order[start : start + size]
            start += size


class LayerMeans(Transformer):
    """The lower layers of an encoder, in bfloat16 on a GPU."""

    def __init__(self, folder: str, layers: Sequence[int], device: str) -> None:
        encoder, tokenizer = load_base(folder, max(layers))
        super().__init__(encoder if device == "cpu" else encoder.to(torch.bfloat16), tokenizer, {}, MAX_TOKENS, device)
        self._layers = layers

    @torch.inference_mode()
    def mean_tokens(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        """For each row of token ids, the mean token vector of each of the layers, joined."""
        batches, means = list(self._batches(rows)), []
        for ids, mask in (self.pad([rows[row] for row in batch]) for batch in batches):
            states = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
            means.append(torch.cat([mean_token(states[layer], mask) for layer in self._layers], 1))
        return torch.cat(means).cpu().numpy()[np.argsort(np.concatenate(batches))]


def mean_token(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1, dtype=torch.float32) / mask.sum(1, keepdim=True)


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def load_pretrained(kind: Any, folder: str, **options: Any) -> tuple[Any, Any]:
    """The model of the auto class `kind` in a local folder, and its tokenizer. No code in the folder is run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = kind.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, **options)
        return model, transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise FodderError(f"Can't load the model in {folder}: {error}") from error


def load_base(folder: str, layers: int | None) -> tuple[Any, Any]:
    """An encoder, cut down to its lowest `layers` if that is given, and its tokenizer."""
    depth = {"num_hidden_layers": layers} if layers else {}
    return load_pretrained(transformers.AutoModel, folder, dtype=torch.float32, **depth)


def load_transformer(model: Model, device: str | None = None) -> Transformer:
    """Ready to score: in bfloat16 on a GPU, and in float32 on a CPU."""
    device = device or default_device()
    loaded = _load_adapted(model.path, model.base, device) if model.base else _load_classifier(model.path, device)
    if loaded.device.type == "cuda":
        loaded.network.get_submodule("encoder").to(torch.bfloat16)
    return loaded


def _load_adapted(path: str, base: str, device: str) -> Transformer:
    header = read_adapter_header(path)
    encoder, tokenizer = load_base(base, header.get("layers"))
    network = HeadedEncoder(encoder, header["labels"])
    weights = network.state_dict()
    stored = {name: tensor.float() for name, tensor in load_file(path).items()}
    for name, tensor in stored.items():
        if name.endswith(".lora_up"):
            layer = name.removesuffix(".lora_up")
            weights[f"{layer}.weight"] += tensor @ stored[f"{layer}.lora_down"]
        elif not name.endswith(".lora_down"):
            weights[name].copy_(tensor)
    return Transformer(network, tokenizer, header["labels"], header["max_tokens"], device)


def _load_classifier(folder: str, device: str) -> Transformer:
    kind = transformers.AutoModelForSequenceClassification
    (model, report), tokenizer = load_pretrained(kind, folder, dtype=torch.float32, output_loading_info=True)
    if report["missing_keys"]:
        raise FodderError(f"The model in {folder} has no trained classification head, so its scores would be random.")
    labels = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
    return Transformer(_SequenceClassifier(model), tokenizer, {"label": labels}, MAX_TOKENS, device)


def _prediction(labels: Sequence[str], row: list[float]) -> Prediction:
    return row[0] if len(row) == 1 else dict(zip(labels, row, strict=True))
