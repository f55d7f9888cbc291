"""Register two frames by their thumbnails: find whether they overlap, and the transform from one to the other.

Transforms are between coordinates in which each frame's longer side is 1.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.counting.transform import Similarity2D

_MIN_SIDE_PX = 32
"""A thumbnail that is narrower than this has hardly room for one descriptor's patch."""
_MAX_KEYPOINTS = 350
"""More find smaller overlaps, but the time to match them grows with the square of their number."""
_PYRAMID_LEVELS = 3
"""Few, because a thumbnail is small already. More would match frames that differ more in scale, and take longer."""
_PYRAMID_SCALE = 1.3
"""The ratio between levels. It is above OpenCV's 1.2, so that the few levels span more."""
_PATCH_PX = 21
"""The side of the patch that a descriptor covers. It is below OpenCV's 31, to suit a thumbnail."""
_BORDER_PX = 8
"""No keypoint lies closer to the edge. It is narrow, because the edges are where frames overlap."""
_FAST_THRESHOLD = 12
"""The contrast in grey levels that makes a corner. It is below OpenCV's 20, to find corners in shaded foliage."""
_DESCRIPTOR_BYTES = 32
"""Fixed by ORB."""

_MAX_DISTANCE_RATIO = 0.8
"""Lowe's ratio test: a match is kept if its descriptor distance is under this share of the next best one's."""
_RANSAC_THRESHOLD_PX = 2.5
"""The largest error of an inlier. More tolerates parallax, and also more false matches."""
_RANSAC_ITERATIONS = 500
"""Bounds the time spent on frames that do not overlap. Two matches fix a transform, so few trials are needed."""
_MIN_INLIERS = 10
"""Fewer would join frames by chance matches in repetitive foliage; more would miss small overlaps."""
_MIN_KEYPOINTS = 2 * _MIN_INLIERS
"""A thumbnail with fewer has too little texture to be matched."""
_MAX_SCALE_CHANGE = 5
"""A fit that enlarges or shrinks a frame by this factor is degenerate."""
_MAX_SHIFT = 0.25
"""The most that a video may move between frames, as a share of the longer side, for phase correlation to be trusted."""
_SHIFT_BLUR_PX = 3
"""Smoothing before phase correlation, to weaken the pixel noise that two frames do not share."""

_DETAIL_BLUR_PX = 5
"""The contrast map compares the mean of a square this wide, which removes noise, with the background."""
_BACKGROUND_BLUR_PX = 25
"""The background is the mean of a square this wide, so that exposure and broad shadows cancel out."""
_MIN_CORRELATION = 0.3
"""Of the contrast maps where they overlap. A watermark or a propeller matches in every photo, so matching keypoints
are not enough."""
_CACHED_THUMBNAILS = 64
"""Each new frame is compared with the same recent keyframes, so their keypoints are kept."""


@dataclass(frozen=True, eq=False)
class Keypoints:
    """A thumbnail's ORB keypoints and contrast map. It is false if there are too few keypoints to match."""

    contrast: NDArray[np.int16]
    """(height, width): 1 where the thumbnail is lighter than its surroundings, and -1 elsewhere."""
    points: NDArray[np.float32]
    """(n, 2): x and y in the thumbnail's pixels."""
    descriptors: NDArray[np.uint8]
    """(n, 32)."""

    def __bool__(self) -> bool:
        return len(self.points) >= _MIN_KEYPOINTS

    def register_to(self, other: "Keypoints") -> Similarity2D | None:
        """Return the transform from this frame to the other, by keypoints and RANSAC, or None without overlap."""
        if not self or not other:
            return None
        matches = self._match(other)
        if len(matches) < _MIN_INLIERS:
            return None
        matrix, inliers = cv2.estimateAffinePartial2D(
            self.points[matches[:, 0]],
            other.points[matches[:, 1]],
            ransacReprojThreshold=_RANSAC_THRESHOLD_PX,
            maxIters=_RANSAC_ITERATIONS,
        )
        if matrix is None or inliers.sum() < _MIN_INLIERS:
            return None
        rotation_scale = complex(*matrix[:, 0])
        translation_px = complex(*matrix[:, 2])
        if not 1 / _MAX_SCALE_CHANGE < abs(rotation_scale) < _MAX_SCALE_CHANGE:
            return None
        if self._correlation(other, matrix) < _MIN_CORRELATION:
            return None
        return Similarity2D(rotation_scale * self._side_px / other._side_px, translation_px / other._side_px)

    def register_by_shift(self, other: "Keypoints") -> Similarity2D | None:
        """Return the translation from this frame to the other, by phase correlation, or None if none fits.

        This is for consecutive frames of a video, when blur or plain foliage leaves too few keypoints that match.
        """
        if self.contrast.shape != other.contrast.shape:
            return None
        (x, y), _ = cv2.phaseCorrelate(self._smoothed_contrast(), other._smoothed_contrast())
        translation = complex(x, y) / self._side_px
        matrix = np.array([[1, 0, x], [0, 1, y]])
        if abs(translation) < _MAX_SHIFT and self._correlation(other, matrix) >= _MIN_CORRELATION:
            return Similarity2D(1, translation)
        return None

    @property
    def _side_px(self) -> int:
        """The thumbnail's longer side."""
        return max(self.contrast.shape)

    def _match(self, other: "Keypoints") -> NDArray[np.intp]:
        """Return (matches, 2) rows of keypoints: this frame's, and the other's."""
        two_nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(self.descriptors, other.descriptors, k=2)
        distinct = [best for best, second in two_nearest if best.distance < _MAX_DISTANCE_RATIO * second.distance]
        return np.array([(match.queryIdx, match.trainIdx) for match in distinct])

    def _smoothed_contrast(self) -> cv2.typing.MatLike:
        return cv2.blur(self.contrast.astype(np.float32), (_SHIFT_BLUR_PX, _SHIFT_BLUR_PX))

    def _correlation(self, other: "Keypoints", matrix: cv2.typing.MatLike) -> float:
        """Return how well the contrast maps agree under a (2, 3) transform in pixels: 0 by chance, and 1 at best."""
        height, width = other.contrast.shape
        warped = cv2.warpAffine(self.contrast, matrix, (width, height), flags=cv2.INTER_NEAREST)
        overlap_px = np.count_nonzero(warped)
        return float((warped * other.contrast).sum() / max(1, overlap_px))


@lru_cache(maxsize=_CACHED_THUMBNAILS)
def find_keypoints(thumbnail: bytes) -> Keypoints:
    """Find the keypoints of a JPEG thumbnail. One that is empty, damaged or tiny has none."""
    grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE) if thumbnail else None
    if grey is None or min(grey.shape) < _MIN_SIDE_PX:
        return Keypoints(
            contrast=np.empty((0, 0), np.int16),
            points=np.empty((0, 2), np.float32),
            descriptors=np.empty((0, _DESCRIPTOR_BYTES), np.uint8),
        )
    orb = cv2.ORB.create(
        _MAX_KEYPOINTS,
        scaleFactor=_PYRAMID_SCALE,
        nlevels=_PYRAMID_LEVELS,
        edgeThreshold=_BORDER_PX,
        patchSize=_PATCH_PX,
        fastThreshold=_FAST_THRESHOLD,
    )
    keypoints, descriptors = orb.detectAndCompute(grey, None)
    # OpenCV counts from the centre of the first pixel, and boxes count from its corner.
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2) + 0.5
    return Keypoints(_contrast_map(grey), points, np.asarray(descriptors))


def _contrast_map(grey: cv2.typing.MatLike) -> NDArray[np.int16]:
    detail = cv2.blur(grey, (_DETAIL_BLUR_PX, _DETAIL_BLUR_PX))
    background = cv2.blur(grey, (_BACKGROUND_BLUR_PX, _BACKGROUND_BLUR_PX))
    is_lighter = np.greater(detail, background)
    return 2 * is_lighter.astype(np.int16) - 1
