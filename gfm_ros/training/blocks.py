"""The building blocks of GFM-YOLOv8. Feature maps are (batch, channels, height, width)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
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

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sizes = [len(range(group, channels, 3)) for group in range(3)]
        self.halves = nn.ModuleList(PartialConv(size, 0.5) for size in self.sizes)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([half(part) for half, part in zip(self.halves, x.split(self.sizes, 1), strict=True)], dim=1)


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


class FasterBlock(nn.Module):
    """FasterNet's residual block, with EMA before the sum where `attention_groups` is set."""

    def __init__(self, channels: int, act: nn.Module, attention_groups: int = 0) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            PartialConv(channels),
            Conv(channels, 2 * channels, 1, act=act),
            nn.Conv2d(2 * channels, channels, 1, bias=False),
        )
        self.attention = MultiScaleAttention(channels, attention_groups) if attention_groups else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return x + self.attention(self.branch(x))


class Bottleneck(nn.Module):
    """YOLOv8's residual pair of 3x3 convolutions."""

    def __init__(self, channels: int, act: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(Conv(channels, channels, 3, act=act), Conv(channels, channels, 3, act=act))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class C2f(nn.Module):
    """YOLOv8's C2f around any blocks. Two 1x1 convolutions stand for its one and a chunk, which pruning cannot cut."""

    def __init__(self, channels: int, blocks: Iterable[nn.Module], act: nn.Module) -> None:
        super().__init__()
        half = channels // 2
        self.bypass = Conv(channels, half, 1, act=act)
        self.entry = Conv(channels, half, 1, act=act)
        self.blocks = nn.ModuleList(blocks)
        self.merge = Conv((2 + len(self.blocks)) * half, channels, 1, act=act)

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
