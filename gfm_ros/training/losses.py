"""Wise-IoU and normalised Wasserstein distance (NWD), in place of the CIoU term of ultralytics' detection loss.

Boxes are (n, 4): left, top, right and bottom, in pixels.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.utils.loss import BboxLoss
from ultralytics.utils.metrics import bbox_iou

from gfm_ros.training.network import Network
from gfm_ros.training.recipe import BoxLoss, Recipe

NWD_SCALE_PX = 12.8
"""The distance at which NWD's similarity falls to 1/e. It is about the size of a small object."""
_NWD_EPSILON_PX2 = 1e-9
"""Keeps the gradient of the square root finite when two boxes are the same."""
_WIOU_ALPHA = 1.9
"""Wise-IoU v3's alpha. Its gain peaks at an outlier degree of 1 / ln(alpha)."""
_WIOU_DELTA = 3.0
"""Wise-IoU v3's delta: an outlier degree at which the gain is 1."""
_RUNNING_MEAN_RATE = 0.01
"""How far the running mean of the IoU loss moves towards each batch's mean, so that it spans about 100 steps."""
_BOX_GAIN = 7.5
"""The weight of the overlap term. This and the next two are ultralytics' defaults."""
_CLASS_GAIN = 0.5
_DISTRIBUTION_GAIN = 1.5


def focusing_gain(outlier_degree: Tensor) -> Tensor:
    """Return Wise-IoU v3's gain, which peaks for ordinary boxes and falls for both very good and very bad ones.

    Args:
        outlier_degree: Each box's IoU loss, divided by the running mean of that loss.
    """
    return outlier_degree / (_WIOU_DELTA * _WIOU_ALPHA ** (outlier_degree - _WIOU_DELTA))


def nwd_loss_xyxy(predicted: Tensor, target: Tensor) -> Tensor:
    """Return one minus the NWD of each pair of boxes, taken as 2-D Gaussians, as (n,)."""
    error = predicted - target
    centre_error = (error[:, :2] + error[:, 2:]) / 2
    half_size_error = (error[:, 2:] - error[:, :2]) / 2
    squared_distance = (centre_error.square() + half_size_error.square()).sum(1)
    distance = (squared_distance + _NWD_EPSILON_PX2).sqrt()
    return 1 - torch.exp(-distance / NWD_SCALE_PX)


class OverlapLoss(nn.Module):
    """The loss for how badly each predicted box overlaps its target.

    Args:
        kind: CIoU, or a version of Wise-IoU.
        nwd_share: The share of the loss that is NWD instead.
    """

    mean: Tensor
    """The running mean of the IoU loss, with which Wise-IoU v2 and v3 compare each box."""

    def __init__(self, kind: BoxLoss, nwd_share: float = 0.0) -> None:
        super().__init__()
        self.kind = kind
        self.nwd_share = nwd_share
        self.register_buffer("mean", torch.tensor(1.0))

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each pair of boxes, as (n,)."""
        if self.kind == "ciou":
            loss = 1 - bbox_iou(predicted, target, xywh=False, CIoU=True).squeeze(1)
        else:
            loss = self._wise_iou_loss(predicted, target)
        if self.nwd_share:
            loss = loss.lerp(nwd_loss_xyxy(predicted, target), self.nwd_share)
        return loss

    def _wise_iou_loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        iou_loss = 1 - bbox_iou(predicted, target, xywh=False).squeeze(1)
        if self.training and len(iou_loss):
            self.mean.lerp_(iou_loss.detach().mean(), _RUNNING_MEAN_RATE)
        outlier_degree = iou_loss.detach() / self.mean

        # Version 1 scales the loss up with the distance between the centres, relative to the box that encloses both.
        enclosing_size = torch.maximum(predicted[:, 2:], target[:, 2:]) - torch.minimum(predicted[:, :2], target[:, :2])
        centre_error = (predicted[:, :2] + predicted[:, 2:] - target[:, :2] - target[:, 2:]) / 2
        relative_distance = centre_error.square().sum(1) / enclosing_size.detach().square().sum(1)
        loss = iou_loss * torch.exp(relative_distance)
        if self.kind == "wiou-v2":
            return loss * outlier_degree.sqrt()
        if self.kind == "wiou-v3":
            return loss * focusing_gain(outlier_degree)
        return loss


class _BoxLoss(BboxLoss):
    """Ultralytics' two box terms, with an `OverlapLoss` as the first. The distribution term is unchanged."""

    def __init__(self, bins: int, overlap: OverlapLoss) -> None:
        super().__init__(bins)
        self.overlap = overlap

    def forward(self, *arguments: Tensor) -> tuple[Tensor, Tensor]:
        _distribution, predicted, _anchors, target, scores, scores_sum, foreground, _image_size, strides = arguments
        # The boxes arrive in grid cells, and NWD's scale is in pixels.
        losses = self.overlap((predicted * strides)[foreground], (target * strides)[foreground])
        weights = scores[foreground].sum(-1)
        overlap_term = (losses * weights).sum() / scores_sum
        _, distribution_term = super().forward(*arguments)
        return overlap_term, distribution_term


def build_criterion(network: Network, recipe: Recipe, overlap: OverlapLoss) -> Any:
    """Return ultralytics' loss for a network, with `overlap` in place of its CIoU term.

    YOLO26's holds a loss for each of its two heads, and shifts weight between them at each `update()`. Ultralytics
    calls that once an epoch and we call it once a step, so the steps are given to it as epochs.
    """
    network.args = SimpleNamespace(box=_BOX_GAIN, cls=_CLASS_GAIN, dfl=_DISTRIBUTION_GAIN, epochs=recipe.steps)
    criterion = network.init_criterion()
    head_losses = [criterion.one2many, criterion.one2one] if hasattr(criterion, "one2one") else [criterion]
    for head_loss in head_losses:
        head_loss.bbox_loss = _BoxLoss(network.head.reg_max, overlap)
    return criterion
