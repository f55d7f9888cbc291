"""The building blocks of GFM-YOLOv8 and GSE-YOLO. Feature maps are (batch, channels, height, width)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torchvision.ops import StochasticDepth
from ultralytics.nn.modules import Conv


class PartialConv(nn.Module):
    """PConv: a 3x3 on the first `share` of the channels; the rest pass through."""

    def __init__(self, channels: int, share: float = 0.25) -> None:
        super().__init__()
        part = int(channels * share)
        self.conv = nn.Conv2d(part, part, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        part = self.conv.in_channels
        first, rest = x.split([part, int(x.shape[1]) - part], dim=1)
        return torch.cat([self.conv(first), rest], dim=1)


class GroupedHalfConv(nn.Module):
    """CG-Half-Conv: three channel groups, each with a 3x3 on its first half."""

    sizes: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        sizes = [len(range(group, channels, 3)) for group in range(3)]
        self.register_buffer("sizes", torch.tensor(sizes))
        self.halves = nn.ModuleList(PartialConv(size, 0.5) for size in sizes)

    def forward(self, x: Tensor) -> Tensor:
        parts = x.split(self.sizes.tolist(), dim=1)
        return torch.cat([half(part) for half, part in zip(self.halves, parts, strict=True)], dim=1)


class MultiScaleAttention(nn.Module):
    """EMA: a spatial gate for each channel group, from a pooled branch and a 3x3 branch that weight each other."""

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        width = channels // groups
        self.strip = nn.Conv2d(width, width, 1)
        self.norm = nn.GroupNorm(width, width)
        self.local = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        grouped = x.reshape(-1, self.strip.in_channels, *x.shape[2:])
        rows = self.strip(grouped.mean(3, keepdim=True)).sigmoid()
        columns = self.strip(grouped.mean(2, keepdim=True)).sigmoid()
        pooled, local = self.norm(grouped * rows * columns), self.local(grouped)
        gate = (_channel_weights(pooled) * local + _channel_weights(local) * pooled).sum(1, keepdim=True)
        return (grouped * gate.sigmoid()).reshape(x.shape)


def _channel_weights(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True).softmax(1)


class Block(nn.Module):
    """A branch, then EMA where `attention_groups` is set, added to the input if `residual`."""

    def __init__(
        self, branch: nn.Module, channels: int, *, attention_groups: int, drop_path: float, residual: bool
    ) -> None:
        super().__init__()
        self.branch, self.residual = branch, residual
        self.attention = MultiScaleAttention(channels, attention_groups) if attention_groups else nn.Identity()
        self.drop_path = StochasticDepth(drop_path, "row")

    def forward(self, x: Tensor) -> Tensor:
        change = self.attention(self.branch(x))
        return x + self.drop_path(change) if self.residual else change


def faster_branch(channels: int, act: nn.Module) -> nn.Module:
    """FasterNet's: PConv, a 1x1 to twice the channels, and a bare 1x1 back."""
    return nn.Sequential(
        PartialConv(channels),
        Conv(channels, 2 * channels, 1, act=act),
        nn.Conv2d(2 * channels, channels, 1, bias=False),
    )


def bottleneck_branch(channels: int, act: nn.Module) -> nn.Module:
    """YOLOv8's pair of 3x3 convolutions."""
    return nn.Sequential(Conv(channels, channels, 3, act=act), Conv(channels, channels, 3, act=act))


class Repeat(nn.Module):
    """Repeats channels. With a depthwise convolution it makes one that widens, in a form that can be pruned."""

    sources: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("sources", torch.arange(width) * channels // width)

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.sources)


class C2f(nn.Module):
    """YOLOv8's C2f around any blocks. Two 1x1 convolutions stand for its one and a chunk, which pruning cannot cut."""

    def __init__(self, channels: int, width: int, blocks: Iterable[nn.Module], act: nn.Module) -> None:
        super().__init__()
        half = width // 2
        self.bypass = Conv(channels, half, 1, act=act)
        self.entry = Conv(channels, half, 1, act=act)
        self.blocks = nn.ModuleList(blocks)
        self.merge = Conv((2 + len(self.blocks)) * half, width, 1, act=act)

    def forward(self, x: Tensor) -> Tensor:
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
        weights = self.weight.relu()
        weights = weights / (0.001 + weights.sum())
        first, *rest = (x * weights[index] for index, x in enumerate(inputs))
        return sum(rest, first)
