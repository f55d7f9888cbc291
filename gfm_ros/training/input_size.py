"""Choose a network's input size from the sizes of the objects that it must learn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.errors import DatasetError
from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.info import STRIDES
from gfm_ros.training.recipe import Recipe

MIN_MEDIAN_OBJECT_PX = 5
"""Training is refused if the median object is shorter than this, which is well under one cell of the finest level."""
SMALL_OBJECT_PX = 16
"""`fit_size` makes the small objects this long: two cells of the finest level."""
MAX_FITTED_SIZE_PX = 1280
"""`fit_size` goes no higher, because the time for inference grows with the square of the size."""
_SMALL_PERCENTILE = 20
"""The length that counts as small. A lower percentile would let a few specks make the whole model slow."""
_LARGE_PERCENTILE = 95
"""The length that a model records as its `object_size`. It ignores a few close-ups."""
_MIN_LENGTH_SHARE = 1e-6
"""Keeps boxes without a size from causing a division by zero."""


@dataclass(frozen=True, eq=False)
class ObjectSizes:
    """How large the training photos and their objects are."""

    photo_size: int
    """The median longer side of the photos, in pixels."""
    lengths: NDArray[np.floating]
    """(n,): each object's longer side, as a share of its photo's longer side."""

    @classmethod
    def measure(cls, photos: Sequence[LabelledPhoto]) -> "ObjectSizes":
        """Measure the photos. Each is decoded, so that a damaged one is reported now and not an hour into the run.

        Raises:
            DatasetError: A photo is damaged.
        """
        longer_sides = []
        lengths = []
        for photo in photos:
            _, size = photo.read(1)
            box_sizes = (photo.boxes[:, 2:] - photo.boxes[:, :2]) * size
            lengths.append(box_sizes.max(axis=1) / max(size))
            longer_sides.append(max(size))
        return cls(median_low(longer_sides), np.concatenate(lengths))

    def large_object_px(self, input_size: int) -> float:
        """Return the length that nearly all objects are within, once the photos are scaled to `input_size`."""
        return float(np.percentile(self.lengths, _LARGE_PERCENTILE)) * input_size


def choose_input_size(recipe: Recipe, sizes: ObjectSizes) -> int:
    """Return the recipe's `size`, raised to suit the small objects if it has `fit_size`.

    Raises:
        DatasetError: The objects would be too small to learn.
    """
    input_size = recipe.size
    if recipe.fit_size:
        small_length = max(float(np.percentile(sizes.lengths, _SMALL_PERCENTILE)), _MIN_LENGTH_SHARE)
        wanted = min(SMALL_OBJECT_PX / small_length, sizes.photo_size, MAX_FITTED_SIZE_PX)
        input_size = max(input_size, STRIDES[-1] * math.ceil(wanted / STRIDES[-1]))
    median_px = np.median(sizes.lengths) * input_size
    if median_px < MIN_MEDIAN_OBJECT_PX:
        raise DatasetError(
            f"With photos scaled to {input_size} px, a typical object is {median_px:.1f} px long, which is too small "
            "to learn. Cut large photos into tiles with 'gfm dataset', raise --size, or take the photos closer."
        )
    return input_size
