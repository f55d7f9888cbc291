"""Optimisers and their schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from gfm_ros.training.recipe import Recipe


class Muon(Optimizer):
    """Momentum whose update is orthogonalised for each filter bank, and scaled to match AdamW's.

    The versions in torch and ultralytics work in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, filters: Iterable[Tensor], *, lr: float, weight_decay: float) -> None:
        super().__init__(filters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9).flatten(1)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    orthogonalise(update).reshape_as(weight), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5
                )


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def build_optimizers(network: nn.Module, recipe: Recipe) -> list[Optimizer]:
    """Muon takes the hidden, dense filter banks if the recipe asks for it; AdamW takes the rest."""
    convolutions = [each for each in network.modules() if isinstance(each, nn.Conv2d) and each.weight.requires_grad]
    hidden = [
        each.weight
        for each in convolutions
        if recipe.optimizer == "muon" and each.bias is None and each.groups == 1 and each.in_channels > 3
    ]
    taken = set(hidden)
    rest = [weight for weight in network.parameters() if weight.requires_grad and weight not in taken]
    groups = [
        {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizers: list[Optimizer] = [AdamW(groups, lr=recipe.learning_rate, betas=(0.9, 0.99), fused=True)]
    if hidden:
        optimizers.append(Muon(hidden, lr=recipe.learning_rate, weight_decay=recipe.weight_decay))
    return optimizers


def learning_rate(step: int, recipe: Recipe) -> float:
    """Warm up, hold, then fall in a straight line over the last 70% of the run."""
    warm_up = (step + 1) / min(100, recipe.steps / 10)
    return recipe.learning_rate * min(1, warm_up, 0.01 + (1 - step / recipe.steps) / 0.7)
