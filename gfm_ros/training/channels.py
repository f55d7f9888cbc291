"""Teach torch-pruning which channels of our blocks go together, and how to remove them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch_pruning as tp
from torch import Tensor, nn

from gfm_ros.training.blocks import Fusion, GroupedHalfConv, MultiScaleAttention, PartialConv, Repeat
from gfm_ros.training.network import Network


class _InStep(tp.BasePruningFunc):
    """For blocks whose output channels are their input's."""

    def prune_out_channels(self, layer: nn.Module, idxs: Sequence[int]) -> nn.Module:
        if isinstance(layer, PartialConv):
            inside = [index for index in idxs if index < layer.conv.in_channels]
            if inside:
                tp.prune_conv_in_channels(tp.prune_conv_out_channels(layer.conv, inside), inside)
        elif isinstance(layer, GroupedHalfConv):
            for group, (start, end) in enumerate(_spans(layer)):
                inside = [index - start for index in idxs if start <= index < end]
                self.prune_out_channels(layer.halves[group], inside)
                layer.sizes[group] -= len(inside)
        # EMA's weights are shared by its groups, so it loses whole groups and no weights.
        return layer

    prune_in_channels = prune_out_channels

    def get_out_channels(self, layer: nn.Module) -> None:
        return None

    get_in_channels = get_out_channels


class _Repeated(tp.BasePruningFunc):
    def prune_out_channels(self, layer: Repeat, idxs: Sequence[int]) -> nn.Module:
        layer.sources = layer.sources[sorted(set(range(len(layer.sources))) - set(idxs))]
        return layer

    def prune_in_channels(self, layer: Repeat, idxs: Sequence[int]) -> nn.Module:
        raise NotImplementedError("prunable_groups leaves out the channels that are repeated")

    def get_out_channels(self, layer: Repeat) -> int:
        return len(layer.sources)

    def get_in_channels(self, layer: Repeat) -> None:
        return None


def trace(network: Network) -> Any:
    """Return the network's dependency graph."""

    def outputs(_: Network, image: Tensor) -> list[Tensor]:
        levels, head = network.features(image), network.head
        return [branch(level) for side in (head.cv2, head.cv3) for branch, level in zip(side, levels, strict=True)]

    pruners = {PartialConv: _InStep(), GroupedHalfConv: _InStep(), MultiScaleAttention: _InStep(), Repeat: _Repeated()}
    with _plain_forwards(network):
        return tp.DependencyGraph().build_dependency(
            network, torch.zeros(1, 3, 64, 64), forward_fn=outputs, customized_pruners=pruners, verbose=False
        )


def prunable_groups(network: Network, graph: Any) -> Iterator[Any]:
    """Every set of tied channels, but for the head's outputs and what feeds a `Repeat` or a grouped convolution."""
    outputs = [branch[-1] for branch in (*network.head.cv2, *network.head.cv3)]
    for group in graph.get_all_groups(ignored_layers=outputs, root_module_types=[nn.Conv2d]):
        if not any(_pins(each.dep.target.module, each.dep.handler) for each in group):
            yield group


def constraints(group: Any) -> tuple[int, set[int]]:
    """How many neighbouring channels must go together, and the channels that must stay so that no split is empty."""
    unit, kept = 1, set()
    for each in group:
        module = each.dep.target.module
        ends: list[int] = []
        if isinstance(module, MultiScaleAttention):
            unit = max(unit, module.strip.in_channels)
        elif isinstance(module, PartialConv):
            ends = [0, module.conv.in_channels]
        elif isinstance(module, GroupedHalfConv):
            ends = [index for start, end in _spans(module) for index in (start, end - 1)]
        kept |= {root for index, root in zip(each.idxs, each.root_idxs, strict=True) if index in ends}
    return unit, kept


def _pins(module: nn.Module, handler: Any) -> bool:
    if isinstance(module, Repeat):
        return bool(handler.__name__ == "prune_in_channels")
    return isinstance(module, nn.Conv2d) and 1 < module.groups < module.out_channels


def _spans(layer: GroupedHalfConv) -> list[tuple[int, int]]:
    ends = layer.sizes.cumsum(0).tolist()
    return list(zip([0, *ends[:-1]], ends, strict=True))


@contextmanager
def _plain_forwards(network: Network) -> Iterator[None]:
    """Hide the splits and reshapes inside our blocks from the tracer, which would misread them."""
    changed = []
    for module in network.modules():
        if isinstance(module, PartialConv | GroupedHalfConv | MultiScaleAttention):
            vars(module)["forward"] = torch.tanh
        elif isinstance(module, Fusion):
            vars(module)["forward"] = lambda inputs: sum(inputs[1:], inputs[0])
        else:
            continue
        changed.append(module)
    try:
        yield
    finally:
        for module in changed:
            del vars(module)["forward"]
