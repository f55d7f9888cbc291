"""The building blocks of GFM-YOLOv8 and GSE-YOLO.

Feature maps are (batch, channels, height, width). The modules' attribute names are the keys in checkpoints.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torchvision.ops import StochasticDepth
from ultralytics.nn.modules import Conv

_PARTIAL_SHARE = 0.25
"""The share of its channels that FasterNet's PConv convolves, for a sixteenth of a full convolution's FLOPs."""
_HALF_CONV_GROUPS = 3
"""The number of channel groups that defines CG-Half-Conv."""
_FASTER_EXPANSION = 2
"""How many times wider a FasterNet block is in its middle."""
_FUSION_EPSILON = 0.001
"""Keeps a fusion finite if all of its weights fall to zero."""


class PartialConv(nn.Module):
    """PConv: a 3x3 convolution on the first `share` of the channels. The rest pass through unchanged."""

    def __init__(self, channels: int, share: float = _PARTIAL_SHARE) -> None:
        super().__init__()
        convolved = int(channels * share)
        self.conv = nn.Conv2d(convolved, convolved, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Return a feature map of the same shape."""
        convolved = self.conv.in_channels
        first, rest = x.split([convolved, int(x.shape[1]) - convolved], dim=1)
        return torch.cat([self.conv(first), rest], dim=1)


class GroupedHalfConv(nn.Module):
    """CG-Half-Conv: three channel groups, each with a 3x3 convolution on its first half."""

    sizes: Tensor
    """The channels in each group. It is a buffer so that a pruned network's checkpoint holds it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size, remainder = divmod(channels, _HALF_CONV_GROUPS)
        sizes = [size + 1 if group < remainder else size for group in range(_HALF_CONV_GROUPS)]
        self.register_buffer("sizes", torch.tensor(sizes))
        self.halves = nn.ModuleList(PartialConv(size, share=0.5) for size in sizes)

    def forward(self, x: Tensor) -> Tensor:
        """Return a feature map of the same shape."""
        groups = x.split(self.sizes.tolist(), dim=1)
        return torch.cat([half_conv(group) for half_conv, group in zip(self.halves, groups, strict=True)], dim=1)


class MultiScaleAttention(nn.Module):
    """Efficient multi-scale attention (EMA): a spatial gate for each group of channels.

    One branch pools along rows and columns, and the other is a 3x3 convolution. Each weights the other's channels.
    All groups share the same weights.
    """

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        width = channels // groups
        self.strip = nn.Conv2d(width, width, 1)
        self.norm = nn.GroupNorm(width, width)
        self.local = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        """Return a feature map of the same shape."""
        grouped = x.reshape(-1, self.strip.in_channels, *x.shape[2:])
        row_gate = self.strip(grouped.mean(3, keepdim=True)).sigmoid()
        column_gate = self.strip(grouped.mean(2, keepdim=True)).sigmoid()
        pooled = self.norm(grouped * row_gate * column_gate)
        local = self.local(grouped)
        mixed = _channel_weights(pooled) * local + _channel_weights(local) * pooled
        gate = mixed.sum(1, keepdim=True).sigmoid()
        return (grouped * gate).reshape(x.shape)


def _channel_weights(x: Tensor) -> Tensor:
    """Return the softmax of the channels' means, as (batch, channels, 1, 1)."""
    return x.mean((2, 3), keepdim=True).softmax(1)


class Block(nn.Module):
    """One block inside a C2f.

    Args:
        branch: The block's convolutions.
        channels: The channels that go in and come out.
        attention_groups: The channel groups of an EMA after the branch; 0 leaves it out.
        drop_path: The probability that a training sample skips a residual block.
        residual: Add the result to the input.
    """

    def __init__(
        self, branch: nn.Module, channels: int, *, attention_groups: int, drop_path: float, residual: bool
    ) -> None:
        super().__init__()
        self.branch = branch
        self.residual = residual
        self.attention = MultiScaleAttention(channels, attention_groups) if attention_groups else nn.Identity()
        self.drop_path = StochasticDepth(drop_path, "row")

    def forward(self, x: Tensor) -> Tensor:
        """Return a feature map of the same shape."""
        output = self.attention(self.branch(x))
        if self.residual:
            return x + self.drop_path(output)
        return output


def faster_branch(channels: int, activation: nn.Module) -> nn.Module:
    """Return FasterNet's branch: PConv, a 1x1 convolution that widens, and a linear 1x1 that narrows again."""
    hidden = _FASTER_EXPANSION * channels
    return nn.Sequential(
        PartialConv(channels),
        Conv(channels, hidden, 1, act=activation),
        nn.Conv2d(hidden, channels, 1, bias=False),
    )


def bottleneck_branch(channels: int, activation: nn.Module) -> nn.Module:
    """Return YOLOv8's branch: two 3x3 convolutions."""
    return nn.Sequential(Conv(channels, channels, 3, act=activation), Conv(channels, channels, 3, act=activation))


class Repeat(nn.Module):
    """Widens a feature map by repeating its channels.

    Followed by a depthwise convolution, it equals a grouped convolution that widens, but can be pruned.
    """

    sources: Tensor
    """The input channel that each output channel copies."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.register_buffer("sources", torch.arange(out_channels) * in_channels // out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Return (batch, out_channels, height, width)."""
        return x.index_select(1, self.sources)


class C2f(nn.Module):
    """YOLOv8's C2f, around any blocks that have half of `out_channels`.

    YOLOv8 starts with one 1x1 convolution and splits its output. This has two, because a split cannot be pruned.
    """

    def __init__(self, in_channels: int, out_channels: int, blocks: Iterable[nn.Module], activation: nn.Module) -> None:
        super().__init__()
        half = out_channels // 2
        self.bypass = Conv(in_channels, half, 1, act=activation)
        self.entry = Conv(in_channels, half, 1, act=activation)
        self.blocks = nn.ModuleList(blocks)
        self.merge = Conv((2 + len(self.blocks)) * half, out_channels, 1, act=activation)

    def forward(self, x: Tensor) -> Tensor:
        """Return (batch, out_channels, height, width)."""
        parts = [self.bypass(x), self.entry(x)]
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.merge(torch.cat(parts, dim=1))


class Fusion(nn.Module):
    """BiFPN's fast normalised fusion: a weighted mean with learned, non-negative weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(inputs))

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """Combine feature maps of the same shape into one."""
        weights = self.weight.relu()
        weights = weights / (_FUSION_EPSILON + weights.sum())
        weighted = [x * weights[index] for index, x in enumerate(inputs)]
        return sum(weighted[1:], start=weighted[0])
