"""A network in the form that inference expects: BGR bytes in, raw head outputs out."""

from uuid import uuid4

import torch
from torch import Tensor, nn

from gfm_ros.core.frame import Pixels
from gfm_ros.detect.decode import Floats
from gfm_ros.detect.heads import RawHead
from gfm_ros.detect.info import ModelInfo
from gfm_ros.training.network import Network


def to_input(images: Tensor) -> Tensor:
    """Turn (batch, height, width, 3) BGR bytes into a `Network`'s input: (batch, 3, height, width) RGB from 0 to 1."""
    return images.flip(3).permute(0, 3, 1, 2).float().div_(255)


class InferenceNetwork(nn.Module):
    """A fused copy of a network that takes BGR bytes and decodes no boxes."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.fused()
        # The channel swap and the scaling of `to_input` cost nothing once they are in the first convolution's weights.
        first_conv = next(module for module in self.network.modules() if isinstance(module, nn.Conv2d))
        first_conv.weight.data = first_conv.weight.data.flip(1) / 255
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, cells, stages) class logits and (batch, cells, 4 * bins) box logits.

        Args:
            images: (batch, height, width, 3) BGR bytes, with sides that are multiples of 32.
        """
        levels = self.network.features(images.permute(0, 3, 1, 2).float())
        class_logits = _run_branches(self.network.head.cv3, levels)
        box_logits = _run_branches(self.network.head.cv2, levels)
        return class_logits, box_logits


def _run_branches(branches: nn.ModuleList, levels: list[Tensor]) -> Tensor:
    """Run a branch of the head on each pyramid level, and join the outputs as (batch, cells, channels)."""
    outputs = []
    for branch, level in zip(branches, levels, strict=True):
        channels_last = branch(level).permute(0, 2, 3, 1)
        outputs.append(channels_last.flatten(1, 2))
    return torch.cat(outputs, dim=1)


class TorchHead(RawHead):
    """Lets a `Detector` run a network that has not been exported."""

    def __init__(self, network: Network, info: ModelInfo) -> None:
        self.info = info
        self.identity = uuid4().hex
        self._network = InferenceNetwork(network)

    @torch.inference_mode()
    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        """Return (cells, stages) class logits and (cells, 4 * bins) box logits."""
        class_logits, box_logits = self._network(torch.tensor(image[None]))
        return class_logits[0].numpy(), box_logits[0].numpy()
