"""Build GFM-YOLOv8 as an ultralytics `DetectionModel`, in Python: its YAML parser cannot size a fusion."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from ultralytics.nn.modules import SPPF, Conv, Detect
from ultralytics.nn.tasks import BaseModel, DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from gfm_ros.detect.info import STRIDES
from gfm_ros.training.blocks import Bottleneck, C2f, FasterBlock, Fusion, GroupedHalfConv
from gfm_ros.training.layout import Layout, Level


class Network(DetectionModel):
    """A layout made real, with one class for each of `stages`."""

    def __init__(self, layout: Layout, stages: Sequence[str]) -> None:
        BaseModel.__init__(self)
        self.layout = layout
        graph = _Graph(layout)
        graph.add(_head(layout, len(stages), graph.act), graph.neck(graph.backbone()))
        self.model = nn.Sequential(*graph.layers)
        self.save = range(len(graph.layers))
        self.stride = self.head.stride
        self.name_stages(stages)
        initialize_weights(self)

    def name_stages(self, stages: Sequence[str]) -> None:
        """Record what the head's class outputs mean, wherever ultralytics looks for it."""
        self.stages, self.names = tuple(stages), dict(enumerate(stages))
        self.yaml = {"nc": len(stages), "channels": 3}
        self.head.nc, self.head.no = len(stages), len(stages) + 4 * self.head.reg_max

    @property
    def head(self) -> Detect:
        return self.model[-1]


class _Graph:
    """Layers with the `i` (index) and `f` (inputs) attributes by which ultralytics runs them."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.act = nn.ReLU() if layout.activation == "relu" else nn.SiLU()
        self.layers: list[nn.Module] = []

    def add(self, layer: nn.Module, inputs: int | list[int] = -1) -> int:
        vars(layer).update(i=len(self.layers), f=inputs)
        self.layers.append(layer)
        return len(self.layers) - 1

    def add_level(self, level: Level, width: int) -> int:
        half, depth = width // 2, range(level.depth)
        if level.block == "conv" or not level.depth:
            return self.add(nn.Sequential(*(Conv(width, width, 3, act=self.act) for _ in depth)))
        if level.block == "bottleneck":
            return self.add(C2f(width, (Bottleneck(half, self.act) for _ in depth), self.act))
        return self.add(C2f(width, (FasterBlock(half, self.act, level.attention_groups) for _ in depth), self.act))

    def backbone(self) -> list[int]:
        """Return the layers that give P2 to P5."""
        widths = self.layout.widths
        self.add(Conv(3, widths[0], 3, 2, act=self.act))
        outputs = []
        for (narrow, wide), level in zip(pairwise(widths), self.layout.backbone, strict=True):
            self.add(Conv(narrow, wide, 3, 2, act=self.act))
            outputs.append(self.add_level(level, wide))
        pooling = SPPF(widths[-1], widths[-1])
        pooling.cv1.act = pooling.cv2.act = self.act
        return [*outputs[:-1], self.add(pooling)]

    def neck(self, levels: list[int]) -> list[int]:
        """Return the layers that give the head its P3 to P5."""
        layout, width = self.layout, self.layout.neck_width

        def lateral(source: int, channels: int) -> int:
            index = self.add(Conv(channels, width, 1, act=self.act), source)
            return self.add(GroupedHalfConv(width)) if layout.half_conv else index

        def up(source: int) -> int:
            return self.add(nn.Upsample(scale_factor=2), source)

        def down(source: int, channels: int = width) -> int:
            return self.add(Conv(channels, width, 3, 2, g=math.gcd(channels, width), act=self.act), source)

        def fuse(*sources: int) -> int:
            self.add(Fusion(len(sources)), list(sources))
            return self.add_level(layout.neck, width)

        in3, in4, in5 = map(lateral, levels[1:], layout.widths[2:])
        middle4 = fuse(up(in5), in4)
        out3 = fuse(up(middle4), in3)
        if layout.p2_input:
            out3 = fuse(down(levels[0], layout.widths[1]), in3, out3)
        out4 = fuse(down(out3), in4, middle4)
        return [out3, out4, fuse(down(out4), in5)]


def _head(layout: Layout, classes: int, act: nn.Module) -> Detect:
    def branch(widths: tuple[int, ...], outputs: int) -> nn.ModuleList:
        chain = (layout.neck_width, *widths)
        return nn.ModuleList(
            nn.Sequential(*(Conv(a, b, 3, act=act) for a, b in pairwise(chain)), nn.Conv2d(chain[-1], outputs, 1))
            for _ in STRIDES
        )

    head = Detect(classes, layout.box_bins, ch=[layout.neck_width] * len(STRIDES))
    head.cv2 = branch(layout.box_head, 4 * layout.box_bins)
    head.cv3 = branch(layout.class_head, classes)
    head.stride = torch.tensor(STRIDES, dtype=torch.float32)
    head.bias_init()
    return head
