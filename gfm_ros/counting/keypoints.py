"""Tell from two frames' thumbnails whether they show the same shoots, and how one lies on the other."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.counting.transform import Similarity2D

_MIN_INLIERS = 10
_MIN_LIKENESS = 0.3
"""A watermark or a propeller matches in every photo, so the rest of the overlap must agree too."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A thumbnail's corners. Motions between frames are in units of each frame's longer side."""

    shades: NDArray[np.int16]
    """1 where it is lighter than its surroundings, else -1."""
    points: NDArray[np.float32]
    descriptors: NDArray[np.uint8]

    def __bool__(self) -> bool:
        return len(self.points) >= 2 * _MIN_INLIERS

    def onto(self, other: "Landmarks") -> Similarity2D | None:
        """Where this frame's points lie in the other, or None if the two share nothing."""
        if not (self and other):
            return None
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(self.descriptors, other.descriptors, k=2)
        rows = np.array([(best.queryIdx, best.trainIdx) for best, rest in pairs if best.distance < 0.8 * rest.distance])
        if len(rows) < _MIN_INLIERS:
            return None
        matrix, inliers = cv2.estimateAffinePartial2D(
            self.points[rows[:, 0]], other.points[rows[:, 1]], ransacReprojThreshold=2.5, maxIters=500
        )
        if matrix is None or inliers.sum() < _MIN_INLIERS or not 0.2 < abs(turn := complex(*matrix[:, 0])) < 5:
            return None
        if not self._likeness(other, matrix) >= _MIN_LIKENESS:
            return None
        mine, theirs = max(self.shades.shape), max(other.shades.shape)
        return Similarity2D(turn * mine / theirs, complex(*matrix[:, 2]) / theirs)

    def slid_onto(self, other: "Landmarks") -> Similarity2D | None:
        """A shift alone, for a video's next frame when blur or plain foliage leaves too few corners."""
        if self.shades.shape != other.shades.shape:
            return None
        (x, y), _ = cv2.phaseCorrelate(*(cv2.blur(each.shades.astype(np.float32), (3, 3)) for each in (self, other)))
        shift = complex(x, y) / max(self.shades.shape)
        alike = abs(shift) < 0.25 and self._likeness(other, np.array([[1, 0, x], [0, 1, y]])) >= _MIN_LIKENESS
        return Similarity2D(1, shift) if alike else None

    def _likeness(self, other: "Landmarks", matrix: cv2.typing.MatLike) -> float:
        """From 0 for chance to 1: how far the two agree on where is lighter than its surroundings."""
        laid = cv2.warpAffine(self.shades, matrix, other.shades.shape[::-1], flags=cv2.INTER_NEAREST)
        return float((laid * other.shades).sum() / max(1, np.count_nonzero(laid)))


@lru_cache(maxsize=64)
def landmarks(thumbnail: bytes) -> Landmarks:
    """An empty or damaged thumbnail has none."""
    grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE) if thumbnail else None
    if grey is None or min(grey.shape) < 32:
        return Landmarks(np.empty((0, 0), np.int16), np.empty((0, 2), np.float32), np.empty((0, 32), np.uint8))
    finder = cv2.ORB.create(350, scaleFactor=1.3, nlevels=3, edgeThreshold=8, patchSize=21, fastThreshold=12)
    corners, descriptors = finder.detectAndCompute(grey, None)
    points = np.array([corner.pt for corner in corners], np.float32).reshape(-1, 2) + 0.5
    shades = 2 * np.greater(cv2.blur(grey, (5, 5)), cv2.blur(grey, (25, 25))).astype(np.int16) - 1
    return Landmarks(shades, points, np.asarray(descriptors))
