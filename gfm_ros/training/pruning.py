"""Structured pruning: remove the least important channels until a share of the FLOPs is gone."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch_pruning as tp
from torch import Tensor, nn

from gfm_ros.core.errors import ConfigError
from gfm_ros.training.channels import constraints, prunable_groups, trace
from gfm_ros.training.layout import StockLayout
from gfm_ros.training.network import Network, gflops_of

SIMD_CHANNELS = 8
"""Channels are removed in multiples of this, so that what is left fills whole AVX2 and NEON vectors."""
MIN_CHANNELS = 16
"""No layer is pruned below this. A narrower one would save little, and limit every layer after it."""
MIN_CHANNEL_SHARE = 0.25
"""Nor below this share of its channels, so that a wide layer with low scores is not all but removed."""
_CRITERIA = {
    "bn-scale": tp.importance.BNScaleImportance,
    "lamp": tp.importance.LAMPImportance,
    "magnitude": tp.importance.MagnitudeImportance,
}


@dataclass(frozen=True)
class _Candidate:
    """Output channels of one convolution that can be removed together."""

    importance: float
    conv: nn.Conv2d
    channels: list[int]
    """As numbered before any were removed."""


def require_prunable(network: Network) -> None:
    """Raise `ConfigError` if the network has a stock layout, which cannot be pruned."""
    if isinstance(network.layout, StockLayout):
        raise ConfigError(f"{network.layout.name} cannot be pruned: its blocks chunk their channels. Use a GFM layout.")


def prune(network: Network, share: float, importance: str) -> None:
    """Remove at least `share` of the network's FLOPs, in place.

    Args:
        network: It is left in `eval()` mode.
        share: From 0 to 1.
        importance: The criterion that ranks channels: `bn-scale`, `lamp` or `magnitude`.

    Raises:
        ConfigError: The network cannot be pruned, or not by that much.
    """
    require_prunable(network)
    graph = trace(network.eval())
    convolutions = network.convolution_uses()
    initial_gflops = gflops_of(convolutions)
    candidates = []
    for group in prunable_groups(network, graph):
        candidates += _candidates_in(group, _CRITERIA[importance]())

    # The original numbers of the channels that each convolution still has.
    remaining = {candidate.conv: list(range(candidate.conv.out_channels)) for candidate in candidates}
    for candidate in sorted(candidates, key=lambda candidate: candidate.importance):
        conv = candidate.conv
        indices = [remaining[conv].index(channel) for channel in candidate.channels]
        pruner = graph.get_pruner_of_module(conv)
        graph.get_pruning_group(conv, pruner.prune_out_channels, indices).prune()
        remaining[conv] = [channel for channel in remaining[conv] if channel not in candidate.channels]
        if gflops_of(convolutions) <= (1 - share) * initial_gflops:
            return
    removed = 1 - gflops_of(convolutions) / initial_gflops
    raise ConfigError(f"At most {removed:.0%} of this network's FLOPs can be pruned, not {share:.0%}.")


def _candidates_in(group: Any, criterion: Any) -> list[_Candidate]:
    """Divide the channels that a group can spare into equal sets, the least important first."""
    scores = criterion(group)
    if scores is None:  # The criterion applies to none of the group's layers.
        return []
    run_length, protected = constraints(group)
    ranked = _least_important_first(scores, run_length, protected)
    must_keep = max(MIN_CHANNELS, int(MIN_CHANNEL_SHARE * len(scores)))
    spare = min(len(ranked), len(scores) - must_keep)

    conv = group[0].dep.target.module
    set_size = math.lcm(run_length, SIMD_CHANNELS)
    candidates = []
    for end in range(set_size, spare + 1, set_size):
        channels = ranked[end - set_size : end]
        candidates.append(_Candidate(float(scores[channels].mean()), conv, channels))
    return candidates


def _least_important_first(scores: Tensor, run_length: int, protected: set[int]) -> list[int]:
    """Rank runs of neighbouring channels by their mean score, leaving out any run with a protected channel."""
    runs = torch.arange(len(scores)).reshape(-1, run_length)
    order = scores[runs].mean(1).argsort()
    ranked = []
    for run in runs[order].tolist():
        if protected.isdisjoint(run):
            ranked += run
    return ranked


def penalise_scales(network: nn.Module, weight: float) -> None:
    """Add the gradient of an L1 penalty on batch normalisation's scales. Call it once for each optimiser step."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.weight.grad is not None:
            module.weight.grad.add_(module.weight.detach().sign(), alpha=weight)
