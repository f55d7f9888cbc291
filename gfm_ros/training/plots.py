"""Figures of a model's scores, its training and its pruning."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import nn

from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.heads import pad_to_stride
from gfm_ros.detect.info import STRIDES
from gfm_ros.evaluation.evaluator import Evaluator
from gfm_ros.io.images import scale_to
from gfm_ros.training.deploy import to_input
from gfm_ros.training.network import Network

_SMOOTHING_STEPS = 25
"""The width of the moving average of the losses, which differ a lot from one batch to the next."""
_LOSS_TERMS = 3
"""The overlap, class and distribution terms, which follow the step in a loss log."""
_F1_EPSILON = 1e-9
"""Keeps F1 at zero where precision and recall are both zero."""
_SCORE_LIMITS = (0, 1.02)
"""A little over 1, so that the frame does not hide a perfect score."""
_HEAT_MAP_OPACITY = 0.7
"""Lets the photo show through."""


@rc_context({"text.parse_math": False})  # Stage names are the user's text, and may have dollar signs.
def plot_scores(evaluator: Evaluator, path: Path) -> None:
    """Draw precision against recall, F1 against the confidence threshold, and the confusion matrix."""
    figure = Figure(figsize=(14, 4.4), layout="constrained")
    precision_axes, f1_axes, confusion_axes = figure.subplots(1, 3)
    for stage, (confidence, precision, recall) in evaluator.curves().items():
        precision_axes.plot(recall, precision, label=stage)
        f1_axes.plot(confidence, 2 * precision * recall / np.maximum(precision + recall, _F1_EPSILON))
    precision_axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=_SCORE_LIMITS)
    precision_axes.legend(loc="lower left")
    f1_axes.set(xlabel="confidence", ylabel="F1", xlim=(0, 1), ylim=_SCORE_LIMITS)
    _draw_confusion(evaluator, confusion_axes)
    figure.savefig(path)


def _draw_confusion(evaluator: Evaluator, axes: Axes) -> None:
    counts = evaluator.confusion()
    # Only the paler half of the colour scale is used, so that black text stays readable.
    axes.imshow(counts, cmap="Blues", vmax=2 * max(1, counts.max()))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center")
    names = [*evaluator.info.stages, "nothing"]
    ticks = range(len(names))
    axes.set(xlabel="detected", ylabel="labelled", xticks=ticks, yticks=ticks, xticklabels=names, yticklabels=names)


def plot_losses(logs: Sequence[Path], path: Path) -> None:
    """Draw each term of the loss, smoothed, from the loss logs of runs that followed one another."""
    figure = Figure(figsize=(14, 4), layout="constrained")
    panels = figure.subplots(1, _LOSS_TERMS)
    earlier_steps = 0
    for log in logs:
        rows = np.genfromtxt(log, delimiter=",", names=True, ndmin=1)
        columns = rows.dtype.names or ()
        window = min(_SMOOTHING_STEPS, len(rows))
        steps = earlier_steps + rows["step"][window - 1 :]
        for axes, term in zip(panels, columns[1:], strict=False):
            smoothed = np.convolve(rows[term], np.ones(window) / window, "valid")
            axes.plot(steps, smoothed, label=log.parent.name)
            axes.set(xlabel="step", title=term)
        earlier_steps += len(rows)
    panels[0].legend()
    figure.savefig(path)


def plot_channels(before: Network, after: Network, path: Path) -> None:
    """Draw each convolution's output channels before and after pruning, in the order of the layers."""
    figure = Figure(figsize=(14, 4), layout="constrained")
    axes = figure.subplots()
    for network, label in ((before, "before pruning"), (after, "after")):
        widths = [module.num_features for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
        axes.bar(range(len(widths)), widths, label=f"{label}: {network.gflops():.2f} GFLOPs")
    axes.set(xlabel="convolution, from the stem to the head", ylabel="channels")
    axes.legend()
    figure.savefig(path)


@torch.no_grad()
def plot_activations(network: Network, photos: Sequence[LabelledPhoto], size: int, path: Path) -> None:
    """Draw each photo, scaled to `size`, beside a heat map of each feature map that reaches the head.

    A cell's heat is the distance of its feature vector from the mean of that level.
    """
    figure = Figure(figsize=(12, 2.6 * len(photos)), layout="constrained")
    rows = figure.subplots(len(photos), 1 + len(STRIDES), squeeze=False)
    fused = network.fused()
    for photo, panels in zip(photos, rows, strict=True):
        pixels, _ = photo.read(size)
        image = pad_to_stride(scale_to(pixels, size))
        height, width = image.shape[:2]
        for axes in panels:
            axes.imshow(image[..., ::-1])
            axes.set_axis_off()
        levels = fused.features(to_input(torch.tensor(image[None])))
        for axes, level, stride in zip(panels[1:], levels, STRIDES, strict=True):
            centred = level - level.mean((2, 3), keepdim=True)
            heat = centred[0].norm(dim=0)
            axes.imshow(heat, cmap="inferno", alpha=_HEAT_MAP_OPACITY, extent=(0, width, height, 0))
            axes.set_title(f"stride {stride}")
    figure.savefig(path)
