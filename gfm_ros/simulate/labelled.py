"""Write rendered views as a labelled data set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import encode_jpeg
from gfm_ros.simulate.scene import HEIGHT, WIDTH, render
from gfm_ros.simulate.shoots import STAGES

_RANDOM_STREAM = 1
"""The first number of every seed in this module, so that no training view also appears in a simulated season."""
_SHARE_RANGE = (-0.15, 1.15)
"""Ripe shares are drawn from this range and clipped to 0 and 1, so that some views lack a stage altogether."""
_MAX_BEARING_SHOOTS = 4
"""As many as a simulated season's views have. The least is none, which gives negative examples."""
_VAL_EVERY = 5
"""One photo in this many is for validation."""


def write_dataset(folder: Path, *, photos: int, seed: int) -> Iterator[Path]:
    """Write this many views in the YOLO layout, yielding each photo's path when it is written."""
    for index in range(photos):
        image, truth = _render_random_view(np.random.default_rng([_RANDOM_STREAM, seed, index]))
        # Validation starts at the second photo, so that even a set of two has both splits.
        split = "val" if index % _VAL_EVERY == 1 else "train"
        photo_path = folder / "images" / split / f"{index:05}.jpg"
        labels_path = folder / "labels" / split / f"{index:05}.txt"
        photo_path.parent.mkdir(parents=True, exist_ok=True)
        labels_path.parent.mkdir(parents=True, exist_ok=True)
        photo_path.write_bytes(encode_jpeg(image))
        _write_labels(labels_path, truth)
        yield photo_path
    description = f"train: images/train\nval: images/val\nnames: [{', '.join(STAGES)}]\nsimulated: true\n"
    (folder / "data.yaml").write_text(description, "utf-8")


def _render_random_view(rng: np.random.Generator) -> tuple[Pixels, Detections]:
    overripe, at_least_mature = np.sort(rng.uniform(*_SHARE_RANGE, size=2).clip(0, 1))
    bearing = int(rng.integers(_MAX_BEARING_SHOOTS + 1))
    return render(rng, (at_least_mature, overripe), bearing=bearing)


def _write_labels(path: Path, truth: Detections) -> None:
    """Write a line for each cone: its stage, then its box's centre and size as shares of the image."""
    top_left = truth.xyxy[:, :2] / [WIDTH, HEIGHT]
    bottom_right = truth.xyxy[:, 2:] / [WIDTH, HEIGHT]
    rows = np.column_stack([truth.class_id, (top_left + bottom_right) / 2, bottom_right - top_left])
    np.savetxt(path, rows, fmt="%d %.5f %.5f %.5f %.5f")
