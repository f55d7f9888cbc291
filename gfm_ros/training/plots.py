"""Figures of a model's scores, its training and its pruning."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
from torch import nn

from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.heads import pad_to_stride
from gfm_ros.detect.info import STRIDES
from gfm_ros.evaluation.evaluator import Evaluator
from gfm_ros.io.images import scale_to
from gfm_ros.training.deploy import to_input
from gfm_ros.training.network import Network

_plain_text = rc_context({"text.parse_math": False})
"""Stage names are the user's text, dollar signs and all."""


@_plain_text
def plot_scores(trial: Evaluator, path: Path) -> None:
    """Precision against recall, F1 against the threshold, and the confusion matrix."""
    figure = Figure(figsize=(14, 4.4), layout="constrained")
    ranking, threshold, matrix = figure.subplots(1, 3)
    for stage, (scores, precision, recall) in trial.curves().items():
        ranking.plot(recall, precision, label=stage)
        threshold.plot(scores, 2 * precision * recall / np.maximum(precision + recall, 1e-9))
    ranking.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    ranking.legend(loc="lower left")
    threshold.set(xlabel="confidence", ylabel="F1", xlim=(0, 1), ylim=(0, 1.02))

    counts, names = trial.confusion(), [*trial.info.stages, "nothing"]
    matrix.imshow(counts, cmap="Blues", vmax=2 * max(1, counts.max()))
    for (row, column), count in np.ndenumerate(counts):
        matrix.text(column, row, str(count), ha="center", va="center")
    ticks = range(len(names))
    matrix.set(xlabel="detected", ylabel="labelled", xticks=ticks, yticks=ticks, xticklabels=names, yticklabels=names)
    figure.savefig(path)


def plot_losses(logs: Sequence[Path], path: Path) -> None:
    """Each loss, smoothed over 25 steps, for runs that followed one another."""
    figure = Figure(figsize=(14, 4), layout="constrained")
    axes, done = figure.subplots(1, 3), 0
    for log in logs:
        rows = np.genfromtxt(log, delimiter=",", names=True, ndmin=1)
        span = min(25, len(rows))
        for axis, name in zip(axes, (rows.dtype.names or ())[1:], strict=False):
            smooth = np.convolve(rows[name], np.ones(span) / span, "valid")
            axis.plot(done + rows["step"][span - 1 :], smooth, label=log.parent.name)
            axis.set(xlabel="step", title=name)
        done += len(rows)
    axes[0].legend()
    figure.savefig(path)


def plot_channels(before: Network, after: Network, path: Path) -> None:
    """Each convolution's output channels, in the order of the layers."""
    figure = Figure(figsize=(14, 4), layout="constrained")
    axis = figure.subplots()
    for network, label in ((before, "before pruning"), (after, "after")):
        widths = [each.num_features for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
        axis.bar(range(len(widths)), widths, label=f"{label}: {network.gflops():.2f} GFLOPs")
    axis.set(xlabel="convolution, from the stem to the head", ylabel="channels")
    axis.legend()
    figure.savefig(path)


@torch.no_grad()
def plot_activations(network: Network, photos: Sequence[LabelledPhoto], size: int, path: Path) -> None:
    """Heat maps of the features that reach the head: their distance from the photo's mean feature, at each level."""
    figure = Figure(figsize=(12, 2.6 * len(photos)), layout="constrained")
    fused = network.fused()
    for photo, axes in zip(photos, figure.subplots(len(photos), 1 + len(STRIDES), squeeze=False), strict=True):
        image = pad_to_stride(scale_to(photo.read(size)[0], size))
        for axis in axes:
            axis.imshow(image[..., ::-1])
            axis.set_axis_off()
        for axis, level, stride in zip(
            axes[1:], fused.features(to_input(torch.tensor(image[None]))), STRIDES, strict=True
        ):
            heat = (level - level.mean((2, 3), keepdim=True))[0].norm(dim=0)
            axis.imshow(heat, cmap="inferno", alpha=0.7, extent=(0, image.shape[1], image.shape[0], 0))
            axis.set_title(f"stride {stride}")
    figure.savefig(path)
