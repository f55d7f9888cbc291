"""A network in the form that inference expects: BGR bytes in, raw head outputs out."""

import copy
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor, nn

from gfm_ros.detect.decode import Floats
from gfm_ros.detect.info import ModelInfo
from gfm_ros.ingest.images import Pixels
from gfm_ros.training.network import Network


def to_input(images: Tensor) -> Tensor:
    """Turn (batch, height, width, 3) BGR bytes into what a `Network` is trained on: RGB from 0 to 1, channels first."""
    return images.flip(3).permute(0, 3, 1, 2).float().div_(255)


class Deployed(nn.Module):
    """A fused copy of a network, with `to_input` folded into its first convolution and no box decoding."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        fused = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval().fuse(verbose=False)
        self.layers = fused.model
        stem = self.layers[0].conv
        stem.weight.data = stem.weight.data.flip(1) / 255
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return (batch, cells, stages) class logits and (batch, cells, 4 * bins) box logits."""
        *body, head = self.layers
        outputs = [images.permute(0, 3, 1, 2).float()]
        for layer in body:
            # outputs[0] is the image, so layer i's output is at i + 1.
            pick = [outputs[index + 1 if index >= 0 else index] for index in np.atleast_1d(layer.f)]
            outputs.append(layer(pick[0] if isinstance(layer.f, int) else pick))

        def gather(branches: nn.ModuleList) -> Tensor:
            levels = (branch(outputs[index + 1]) for branch, index in zip(branches, head.f, strict=True))
            return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)

        return gather(head.cv3), gather(head.cv2)


class TorchBackend:
    """Lets a `Detector` run a network that has not been exported."""

    def __init__(self, network: Network, info: ModelInfo) -> None:
        self.info, self.identity = info, uuid4().hex
        self._deployed = Deployed(network)

    @torch.inference_mode()
    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        logits, sides = self._deployed(torch.tensor(image[None]))
        return logits[0].numpy(), sides[0].numpy()
