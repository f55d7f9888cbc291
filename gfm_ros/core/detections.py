"""The objects found in one image, and the geometry of their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MIN_UNION_PX2 = np.float32(1e-9)
"""Keeps the IoU of two empty boxes at zero."""


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, as parallel arrays with one row for each.

    Index it with a mask or with row numbers to select some of them.

    Attributes:
        stages: The names that `class_id` indexes.
        xyxy: (n, 4): left, top, right and bottom, in pixels of the upright image.
        class_id: (n,): each object's stage, as an index into `stages`.
        confidence: (n,): each object's score, from 0 to 1.

    Example:
        >>> found = Detections.of(["unripe", "ripe"], [[0, 0, 10, 20], [5, 5, 30, 30]], [0, 1], [0.4, 0.9])
        >>> found[found.confidence > 0.5].counts()
        {'unripe': 0, 'ripe': 1}
    """

    stages: tuple[str, ...]
    xyxy: NDArray[np.float32]
    class_id: NDArray[np.intp]
    confidence: NDArray[np.float32]

    @classmethod
    def of(cls, stages: Sequence[str], xyxy: ArrayLike, class_id: ArrayLike, confidence: ArrayLike) -> "Detections":
        """Build from lists, or from arrays of any numeric type."""
        return cls(
            tuple(stages),
            np.asarray(xyxy, np.float32).reshape(-1, 4),
            np.asarray(class_id, np.intp),
            np.asarray(confidence, np.float32),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Detections"]) -> "Detections":
        """Join one or more parts that have the same stages."""
        return cls(
            parts[0].stages,
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.class_id for part in parts]),
            np.concatenate([part.confidence for part in parts]),
        )

    def transformed(
        self, *, scale: ArrayLike = 1, shift: ArrayLike = 0, within: ArrayLike | None = None
    ) -> "Detections":
        """Return the same objects with their boxes scaled, then shifted, then clipped.

        Args:
            scale: One factor, or an (x, y) pair.
            shift: Pixels, as one number or an (x, y) pair.
            within: The (width, height) to clip to, if any.
        """
        corners = self.xyxy.reshape(-1, 2, 2) * np.asarray(scale, np.float32) + np.asarray(shift, np.float32)
        if within is not None:
            corners = np.minimum(np.maximum(corners, 0), np.asarray(within, np.float32))
        return Detections(self.stages, corners.reshape(-1, 4), self.class_id, self.confidence)

    def centres(self) -> NDArray[np.float32]:
        """Return the x and y of each box's centre in pixels, as (n, 2)."""
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    def lengths(self) -> NDArray[np.float32]:
        """Return the longer side of each box in pixels, as (n,)."""
        return (self.xyxy[:, 2:] - self.xyxy[:, :2]).max(axis=1)

    def counts(self) -> dict[str, int]:
        """Return the number of objects in each stage."""
        counts = np.bincount(self.class_id, minlength=len(self.stages))
        return dict(zip(self.stages, counts.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.class_id)

    def __getitem__(self, rows: int | slice | list[int] | NDArray[Any] | np.bool_) -> "Detections":
        selection = [rows] if isinstance(rows, int | np.integer) else rows
        return Detections(self.stages, self.xyxy[selection], self.class_id[selection], self.confidence[selection])


def areas_xyxy(boxes: NDArray[Any]) -> NDArray[Any]:
    """Return the areas of (n, 4) boxes, as (n,)."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlap_xyxy(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the area that each of (n, 4) boxes shares with each of (m, 4), as (n, m)."""
    width = np.minimum(first[:, 2, None], second[:, 2]) - np.maximum(first[:, 0, None], second[:, 0])
    height = np.minimum(first[:, 3, None], second[:, 3]) - np.maximum(first[:, 1, None], second[:, 1])
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def iou_xyxy(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the intersection over union of each of (n, 4) boxes with each of (m, 4), as (n, m)."""
    intersection = overlap_xyxy(first, second)
    union = areas_xyxy(first)[:, None] + areas_xyxy(second) - intersection
    return intersection / np.maximum(union, _MIN_UNION_PX2)
