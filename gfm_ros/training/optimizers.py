"""Optimisers, and the schedule of their learning rate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from gfm_ros.training.recipe import Recipe

_MOMENTUM = 0.9
"""Both optimisers average the gradient over about ten steps."""
_SECOND_MOMENT_DECAY = 0.99
"""AdamW averages the squared gradient over about 100 steps. Its usual 1000 would be most of a run."""
_MUON_UPDATE_RMS = 0.2
"""The root mean square to which Muon scales its update. It is near AdamW's, so that one learning rate suits both."""
_NEWTON_SCHULZ_STEPS = 5
"""Each step costs three matrix products, and Muon needs the singular values only roughly equal."""
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
"""Muon's a, b and c. Each step takes a singular value s to a s + b s^3 + c s^5."""
_NORM_EPSILON = 1e-7
"""Keeps an update of all zeros from being divided by zero."""
_IMAGE_CHANNELS = 3

_MAX_WARM_UP_STEPS = 100
"""The learning rate rises over this many steps, while the optimisers' averages are still unreliable."""
_WARM_UPS_PER_RUN = 10
"""In a short run, the warm-up lasts only the run's steps divided by this."""
_DECAY_SHARE = 0.7
"""The last part of the run, over which the learning rate falls. A longer fall leaves fewer steps at the full rate."""
_FINAL_RATE_SHARE = 0.01
"""What is left of the learning rate at the end, so that the last steps still do something."""


class Muon(Optimizer):
    """Nesterov momentum whose update to each convolution is orthogonalised, and scaled to match AdamW's.

    The versions in torch and ultralytics work in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, filters: Iterable[Tensor], *, lr: float, weight_decay: float) -> None:
        super().__init__(filters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update every weight from its gradient. `closure` is ignored."""
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                nesterov = weight.grad.lerp(momentum, _MOMENTUM)
                update = orthogonalise(nesterov.flatten(1))
                # The entries of an orthogonal matrix have a root mean square of 1 / sqrt(its longer side).
                step_size = group["lr"] * _MUON_UPDATE_RMS * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape_as(weight), alpha=step_size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value of a matrix near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T  # The Gram matrix is smaller this way round.
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x = matrix / (matrix.norm() + _NORM_EPSILON)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)  # b gram + c gram @ gram
        x = torch.addmm(x, polynomial, x, beta=a)  # a x + polynomial @ x
    return x


def build_optimizers(network: nn.Module, recipe: Recipe) -> list[Optimizer]:
    """Return AdamW, and Muon for the hidden dense convolutions if the recipe asks for it."""
    muon_weights = _hidden_dense_filters(network) if recipe.optimizer == "muon" else []
    taken = set(muon_weights)
    adamw_weights = [weight for weight in network.parameters() if weight.requires_grad and weight not in taken]
    # Biases and normalisation scales, which have one dimension, are not decayed.
    groups = [
        {"params": [weight for weight in adamw_weights if weight.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [weight for weight in adamw_weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    betas = (_MOMENTUM, _SECOND_MOMENT_DECAY)
    optimizers: list[Optimizer] = [AdamW(groups, lr=recipe.learning_rate, betas=betas, fused=True)]
    if muon_weights:
        optimizers.append(Muon(muon_weights, lr=recipe.learning_rate, weight_decay=recipe.weight_decay))
    return optimizers


def _hidden_dense_filters(network: nn.Module) -> list[Tensor]:
    """Leave out the first convolution, grouped ones, and those with a bias: the head's outputs and attention."""
    filters: list[Tensor] = []
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.weight.requires_grad:
            is_hidden = module.bias is None and module.in_channels > _IMAGE_CHANNELS
            if is_hidden and module.groups == 1:
                filters.append(module.weight)
    return filters


def learning_rate(step: int, recipe: Recipe) -> float:
    """Return the learning rate at a step counted from 0. It rises linearly, holds, and then falls linearly."""
    warm_up_steps = min(_MAX_WARM_UP_STEPS, recipe.steps / _WARM_UPS_PER_RUN)
    rising = (step + 1) / warm_up_steps
    share_left = 1 - step / recipe.steps
    falling = _FINAL_RATE_SHARE + share_left / _DECAY_SHARE
    return recipe.learning_rate * min(1, rising, falling)
