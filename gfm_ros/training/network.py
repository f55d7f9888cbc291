"""A layout made real, as an ultralytics `DetectionModel`."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect
from ultralytics.nn.tasks import BaseModel, DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from gfm_ros.training.graph import Graph
from gfm_ros.training.layout import Layout, StockLayout

_PROBE = 64


class Network(DetectionModel):
    """Has one class for each of `stages`."""

    def __init__(self, layout: Layout | StockLayout, stages: Sequence[str]) -> None:
        if isinstance(layout, StockLayout):
            super().__init__(f"{layout.stock}.yaml", nc=len(stages), verbose=False)
        else:
            BaseModel.__init__(self)
            self.model = nn.Sequential(*Graph(layout, len(stages)).layers)
            self.save, self.stride = range(len(self.model)), self.head.stride
            initialize_weights(self)
        self.layout = layout
        self.name_stages(stages)

    @property
    def head(self) -> Detect:
        return self.model[-1]

    def name_stages(self, stages: Sequence[str]) -> None:
        """Record what the head's class outputs mean, wherever ultralytics looks for it."""
        self.stages, self.names = tuple(stages), dict(enumerate(stages))
        self.yaml = {"nc": len(stages), "channels": 3}
        self.head.nc, self.head.no = len(stages), len(stages) + 4 * self.head.reg_max

    def features(self, x: Tensor) -> list[Tensor]:
        """Run everything but the head, and return its P3 to P5."""
        outputs: dict[int, Tensor] = {-1: x}
        for number, layer in enumerate(self.model[:-1]):
            sources: Any = layer.f
            inputs = outputs[sources] if isinstance(sources, int) else [outputs[index] for index in sources]
            outputs[-1] = outputs[number] = layer(inputs)
        return [outputs[index] for index in self.head.f]

    def fused(self) -> "Network":
        """A copy for inference on a CPU, with batch normalisation folded into the convolutions."""
        return copy.deepcopy(self).cpu().to(memory_format=torch.contiguous_format).eval().fuse(verbose=False)

    def size(self) -> int:
        """Count the parameters that inference needs."""
        return sum(each.numel() for each in self.fused().parameters())

    def gflops(self) -> float:
        """Count the convolutions' multiplications and additions at 640 by 640 pixels, in billions."""
        return gflops_of(self.fused().convolutions())

    @torch.no_grad()
    def convolutions(self) -> list[tuple[nn.Conv2d, int]]:
        """Each convolution with the number of places at which it is applied to a 640 px image. Needs `eval()`."""
        places: list[tuple[nn.Conv2d, int]] = []

        def note(conv: nn.Conv2d, _: object, output: Tensor) -> None:
            # EMA's strips grow with the image's side and not its area, but are too small to matter.
            places.append((conv, output.numel() // conv.out_channels * (640 // _PROBE) ** 2))

        hooks = [each.register_forward_hook(note) for each in self.modules() if isinstance(each, nn.Conv2d)]
        self.predict(torch.zeros(1, 3, _PROBE, _PROBE))
        for hook in hooks:
            hook.remove()
        return places


def gflops_of(convolutions: Sequence[tuple[nn.Conv2d, int]]) -> float:
    return sum(2 * conv.weight.numel() * places for conv, places in convolutions) / 1e9
