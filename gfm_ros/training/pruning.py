"""Remove the least important channels until a share of the FLOPs is gone."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch_pruning as tp
from torch import nn

from gfm_ros.core.errors import ConfigError
from gfm_ros.training.channels import constraints, prunable_groups, trace
from gfm_ros.training.layout import StockLayout
from gfm_ros.training.network import Network, gflops_of

VECTOR = 8
"""Channels go in multiples of this, which is what AVX2 and NEON work on at once."""
MIN_CHANNELS = 16
_IMPORTANCE = {
    "bn-scale": tp.importance.BNScaleImportance,
    "lamp": tp.importance.LAMPImportance,
    "magnitude": tp.importance.MagnitudeImportance,
}


@dataclass(frozen=True)
class _Cut:
    importance: float
    root: nn.Conv2d
    channels: list[int]
    """As numbered before any were removed."""


def require_prunable(network: Network) -> None:
    if isinstance(network.layout, StockLayout):
        raise ConfigError(f"{network.layout.name} cannot be pruned: its blocks chunk their channels. Use a GFM layout.")


def prune(network: Network, share: float, importance: str) -> None:
    """Remove at least `share` of the network's FLOPs, in place."""
    require_prunable(network)
    graph = trace(network.eval())
    convolutions = network.convolutions()
    start = gflops_of(convolutions)
    cuts = [cut for group in prunable_groups(network, graph) for cut in _cuts(group, _IMPORTANCE[importance]())]
    remaining = {cut.root: list(range(cut.root.out_channels)) for cut in cuts}
    for cut in sorted(cuts, key=lambda each: each.importance):
        places = [remaining[cut.root].index(channel) for channel in cut.channels]
        graph.get_pruning_group(cut.root, graph.get_pruner_of_module(cut.root).prune_out_channels, places).prune()
        remaining[cut.root] = [channel for channel in remaining[cut.root] if channel not in cut.channels]
        if gflops_of(convolutions) <= (1 - share) * start:
            return
    most = 1 - gflops_of(convolutions) / start
    raise ConfigError(f"At most {most:.0%} of this network's FLOPs can be pruned, not {share:.0%}.")


def _cuts(group: Any, importance: Any) -> list[_Cut]:
    """Order a group's channels from least to most important, in lots that keep what is left a multiple of `VECTOR`."""
    root, scores = group[0].dep.target.module, importance(group)
    if scores is None:
        return []
    unit, kept = constraints(group)
    units = torch.arange(len(scores)).reshape(-1, unit)
    order = [
        channel for row in units[scores[units].mean(1).argsort()].tolist() if not kept & set(row) for channel in row
    ]
    lot = math.lcm(unit, VECTOR)
    spare = min(len(order), len(scores) - max(MIN_CHANNELS, len(scores) // 4))
    lots = [order[start : start + lot] for start in range(0, spare - lot + 1, lot)]
    return [_Cut(float(scores[channels].mean()), root, channels) for channels in lots]


def penalise_scales(network: nn.Module, weight: float) -> None:
    """Add the gradient of an L1 penalty on batch normalisation's scales. Call it once for each optimiser step."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.weight.grad is not None:
            module.weight.grad.add_(module.weight.detach().sign(), alpha=weight)
