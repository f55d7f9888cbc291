"""The objects found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, one row an object."""

    stages: tuple[str, ...]
    """The names that `labels` index."""
    boxes: NDArray[np.float32]
    """(n, 4): left, top, right, bottom, in pixels of the upright image."""
    labels: NDArray[np.intp]
    scores: NDArray[np.float32]

    @classmethod
    def of(cls, stages: Sequence[str], boxes: ArrayLike, labels: ArrayLike, scores: ArrayLike) -> "Detections":
        """Build from lists or arrays of any numeric type."""
        return cls(
            tuple(stages),
            np.asarray(boxes, np.float32).reshape(-1, 4),
            np.asarray(labels, np.intp),
            np.asarray(scores, np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        """Put together one or more parts that have the same stages."""
        columns = zip(*((each.boxes, each.labels, each.scores) for each in parts), strict=True)
        return cls(parts[0].stages, *map(np.concatenate, columns))

    def moved(self, *, scale: ArrayLike = 1, shift: ArrayLike = 0, within: ArrayLike | None = None) -> "Detections":
        """Scale the boxes, shift them, then clip them to a (width, height). The first two may be (x, y) pairs."""
        corners = self.boxes.reshape(-1, 2, 2) * np.asarray(scale, np.float32) + np.asarray(shift, np.float32)
        if within is not None:
            corners = np.minimum(np.maximum(corners, 0), np.asarray(within, np.float32))
        return Detections(self.stages, corners.reshape(-1, 4), self.labels, self.scores)

    def lengths(self) -> NDArray[np.float32]:
        """Each box's longer side."""
        return (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_] | np.bool_) -> "Detections":
        return Detections(self.stages, self.boxes[rows], self.labels[rows], self.scores[rows])

    def counts(self) -> dict[str, int]:
        """Count the objects in each stage."""
        return dict(zip(self.stages, np.bincount(self.labels, minlength=len(self.stages)).tolist(), strict=True))


def areas_xyxy(boxes: NDArray[Any]) -> NDArray[Any]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlap_xyxy(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """The area that (n, 4) and (m, 4) boxes share, as (n, m)."""
    width, height = (
        np.minimum(first[:, axis + 2, None], second[:, axis + 2]) - np.maximum(first[:, axis, None], second[:, axis])
        for axis in (0, 1)
    )
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def iou_xyxy(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Intersection over union of (n, 4) and (m, 4) boxes, as (n, m)."""
    overlap = overlap_xyxy(first, second)
    return overlap / np.maximum(areas_xyxy(first)[:, None] + areas_xyxy(second) - overlap, np.float32(1e-9))
