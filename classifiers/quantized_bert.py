"""The lower layers of a BERT in int8, on ONNX Runtime. On a CPU it runs and starts far sooner than torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

# Without VNNI, a sum of two products of 8 bits by 8 overflows the instruction's 16, so the weights keep to 7.
_LARGEST_WEIGHT = 63


class QuantizedBert:
    """It takes one text at a time, as the scale of each activation is found over all of its tokens."""

    def __init__(self, folder: str, layers: Sequence[int]) -> None:
        self._weights = safe_open(Path(folder, "model.safetensors"), "numpy")
        self._config = json.loads(Path(folder, "config.json").read_bytes())
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._words = self._weights.get_slice("embeddings.word_embeddings.weight")
        places, kinds = (
            self._weights.get_tensor(f"embeddings.{x}_embeddings.weight") for x in ("position", "token_type")
        )
        self._places = places + kinds[0]
        states = [
            self._add("LayerNormalization", "words", *self._norm("embeddings"), epsilon=self._config["layer_norm_eps"])
        ]
        for layer in range(max(layers)):
            states.append(self._layer(f"encoder.layer.{layer}", states[-1]))
        means = [self._add("ReduceMean", states[layer], axes=[1], keepdims=0) for layer in layers]
        given, made = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in ("words", self._add("Concat", *means, axis=1))
        )
        graph = helper.make_graph(self._nodes, "bert", [given], [made], self._constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model = helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        del self._nodes, self._constants

    def mean_tokens(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        """For each row of token ids, the mean token vector of each of the layers, joined."""
        return np.concatenate([self._session.run(None, {"words": self._look_up(ids)})[0] for ids in rows])

    def _look_up(self, ids: Sequence[int]) -> np.ndarray:
        """The table of words is most of the file, so it stays there, and all workers share it."""
        return (np.concatenate([self._words[each : each + 1] for each in ids]) + self._places[: len(ids)])[None]

    def _layer(self, name: str, states: str) -> str:
        parts = [self._linear(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._add("com.microsoft.MultiHeadAttention", *parts, num_heads=self._config["num_attention_heads"])
        states = self._residual(f"{name}.attention.output", attended, states)
        wide = self._add("com.microsoft.Gelu", self._linear(states, f"{name}.intermediate.dense"))
        return self._residual(f"{name}.output", wide, states)

    def _residual(self, name: str, update: str, states: str) -> str:
        given = (self._linear(update, f"{name}.dense"), states, *self._norm(name))
        return self._add("com.microsoft.SkipLayerNormalization", *given, epsilon=self._config["layer_norm_eps"])

    def _linear(self, states: str, name: str) -> str:
        weight, bias = (self._weights.get_tensor(f"{name}.{part}") for part in ("weight", "bias"))
        scales = np.abs(weight).max(1) / _LARGEST_WEIGHT
        integers, scale, offset = map(self._constant, (np.round(weight.T / scales).astype(np.int8), scales, bias))
        return self._add("com.microsoft.DynamicQuantizeMatMul", states, integers, scale, "", offset)

    def _norm(self, name: str) -> list[str]:
        return [self._constant(self._weights.get_tensor(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias")]

    def _constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        domain, _, kind = operator.rpartition(".")
        self._nodes.append(helper.make_node(kind, inputs, [f"value{len(self._nodes)}"], domain=domain, **attributes))
        return self._nodes[-1].output[0]
