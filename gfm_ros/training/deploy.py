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
    """Turn (batch, height, width, 3) BGR bytes into what a `Network` is trained on: RGB from 0 to 1, channels first."""
    return images.flip(3).permute(0, 3, 1, 2).float().div_(255)


class Deployed(nn.Module):
    """A fused copy of a network, with `to_input` folded into its first convolution and no box decoding."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.fused()
        stem = next(each for each in self.network.modules() if isinstance(each, nn.Conv2d))
        stem.weight.data = stem.weight.data.flip(1) / 255
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, cells, stages) class logits and (batch, cells, 4 * bins) box logits."""
        features = self.network.features(images.permute(0, 3, 1, 2).float())

        def gather(branches: nn.ModuleList) -> Tensor:
            levels = (branch(level) for branch, level in zip(branches, features, strict=True))
            return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)

        return gather(self.network.head.cv3), gather(self.network.head.cv2)


class TorchHead(RawHead):
    """Lets a `Detector` run a network that has not been exported."""

    def __init__(self, network: Network, info: ModelInfo) -> None:
        self.info, self.identity = info, uuid4().hex
        self._deployed = Deployed(network)

    @torch.inference_mode()
    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        logits, sides = self._deployed(torch.tensor(image[None]))
        return logits[0].numpy(), sides[0].numpy()
