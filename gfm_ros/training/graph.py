"""Build a layout's layers in the form that ultralytics runs. Its own YAML parser cannot size a BiFPN fusion.

Pn is the level of the feature pyramid whose stride is 2 to the power n.
"""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import SPPELAN, SPPF, Concat, Conv, Detect, GhostConv

from gfm_ros.detect.info import STRIDES
from gfm_ros.training import blocks
from gfm_ros.training.layout import Layout, Level

_PREVIOUS = -1
"""As a layer's source, the layer just before it."""


def build_layers(layout: Layout, classes: int) -> list[nn.Module]:
    """Return the layers of the backbone, the neck and the head, with random weights."""
    return _Builder(layout).build(classes)


class _Builder:
    """Appends layers to a list. A method that adds layers returns the index of the one that gives its output.

    Layers draw their weights as they are made, so the order of making them decides the network that a seed gives.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._activation = nn.ReLU() if layout.activation == "relu" else nn.SiLU()
        self._layers: list[nn.Module] = []

    def build(self, classes: int) -> list[nn.Module]:
        p2, p3, p4, p5 = self._add_backbone()
        head = self._make_head(classes)
        outputs = self._add_bifpn(p2, p3, p4, p5) if self._layout.neck_width else self._add_pan(p3, p4, p5)
        self._add(head, outputs)
        return self._layers

    def _add(self, layer: Any, source: int | list[int] = _PREVIOUS) -> int:
        index = len(self._layers)
        # Ultralytics reads a layer's own index from `i`, and the layers that feed it from `f`.
        layer.i = index
        layer.f = source
        self._layers.append(layer)
        return index

    def _conv(self, in_channels: int, out_channels: int, kernel: int, *, stride: int = 1, groups: int = 1) -> Conv:
        """Make a convolution with batch normalisation and the layout's activation."""
        return Conv(in_channels, out_channels, kernel, stride, g=groups, act=self._activation)

    def _conv_chain(self, widths: Sequence[int]) -> list[Conv]:
        """Make a 3x3 convolution from each width to the next."""
        return [self._conv(in_channels, out_channels, 3) for in_channels, out_channels in pairwise(widths)]

    def _add_level(self, level: Level, in_channels: int, out_channels: int, *, residual: bool) -> int:
        """Add the blocks of one pyramid level. FasterNet's blocks are residual whatever `residual` says."""
        if level.block == "conv" or level.depth == 0:
            # Even at a depth of 0, it takes one convolution to change the number of channels.
            depth = level.depth if in_channels == out_channels else max(level.depth, 1)
            return self._add(nn.Sequential(*self._conv_chain([in_channels] + [out_channels] * depth)))

        make_branch = blocks.faster_branch if level.block == "faster" else blocks.bottleneck_branch
        half = out_channels // 2
        # A generator, so that the blocks draw their weights after the C2f's first convolutions.
        inner_blocks = (
            blocks.Block(
                make_branch(half, self._activation),
                half,
                attention_groups=level.attention_groups,
                drop_path=level.drop_path,
                residual=residual or level.block == "faster",
            )
            for _ in range(level.depth)
        )
        return self._add(blocks.C2f(in_channels, out_channels, inner_blocks, self._activation))

    def _add_backbone(self) -> list[int]:
        """Return the layers that give P2 to P5."""
        layout = self._layout
        downsampling = GhostConv if layout.ghost else Conv
        self._add(self._conv(3, layout.widths[0], 3, stride=2))
        outputs = []
        for (in_channels, out_channels), level in zip(pairwise(layout.widths), layout.backbone, strict=True):
            self._add(downsampling(in_channels, out_channels, k=3, s=2, act=self._activation))
            outputs.append(self._add_level(level, out_channels, out_channels, residual=True))
        outputs[-1] = self._add(self._make_pyramid_pooling())
        return outputs

    def _make_pyramid_pooling(self) -> nn.Module:
        channels = self._layout.widths[-1]
        hidden = self._layout.sppelan_width
        pooling = SPPELAN(channels, channels, hidden) if hidden else SPPF(channels, channels)
        for child in pooling.children():
            if isinstance(child, Conv):
                child.act = self._activation
        return pooling

    def _add_neck_level(self, in_channels: int, out_channels: int) -> int:
        """Add the blocks that follow a fusion or a concatenation."""
        output = self._add_level(self._layout.neck, in_channels, out_channels, residual=False)
        groups = self._layout.neck_attention_groups
        if not groups:
            return output
        # Export finds the layers that it must not quantise by the name "attention".
        attention = blocks.MultiScaleAttention(out_channels, groups)
        return self._add(nn.Sequential(OrderedDict(attention=attention)))

    def _add_upsampling(self, source: int) -> int:
        return self._add(nn.Upsample(scale_factor=2), source)

    def _add_pan(self, p3: int, p4: int, p5: int) -> list[int]:
        """Add YOLOv8's neck, a path aggregation network. Return the layers that give the head its P3 to P5."""
        width3, width4, width5 = self._layout.widths[2:]

        def concatenate(first: int, second: int, in_channels: int, out_channels: int) -> int:
            self._add(Concat(), [first, second])
            return self._add_neck_level(in_channels, out_channels)

        def downsample(source: int, channels: int) -> int:
            return self._add(self._conv(channels, channels, 3, stride=2), source)

        top_down4 = concatenate(self._add_upsampling(p5), p4, width5 + width4, width4)
        out3 = concatenate(self._add_upsampling(top_down4), p3, width4 + width3, width3)
        out4 = concatenate(downsample(out3, width3), top_down4, width3 + width4, width4)
        out5 = concatenate(downsample(out4, width4), p5, width4 + width5, width5)
        return [out3, out4, out5]

    def _add_bifpn(self, p2: int, p3: int, p4: int, p5: int) -> list[int]:
        """Add GFM's neck, a weighted BiFPN. Return the layers that give the head its P3 to P5."""
        width2, width3, width4, width5 = self._layout.widths[1:]
        neck_width = self._layout.neck_width
        in3 = self._add_lateral(p3, width3)
        in4 = self._add_lateral(p4, width4)
        in5 = self._add_lateral(p5, width5)

        top_down4 = self._add_fusion(self._add_upsampling(in5), in4)
        out3 = self._add_fusion(self._add_upsampling(top_down4), in3)
        if self._layout.p2_input:
            out3 = self._add_fusion(self._add_bifpn_downsampling(p2, width2), in3, out3)
        out4 = self._add_fusion(self._add_bifpn_downsampling(out3, neck_width), in4, top_down4)
        out5 = self._add_fusion(self._add_bifpn_downsampling(out4, neck_width), in5)
        return [out3, out4, out5]

    def _add_lateral(self, source: int, channels: int) -> int:
        """Bring a level of the backbone to the BiFPN's width."""
        layout = self._layout
        if layout.gsc_groups:
            self._add(self._conv(channels, channels, 3, groups=layout.gsc_groups), source)
            source = self._add(self._conv(channels, channels // 2, 1))
            channels //= 2
        output = self._add(self._conv(channels, layout.neck_width, 1), source)
        if layout.half_conv:
            output = self._add(blocks.GroupedHalfConv(layout.neck_width))
        return output

    def _add_bifpn_downsampling(self, source: int, channels: int) -> int:
        width = self._layout.neck_width
        if not self._layout.depthwise:
            return self._add(self._conv(channels, width, 3, stride=2), source)
        if channels != width:
            source = self._add(blocks.Repeat(channels, width), source)
        return self._add(self._conv(width, width, 3, stride=2, groups=width), source)

    def _add_fusion(self, *sources: int) -> int:
        self._add(blocks.Fusion(len(sources)), list(sources))
        return self._add_neck_level(self._layout.neck_width, self._layout.neck_width)

    def _make_head(self, classes: int) -> Detect:
        """Make ultralytics' head, with box and class branches of the layout's own widths."""
        layout = self._layout
        inputs = layout.neck_widths

        def branch(widths: Sequence[int], outputs: int) -> nn.Module:
            return nn.Sequential(*self._conv_chain(widths), nn.Conv2d(widths[-1], outputs, 1))

        head = Detect(classes, layout.box_bins, ch=inputs)
        head.cv2 = nn.ModuleList(branch([channels, *layout.box_head], 4 * layout.box_bins) for channels in inputs)
        head.cv3 = nn.ModuleList(branch([channels, *layout.class_head], classes) for channels in inputs)
        head.stride = torch.tensor(STRIDES, dtype=torch.float32)
        head.bias_init()
        return head
