"""Wise-IoU and NWD, in place of the CIoU term of ultralytics' detection loss. Boxes are (n, 4) corners."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.utils.loss import BboxLoss
from ultralytics.utils.metrics import bbox_iou

from gfm_ros.training.network import Network
from gfm_ros.training.recipe import BoxLoss, Recipe

NWD_SCALE_PX = 12.8
_ALPHA, _DELTA, _MOMENTUM = 1.9, 3.0, 0.01


def focus(outlierness: Tensor) -> Tensor:
    """Wise-IoU v3's gain, which peaks for ordinary boxes and falls for both very good and very bad ones."""
    return outlierness / (_DELTA * _ALPHA ** (outlierness - _DELTA))


def nwd_loss_xyxy(predicted: Tensor, target: Tensor) -> Tensor:
    """One minus the normalised Wasserstein distance of boxes in pixels, each taken as a Gaussian."""
    change = predicted - target
    centre, half_size = (change[:, :2] + change[:, 2:]) / 2, (change[:, 2:] - change[:, :2]) / 2
    return 1 - torch.exp(-((centre.square() + half_size.square()).sum(1) + 1e-9).sqrt() / NWD_SCALE_PX)


class OverlapLoss(nn.Module):
    """The loss of each box. Wise-IoU v2 and v3 compare it with a running mean, which is this module's state."""

    mean: Tensor

    def __init__(self, kind: BoxLoss, nwd: float = 0.0) -> None:
        super().__init__()
        self.kind, self.nwd = kind, nwd
        self.register_buffer("mean", torch.tensor(1.0))

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        loss = 1 - bbox_iou(predicted, target, xywh=False, CIoU=self.kind == "ciou").squeeze(1)
        if self.kind != "ciou":
            if self.training and len(loss):
                self.mean.lerp_(loss.detach().mean(), _MOMENTUM)
            outlierness = loss.detach() / self.mean
            hull = torch.maximum(predicted[:, 2:], target[:, 2:]) - torch.minimum(predicted[:, :2], target[:, :2])
            apart = (predicted[:, :2] + predicted[:, 2:] - target[:, :2] - target[:, 2:]) / 2
            loss = loss * torch.exp(apart.square().sum(1) / hull.detach().square().sum(1))
            if self.kind != "wiou-v1":
                loss = loss * (outlierness.sqrt() if self.kind == "wiou-v2" else focus(outlierness))
        return loss.lerp(nwd_loss_xyxy(predicted, target), self.nwd) if self.nwd else loss


class _BoxTerms(BboxLoss):
    def __init__(self, bins: int, overlap: OverlapLoss) -> None:
        super().__init__(bins)
        self.overlap = overlap

    def forward(self, *arguments: Tensor) -> tuple[Tensor, Tensor]:
        _, predicted, _, target, scores, scores_sum, assigned, _, strides = arguments
        # The boxes arrive in grid cells, and NWD's scale is in pixels.
        loss = self.overlap((predicted * strides)[assigned], (target * strides)[assigned])
        return (loss * scores[assigned].sum(-1)).sum() / scores_sum, super().forward(*arguments)[1]


def build_criterion(network: Network, recipe: Recipe, overlap: OverlapLoss) -> Any:
    """YOLO26's criterion has two heads' losses, and shifts weight between them at each `update()`."""
    network.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5, epochs=recipe.steps)
    criterion = network.init_criterion()
    for each in (criterion.one2many, criterion.one2one) if hasattr(criterion, "one2one") else (criterion,):
        each.bbox_loss = _BoxTerms(network.head.reg_max, overlap)
    return criterion
