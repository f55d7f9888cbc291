"""Teach torch-pruning which channels of our blocks depend on each other, and how to remove them.

In torch-pruning, a *group* is a convolution's output channels together with everything that must be pruned with them.
Its *root* is that convolution.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch_pruning as tp
from torch import Tensor, nn

from gfm_ros.training.blocks import Fusion, GroupedHalfConv, MultiScaleAttention, PartialConv, Repeat
from gfm_ros.training.network import PROBE_SIDE_PX, Network


class Constraints(NamedTuple):
    """Limits on which channels of a group can be removed."""

    run_length: int
    """Channels can only be removed in aligned runs of this many neighbours."""
    protected: set[int]
    """The root's channels that must stay, so that no part of a split is left empty."""


class _SameChannelsPruner(tp.BasePruningFunc):
    """Prunes the blocks whose output channels correspond one to one with their input channels."""

    def prune_out_channels(self, layer: nn.Module, idxs: Sequence[int]) -> nn.Module:
        if isinstance(layer, PartialConv):
            convolved = [index for index in idxs if index < layer.conv.in_channels]
            if convolved:
                tp.prune_conv_out_channels(layer.conv, convolved)
                tp.prune_conv_in_channels(layer.conv, convolved)
        elif isinstance(layer, GroupedHalfConv):
            for group, (start, end) in enumerate(_group_spans(layer)):
                in_group = [index - start for index in idxs if start <= index < end]
                self.prune_out_channels(layer.halves[group], in_group)
                layer.sizes[group] -= len(in_group)
        # EMA's groups share its weights, so it loses whole groups and no weights.
        return layer

    prune_in_channels = prune_out_channels

    def get_out_channels(self, layer: nn.Module) -> None:
        return None  # torch-pruning then takes the count from the neighbouring layers.

    get_in_channels = get_out_channels


class _RepeatPruner(tp.BasePruningFunc):
    """Prunes the outputs of a `Repeat`. Its inputs are never pruned."""

    def prune_out_channels(self, layer: Repeat, idxs: Sequence[int]) -> nn.Module:
        kept = [index for index in range(len(layer.sources)) if index not in idxs]
        layer.sources = layer.sources[kept]
        return layer

    def prune_in_channels(self, layer: Repeat, idxs: Sequence[int]) -> nn.Module:
        raise NotImplementedError("prunable_groups leaves out the channels that are repeated")

    def get_out_channels(self, layer: Repeat) -> int:
        return len(layer.sources)

    def get_in_channels(self, layer: Repeat) -> None:
        return None


def trace(network: Network) -> Any:
    """Return the network's `torch_pruning.DependencyGraph`."""
    pruners = {
        PartialConv: _SameChannelsPruner(),
        GroupedHalfConv: _SameChannelsPruner(),
        MultiScaleAttention: _SameChannelsPruner(),
        Repeat: _RepeatPruner(),
    }
    probe = torch.zeros(1, 3, PROBE_SIDE_PX, PROBE_SIDE_PX)
    with _simplified_for_tracing(network):
        return tp.DependencyGraph().build_dependency(
            network, probe, forward_fn=_head_outputs, customized_pruners=pruners, verbose=False
        )


def prunable_groups(network: Network, graph: Any) -> Iterator[Any]:
    """Yield every group, except the head's outputs and those that feed a `Repeat` or a grouped convolution."""
    output_layers = [branch[-1] for branch in (*network.head.cv2, *network.head.cv3)]
    for group in graph.get_all_groups(ignored_layers=output_layers, root_module_types=[nn.Conv2d]):
        if not any(_prevents_pruning(member.dep) for member in group):
            yield group


def constraints(group: Any) -> Constraints:
    """Return the limits that our blocks put on pruning a group."""
    run_length = 1
    protected = set()
    for member in group:
        module = member.dep.target.module
        if isinstance(module, MultiScaleAttention):
            run_length = max(run_length, module.strip.in_channels)
        needed = _needed_channels(module)
        for index, root_index in zip(member.idxs, member.root_idxs, strict=True):
            if index in needed:
                protected.add(root_index)
    return Constraints(run_length, protected)


def _needed_channels(module: nn.Module) -> list[int]:
    """Return one convolved and one unchanged channel of each PConv in a block."""
    if isinstance(module, PartialConv):
        return [0, module.conv.in_channels]
    if isinstance(module, GroupedHalfConv):
        return [index for start, end in _group_spans(module) for index in (start, end - 1)]
    return []


def _prevents_pruning(dependency: Any) -> bool:
    module = dependency.target.module
    if isinstance(module, Repeat):
        return dependency.handler.__name__ == "prune_in_channels"
    # A grouped convolution would have to lose as many channels from each group. A depthwise one has no such limit.
    return isinstance(module, nn.Conv2d) and 1 < module.groups < module.out_channels


def _group_spans(layer: GroupedHalfConv) -> list[tuple[int, int]]:
    """Return the start and end of each of the layer's channel groups."""
    ends = layer.sizes.cumsum(0).tolist()
    starts = [0, *ends[:-1]]
    return list(zip(starts, ends, strict=True))


def _head_outputs(network: Network, image: Tensor) -> list[Tensor]:
    """Run the network as far as the head's last convolutions, without decoding any boxes."""
    levels = network.features(image)
    outputs = []
    for branches in (network.head.cv2, network.head.cv3):
        outputs += [branch(level) for branch, level in zip(branches, levels, strict=True)]
    return outputs


def _plain_sum(inputs: list[Tensor]) -> Tensor:
    return sum(inputs[1:], start=inputs[0])


@contextmanager
def _simplified_for_tracing(network: Network) -> Iterator[None]:
    """Replace our blocks with element-wise operations, because the tracer would misread their splits and reshapes."""
    replaced: list[nn.Module] = []
    for module in network.modules():
        if isinstance(module, PartialConv | GroupedHalfConv | MultiScaleAttention):
            module.forward = torch.tanh  # type: ignore[assignment]
            replaced.append(module)
        elif isinstance(module, Fusion):
            module.forward = _plain_sum  # type: ignore[method-assign]
            replaced.append(module)
    try:
        yield
    finally:
        for module in replaced:
            del module.forward  # This uncovers the class's own method.
