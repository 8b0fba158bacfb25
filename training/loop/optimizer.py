"""Fused AdamW and Polyak averaging, on this rank's shards of the weights."""

from collections.abc import Container, Iterable

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor
from torch.optim.adamw import adamw

from training.settings import OptimizerSettings


class AdamW:
    """Keeps its moments by parameter name, so that a checkpoint can be read on another number of ranks."""

    def __init__(self, model: nn.Module, settings: OptimizerSettings) -> None:
        self.settings = settings
        self.device = next(model.parameters()).device
        self.weights = _trained(model)
        self.first_moments = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}
        self.second_moments = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}

    def squared_gradient_norm(self, copies: Container[str] = ()) -> Tensor:
        """This rank's part of it, without the weights that are `copies` of another rank's."""
        gradients = _local(weight.grad for name, weight in self.weights.items() if name not in copies)
        return torch.nn.utils.get_total_norm(gradients).square().to(self.device)

    @torch.no_grad()
    def update(self, rate: float, gradient_norm: float, earlier_updates: int) -> None:
        excess = gradient_norm / self.settings.clip_norm
        for decayed in (True, False):
            # A weight that the objective doesn't use, such as the output layer beside another head, has no gradient.
            used = (name for name, weight in self.weights.items() if weight.grad is not None)
            names = [name for name in used if (self.weights[name].ndim > 1) == decayed]
            adamw(
                _local(self.weights[name] for name in names),
                _local(self.weights[name].grad for name in names),
                _local(self.first_moments[name] for name in names),
                _local(self.second_moments[name] for name in names),
                max_exp_avg_sqs=[],
                state_steps=list(torch.full([len(names)], float(earlier_updates), device=self.device)),
                fused=True,
                # The kernel divides the gradients by this, which clips them without another pass over memory.
                grad_scale=torch.full((), excess, device=self.device) if excess > 1 else None,
                amsgrad=False,
                beta1=self.settings.betas[0],
                beta2=self.settings.betas[1],
                lr=rate,
                weight_decay=self.settings.weight_decay if decayed else 0.0,
                eps=self.settings.epsilon,
                maximize=False,
            )
        for weight in self.weights.values():
            weight.grad = None


class Average:
    """The running mean of the weights at chosen steps. It takes no memory before the first."""

    def __init__(self, model: nn.Module) -> None:
        self.weights = _trained(model)
        self.means: dict[str, Tensor] = {}

    def allocate(self) -> None:
        self.means = self.means or {name: torch.zeros_like(weight) for name, weight in self.weights.items()}

    @torch.no_grad()
    def add(self, earlier_points: int) -> None:
        self.allocate()
        for mean, weight in zip(_local(self.means.values()), _local(self.weights.values()), strict=True):
            mean.lerp_(weight, 1 / (earlier_points + 1))

    @torch.no_grad()
    def replace_weights(self) -> None:
        for name, mean in self.means.items():
            self.weights[name].copy_(mean)


def _trained(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def _local(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [tensor.to_local() if isinstance(tensor, DTensor) else tensor for tensor in tensors if tensor is not None]
