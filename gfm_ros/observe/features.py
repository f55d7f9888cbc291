"""What a frame's pixels say besides their objects: how sharp they are, their QR tags, and how they looked."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.core.observation import FrameFeatures, close_up_rows
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import scale_to

THUMBNAIL_PX, PATCH = 320, 64
_STEP, _OBJECT_PX = 6, 48


def extract_features(
    image: Pixels,
    size: tuple[int, int],
    found: Detections,
    detector: Detector | None,
    *,
    tags: tuple[str, ...] = (),
    pictures: bool,
) -> FrameFeatures:
    """Judge `image`, which was reduced from `size`, as the detector that found these objects in it sees it."""
    longer = max(image.shape[:2])
    side, usual = (detector.side_for(size), detector.info.object_size) if detector else (longer, None)
    shown = found[close_up_rows(found)].transformed(scale=longer / max(size))
    patches = _patches(image, shown, max(1, longer / side), min(usual or _OBJECT_PX, _OBJECT_PX))
    small = scale_to(image, min(THUMBNAIL_PX, longer)) if pictures or not patches else image
    return FrameFeatures(
        round(side / max(size), 5),
        sharpness(np.stack(patches)[..., 1] if patches else small[None, ..., 1]),
        tags,
        _jpeg(small) if pictures else b"",
        _jpeg(np.hstack(patches)) if pictures and patches else b"",
    )


def sharpness(patches: Pixels) -> float | None:
    """Compare the strong edges of (n, height, width) grey patches over one pixel and over six.

    The worst direction counts, since motion blurs only one, and the best patch, since not all need be in focus.
    """
    height, width = patches.shape[1] - _STEP, patches.shape[2] - 2 * _STEP
    if min(height, width) < 2 * _STEP:
        return None
    levels = patches.astype(np.float32)

    def strength(down: int, right: int) -> NDArray[np.float32]:
        change = (
            levels[:, down : down + height, _STEP + right : _STEP + right + width] - levels[:, :height, _STEP:-_STEP]
        )
        change = np.square(change, out=change).reshape(len(levels), -1)
        return (np.einsum("ij,ij->i", change, change) / change.shape[1]) ** 0.25

    ways = ((0, 1), (1, 0), (1, 1), (1, -1))
    ratios = [strength(down, right) / (strength(_STEP * down, _STEP * right) + 1) for down, right in ways]
    return round(float(np.min(ratios, axis=0).max()), 3)


def _patches(image: Pixels, found: Detections, least_step: float, length: float) -> list[Pixels]:
    """Squares about the objects, which show them no larger than the network did, nor than `length`."""
    if not len(found):
        return []
    side = min(round(PATCH * max(least_step, float(np.median(found.lengths())) / length)), *image.shape[:2])
    corners = ((found.xyxy[:, :2] + found.xyxy[:, 2:] - side) / 2).clip(0, np.subtract(image.shape[1::-1], side))
    return [scale_to(image[top : top + side, left : left + side], PATCH) for left, top in corners.astype(int)]


def _jpeg(image: Pixels) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
