"""The objects found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Detections":
        return Detections(self.stages, self.boxes[rows], self.labels[rows], self.scores[rows])

    def counts(self) -> dict[str, int]:
        """Count the objects in each stage."""
        return dict(zip(self.stages, np.bincount(self.labels, minlength=len(self.stages)).tolist(), strict=True))


def iou_xyxy(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Intersection over union of (n, 4) and (m, 4) boxes, as (n, m)."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    overlap = sides.clip(min=0).prod(axis=2)
    areas = (first[:, 2:] - first[:, :2]).prod(axis=1)[:, None] + (second[:, 2:] - second[:, :2]).prod(axis=1)
    return overlap / np.maximum(areas - overlap, np.float32(1e-9))
