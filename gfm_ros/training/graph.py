"""Lay a network out as ultralytics layers, in Python: its YAML parser cannot size a fusion."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import nn
from ultralytics.nn.modules import SPPELAN, SPPF, Concat, Conv, Detect, GhostConv

from gfm_ros.detect.info import STRIDES
from gfm_ros.training import blocks
from gfm_ros.training.layout import Layout, Level


class Graph:
    """`layers` carry the `i` (index) and `f` (inputs) attributes by which ultralytics runs them."""

    def __init__(self, layout: Layout, classes: int) -> None:
        self.layout = layout
        self.act = nn.ReLU() if layout.activation == "relu" else nn.SiLU()
        self.layers: list[nn.Module] = []
        levels = self._backbone()
        if layout.neck_width:
            self._add(self._head(classes, (layout.neck_width,) * 3), self._bifpn(*levels))
        else:
            self._add(self._head(classes, layout.widths[2:]), self._pan(*levels[1:]))

    def _add(self, layer: nn.Module, inputs: int | list[int] = -1) -> int:
        vars(layer).update(i=len(self.layers), f=inputs)
        self.layers.append(layer)
        return len(self.layers) - 1

    def _level(self, level: Level, channels: int, width: int, *, residual: bool = True) -> int:
        if level.block == "conv" or not level.depth:
            chain = [channels, *[width] * max(level.depth, channels != width)]
            return self._add(nn.Sequential(*(Conv(a, b, 3, act=self.act) for a, b in pairwise(chain))))
        branch = blocks.faster_branch if level.block == "faster" else blocks.bottleneck_branch
        inner = (
            blocks.Block(
                branch(width // 2, self.act),
                width // 2,
                attention_groups=level.attention_groups,
                drop_path=level.drop_path,
                residual=residual or level.block == "faster",
            )
            for _ in range(level.depth)
        )
        return self._add(blocks.C2f(channels, width, inner, self.act))

    def _neck_level(self, channels: int, width: int) -> int:
        index = self._level(self.layout.neck, channels, width, residual=False)
        if groups := self.layout.neck_attention_groups:
            return self._add(nn.Sequential(OrderedDict(attention=blocks.MultiScaleAttention(width, groups))))
        return index

    def _up(self, source: int) -> int:
        return self._add(nn.Upsample(scale_factor=2), source)

    def _backbone(self) -> list[int]:
        """Return the layers that give P2 to P5."""
        layout, widest = self.layout, self.layout.widths[-1]
        self._add(Conv(3, layout.widths[0], 3, 2, act=self.act))
        outputs = []
        for (narrow, wide), level in zip(pairwise(layout.widths), layout.backbone, strict=True):
            self._add((GhostConv if layout.ghost else Conv)(narrow, wide, 3, 2, act=self.act))
            outputs.append(self._level(level, wide, wide))
        pooling = SPPELAN(widest, widest, layout.sppelan_width) if layout.sppelan_width else SPPF(widest, widest)
        for each in pooling.children():
            if isinstance(each, Conv):
                each.act = self.act
        return [*outputs[:-1], self._add(pooling)]

    def _pan(self, p3: int, p4: int, p5: int) -> list[int]:
        """YOLOv8's neck. Return the layers that give the head its P3 to P5."""
        w3, w4, w5 = self.layout.widths[2:]

        def join(first: int, second: int, channels: int, width: int) -> int:
            self._add(Concat(), [first, second])
            return self._neck_level(channels, width)

        def down(source: int, channels: int) -> int:
            return self._add(Conv(channels, channels, 3, 2, act=self.act), source)

        middle4 = join(self._up(p5), p4, w5 + w4, w4)
        out3 = join(self._up(middle4), p3, w4 + w3, w3)
        out4 = join(down(out3, w3), middle4, w3 + w4, w4)
        return [out3, out4, join(down(out4, w4), p5, w4 + w5, w5)]

    def _bifpn(self, p2: int, *levels: int) -> list[int]:
        """GFM's neck. Return the layers that give the head its P3 to P5."""
        layout, width = self.layout, self.layout.neck_width

        def lateral(source: int, channels: int) -> int:
            if layout.gsc_groups:
                self._add(Conv(channels, channels, 3, g=layout.gsc_groups, act=self.act), source)
                source, channels = self._add(Conv(channels, channels // 2, 1, act=self.act)), channels // 2
            index = self._add(Conv(channels, width, 1, act=self.act), source)
            return self._add(blocks.GroupedHalfConv(width)) if layout.half_conv else index

        def down(source: int, channels: int = width) -> int:
            if not layout.depthwise:
                return self._add(Conv(channels, width, 3, 2, act=self.act), source)
            if channels != width:
                source = self._add(blocks.Repeat(channels, width), source)
            return self._add(Conv(width, width, 3, 2, g=width, act=self.act), source)

        def fuse(*sources: int) -> int:
            self._add(blocks.Fusion(len(sources)), list(sources))
            return self._neck_level(width, width)

        in3, in4, in5 = map(lateral, levels, layout.widths[2:])
        middle4 = fuse(self._up(in5), in4)
        out3 = fuse(self._up(middle4), in3)
        if layout.p2_input:
            out3 = fuse(down(p2, layout.widths[1]), in3, out3)
        out4 = fuse(down(out3), in4, middle4)
        return [out3, out4, fuse(down(out4), in5)]

    def _head(self, classes: int, inputs: tuple[int, ...]) -> Detect:
        def branch(chain: tuple[int, ...], outputs: int) -> nn.Module:
            convs = (Conv(a, b, 3, act=self.act) for a, b in pairwise(chain))
            return nn.Sequential(*convs, nn.Conv2d(chain[-1], outputs, 1))

        layout = self.layout
        head = Detect(classes, layout.box_bins, ch=inputs)
        head.cv2 = nn.ModuleList(branch((each, *layout.box_head), 4 * layout.box_bins) for each in inputs)
        head.cv3 = nn.ModuleList(branch((each, *layout.class_head), classes) for each in inputs)
        head.stride = torch.tensor(STRIDES, dtype=torch.float32)
        head.bias_init()
        return head
