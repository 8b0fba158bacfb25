"""One rank's part of a model that writes over several (section 6.1 of the paper).

Each pipeline rank has a run of layers, which its tensor ranks split by heads and FFN columns. The first rank also has
the embeddings and the output layer.
"""

from collections.abc import Container

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from training.inference.fp8 import Fp8Projection
from training.inference.language_model import StoredModel
from training.inference.products import project
from training.model.llama import Llama
from training.parallelism.cluster import Cluster

_SPLIT_BY_OUTPUT = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.gate_proj", "mlp.up_proj")
_SPLIT_BY_INPUT = ("self_attn.o_proj", "mlp.down_proj")
_ENDS = ("embed_tokens", "lm_head", "norm")


def load_part(stored: StoredModel, cluster: Cluster, dtype: torch.dtype) -> Llama:
    """Its `layers` are this rank's alone. No more than one of them is ever whole in memory."""
    part = _load(stored, cluster, dtype, _ENDS if cluster.leads else ("norm",))
    own = np.array_split(range(stored.architecture.layers), cluster.degree("pipeline"))[cluster.index("pipeline")]
    names = (f"layers.{layer}" for layer in own)
    part.layers = nn.ModuleList(
        _split(_load(stored, cluster, dtype, [name]).get_submodule(name), cluster) for name in names
    )
    return part


def _load(stored: StoredModel, cluster: Cluster, dtype: torch.dtype, kept: Container[str]) -> Llama:
    network = Llama(stored.architecture, dtype)
    for name in (*_ENDS, *(f"layers.{layer}" for layer in range(len(network.layers)))):
        if name not in kept and getattr(network, name, True) is not None:
            network.set_submodule(name, nn.Identity())
    stored.fill(network.to(dtype), cluster.device)
    return network


def _split(block: nn.Module, cluster: Cluster) -> nn.Module:
    if cluster.mesh is None or cluster.degree("tensor") == 1:
        return block

    def own(whole: Tensor, axis: int) -> Tensor:
        piece = whole.detach().chunk(cluster.degree("tensor"), axis)[cluster.index("tensor")]
        return piece.clone(memory_format=torch.contiguous_format)

    for axis, names in enumerate((_SPLIT_BY_OUTPUT, _SPLIT_BY_INPUT)):
        for name in names:
            matrix, weight = block.get_submodule(name), own(block.get_parameter(f"{name}.weight"), axis)
            if isinstance(matrix, Fp8Projection):
                matrix = Fp8Projection(weight, matrix.weight_scale if axis else own(matrix.weight_scale, 0), matrix.cap)
            else:
                matrix.weight = nn.Parameter(weight)
            block.set_submodule(name, _Summed(matrix, cluster.mesh.get_group("tensor")) if axis else matrix)
    return block


class _Summed(nn.Module):
    """A matrix of which each rank has some columns, and the inputs that go with them."""

    def __init__(self, matrix: nn.Module, group: dist.ProcessGroup) -> None:
        super().__init__()
        self.matrix, self._group = matrix, group

    def forward(self, hidden: Tensor) -> Tensor:
        if isinstance(self.matrix, Fp8Projection):
            # A token has one scale, however its row is split.
            peaks = hidden.abs().amax(-1, keepdim=True)
            dist.all_reduce(peaks, dist.ReduceOp.MAX, self._group)
            output = self.matrix(hidden, peaks)
        else:
            output = project(self.matrix, hidden)
        dist.all_reduce(output, group=self._group)
        return output
