"""Measure a frame's sharpness, and make the thumbnail and close-ups that are kept of it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.core.observation import FrameFeatures, close_up_rows
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import scale_to

THUMBNAIL_PX = 320
"""The longer side of a thumbnail. A larger one gives more keypoints for matching frames, and a larger store."""
CLOSE_UP_PX = 64
"""The side of the square close-up of one object. A larger one shows more, and makes the store and report larger."""
_MAX_OBJECT_PX = 48
"""A close-up is reduced until a typical object is no longer than this, so that the object's outline is in view."""
_JPEG_QUALITY = 70
"""On OpenCV's scale of 0 to 100. It favours a small store over fine detail."""
_WIDE_STEP_PX = 6
"""Sharpness compares differences over one pixel with differences over this many. `MIN_SHARPNESS` depends on it."""
_NOISE_FLOOR = 1
"""Grey levels added to the divisor of sharpness, so that a blank patch scores 0."""
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""The steps, as (down, right), along which sharpness is measured."""
_SCALE_DECIMALS = 5
"""The scale is rounded to keep detections files short."""
_SHARPNESS_DECIMALS = 3
"""The sharpness is rounded for the same reason."""
_GREEN = 1
"""The channel that stands in for grey."""


def extract_features(
    image: Pixels,
    size: tuple[int, int],
    found: Detections,
    detector: Detector | None,
    *,
    tags: tuple[str, ...] = (),
    pictures: bool,
) -> FrameFeatures:
    """Return a frame's features. Sharpness is measured around its objects or, if it has none, on its thumbnail.

    Args:
        image: The frame's pixels, which may have been reduced.
        size: The frame's full (width, height).
        found: Its objects, in full-size pixels.
        detector: The detector that found them, if any. Blur that is too fine for it to see is ignored.
        tags: The texts of the frame's QR codes.
        pictures: Whether to include the thumbnail and the close-ups.
    """
    image_side = max(image.shape[:2])
    network_side = image_side
    object_px: float = _MAX_OBJECT_PX
    if detector:
        network_side = detector.side_for(size)
        object_px = min(detector.info.object_size or _MAX_OBJECT_PX, _MAX_OBJECT_PX)

    objects = found[close_up_rows(found)].transformed(scale=image_side / max(size))
    close_ups = _cut_close_ups(image, objects, min_reduction=max(1, image_side / network_side), object_px=object_px)
    whole_frame = image
    if pictures or not close_ups:  # Otherwise nothing uses it, and scaling takes time.
        whole_frame = scale_to(image, min(THUMBNAIL_PX, image_side))
    patches = np.stack(close_ups) if close_ups else whole_frame[None]
    return FrameFeatures(
        scale=round(network_side / max(size), _SCALE_DECIMALS),
        sharpness=sharpness(patches[..., _GREEN]),
        tags=tags,
        thumbnail=_jpeg(whole_frame) if pictures else b"",
        close_ups=_jpeg(np.hstack(close_ups)) if pictures and close_ups else b"",
    )


def sharpness(patches: NDArray[np.uint8]) -> float | None:
    """Return the sharpness of (n, height, width) grey patches, or None if they are too small to judge.

    It is the ratio of the edge strength over one pixel to that over several. A sharp edge makes its whole change within
    one pixel, and a blurred one does not. Each patch is scored in its worst direction, since motion blurs only one. The
    best patch gives the result, since not every object need be in focus.
    """
    height = patches.shape[1] - _WIDE_STEP_PX
    width = patches.shape[2] - 2 * _WIDE_STEP_PX
    if min(height, width) < 2 * _WIDE_STEP_PX:
        return None
    grey = patches.astype(np.float32)

    def window(down: int, right: int) -> NDArray[np.float32]:
        left = _WIDE_STEP_PX + right
        return grey[:, down : down + height, left : left + width]

    unshifted = window(0, 0)
    ratios = []
    for down, right in _DIRECTIONS:
        narrow = _edge_strength(window(down, right) - unshifted)
        wide = _edge_strength(window(_WIDE_STEP_PX * down, _WIDE_STEP_PX * right) - unshifted)
        ratios.append(narrow / (wide + _NOISE_FLOOR))
    patch_scores = np.min(ratios, axis=0)
    return round(float(patch_scores.max()), _SHARPNESS_DECIMALS)


def _edge_strength(differences: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the fourth root of the mean fourth power of (n, height, width) differences, as (n,), overwriting them.

    The high power lets a few strong edges outweigh large flat areas.
    """
    squares = np.square(differences, out=differences).reshape(len(differences), -1)
    mean_fourth_power = np.einsum("ij,ij->i", squares, squares) / squares.shape[1]
    return mean_fourth_power**0.25


def _cut_close_ups(image: Pixels, objects: Detections, *, min_reduction: float, object_px: float) -> list[Pixels]:
    """Return a square of `CLOSE_UP_PX` around each object, all at one scale.

    Args:
        image: The frame's pixels.
        objects: The objects, in those pixels.
        min_reduction: The least factor by which the image is reduced, so as to show no more than the network saw.
        object_px: The image is reduced further if the median object would be longer than this.
    """
    if len(objects) == 0:
        return []
    height, width = image.shape[:2]
    median_length = float(np.median(objects.lengths()))
    reduction = max(min_reduction, median_length / object_px)
    side = min(round(CLOSE_UP_PX * reduction), height, width)
    corners = (objects.xyxy[:, :2] + objects.xyxy[:, 2:] - side) / 2
    corners = corners.clip(0, (width - side, height - side)).astype(int)
    return [scale_to(image[top : top + side, left : left + side], CLOSE_UP_PX) for left, top in corners]


def _jpeg(image: Pixels) -> bytes:
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return encoded.tobytes()
