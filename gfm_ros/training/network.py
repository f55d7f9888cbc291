"""A detection network, built from a layout as an ultralytics `DetectionModel`."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect
from ultralytics.nn.tasks import BaseModel, DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from gfm_ros.training.graph import build_layers
from gfm_ros.training.layout import Layout, StockLayout

PROBE_SIDE_PX = 64
"""The side of the blank image that is run to inspect a network. It is quick, and leaves 2 x 2 cells at stride 32."""
_FLOPS_SIDE_PX = 640
"""The side of the image at which YOLO models' FLOPs are usually quoted."""


class ConvolutionUse(NamedTuple):
    """One application of a convolution in a forward pass."""

    conv: nn.Conv2d
    positions: int
    """The output positions at which it is computed, for an image of 640 by 640 pixels."""


class Network(DetectionModel):
    """A detection network with random weights, and one class for each of `stages`."""

    def __init__(self, layout: Layout | StockLayout, stages: Sequence[str]) -> None:
        if isinstance(layout, StockLayout):
            super().__init__(f"{layout.stock}.yaml", nc=len(stages), verbose=False)
        else:
            BaseModel.__init__(self)  # DetectionModel's own would build the layers from a YAML file.
            self.model = nn.Sequential(*build_layers(layout, len(stages)))
            self.save = range(len(self.model))  # The layers whose outputs ultralytics keeps for later ones.
            self.stride = self.head.stride
            initialize_weights(self)
        self.layout = layout
        self._name_classes(stages)

    @property
    def head(self) -> Detect:
        """The last layer. Its `cv2` has a box branch for each pyramid level, and its `cv3` a class branch."""
        return self.model[-1]

    @torch.no_grad()
    def retarget(self, stages: Sequence[str]) -> None:
        """Change the network's stages. A stage that it knows keeps its filters, and a new one starts as their mean."""
        # YOLO26 has a second, one-to-one head.
        for branch in [*self.head.cv3, *getattr(self.head, "one2one_cv3", ())]:
            old_layer = branch[-1]
            new_layer = nn.Conv2d(old_layer.in_channels, len(stages), 1)
            for new, old in zip(new_layer.parameters(), old_layer.parameters(), strict=True):
                known = dict(zip(self.stages, old, strict=True))
                mean = old.mean(dim=0)
                new.copy_(torch.stack([known.get(stage, mean) for stage in stages]))
            branch[-1] = new_layer
        self._name_classes(stages)

    def _name_classes(self, stages: Sequence[str]) -> None:
        """Record what the head's class outputs mean, everywhere that ultralytics looks for it."""
        self.stages: tuple[str, ...] = tuple(stages)
        self.names = dict(enumerate(stages))
        self.yaml = {"nc": len(stages), "channels": 3}
        self.head.nc = len(stages)
        self.head.no = len(stages) + 4 * self.head.reg_max

    def features(self, x: Tensor) -> list[Tensor]:
        """Run everything but the head on (batch, 3, height, width) images, and return the feature maps P3 to P5."""
        outputs: dict[int, Tensor] = {-1: x}  # By layer index, where -1 is the latest.
        for index, layer in enumerate(self.model[:-1]):
            sources: Any = layer.f
            inputs = outputs[sources] if isinstance(sources, int) else [outputs[source] for source in sources]
            outputs[index] = layer(inputs)
            outputs[-1] = outputs[index]
        return [outputs[source] for source in self.head.f]

    def fused(self) -> "Network":
        """Return a copy for inference on a CPU, with batch normalisation folded into the convolutions."""
        network = copy.deepcopy(self).cpu().to(memory_format=torch.contiguous_format)
        return network.eval().fuse(verbose=False)

    def count_parameters(self) -> int:
        """Count the parameters that inference needs."""
        return sum(parameter.numel() for parameter in self.fused().parameters())

    def gflops(self) -> float:
        """Count the convolutions' multiplications and additions at 640 by 640 pixels, in billions."""
        return gflops_of(self.fused().convolution_uses())

    @torch.no_grad()
    def convolution_uses(self) -> list[ConvolutionUse]:
        """List the convolutions that a forward pass applies. The network must be in `eval()` mode."""
        uses = []
        # EMA's strips grow with the image's side and not with its area, but are too small to matter.
        area_ratio = (_FLOPS_SIDE_PX // PROBE_SIDE_PX) ** 2

        def record(conv: nn.Conv2d, _: object, output: Tensor) -> None:
            positions = output.numel() // conv.out_channels
            uses.append(ConvolutionUse(conv, positions * area_ratio))

        hooks = [module.register_forward_hook(record) for module in self.modules() if isinstance(module, nn.Conv2d)]
        self.predict(torch.zeros(1, 3, PROBE_SIDE_PX, PROBE_SIDE_PX))
        for hook in hooks:
            hook.remove()
        return uses


def gflops_of(uses: Sequence[ConvolutionUse]) -> float:
    """Return the cost of these convolutions with the channels that they have now, so that it follows pruning."""
    multiply_adds = sum(use.conv.weight.numel() * use.positions for use in uses)
    return 2 * multiply_adds / 1e9
