"""What a frame's pixels say besides their objects: how sharp they are, their QR tags, and how they looked."""

from dataclasses import dataclass

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from gfm_ros.detect.detections import Detections
from gfm_ros.detect.detector import Detector
from gfm_ros.ingest.images import Pixels, scale_to

MIN_SHARPNESS = 0.215
"""The least sharp of 400 usable photos and renders had 0.23. A smooth ramp has 1/6."""
MIN_OBJECT_PX = 6.0
THUMBNAIL, PATCH, PATCHES = 320, 64, 6
_TAG_SIDE, _STEP, _OBJECT_PX = 2048, 6, 48


@dataclass(frozen=True)
class Look:
    """Nothing is held against a frame of which these are unknown."""

    scale: float | None = None
    """Pixels that the network saw for each pixel of the frame."""
    sharpness: float | None = None
    tags: tuple[str, ...] = ()
    thumbnail: bytes = b""
    """A JPEG of the whole frame."""
    close_ups: bytes = b""
    """A JPEG of the frame's `examples`, side by side."""

    @property
    def blurred(self) -> bool:
        return self.sharpness is not None and self.sharpness < MIN_SHARPNESS

    def legible(self, found: Detections) -> NDArray[np.bool_]:
        """Mark the objects that the network saw enough pixels of."""
        return found.lengths() * self.scale >= MIN_OBJECT_PX if self.scale else np.ones(len(found), bool)


def look_at(
    image: Pixels,
    size: tuple[int, int],
    found: Detections,
    detector: Detector | None,
    *,
    tags: tuple[str, ...] = (),
    pictures: bool,
) -> Look:
    """Judge `image`, which was reduced from `size`, as the detector that found these objects in it sees it."""
    longer = max(image.shape[:2])
    side, usual = (detector.side_for(size), detector.info.object_size) if detector else (longer, None)
    shown = found[examples(found)].moved(scale=longer / max(size))
    patches = _patches(image, shown, max(1, longer / side), min(usual or _OBJECT_PX, _OBJECT_PX))
    small = scale_to(image, min(THUMBNAIL, longer)) if pictures or not patches else image
    return Look(
        round(side / max(size), 5),
        sharpness(np.stack(patches)[..., 1] if patches else small[None, ..., 1]),
        tags,
        _jpeg(small) if pictures else b"",
        _jpeg(np.hstack(patches)) if pictures and patches else b"",
    )


def examples(found: Detections) -> NDArray[np.intp]:
    """The rows of the clearest few objects, taking each stage in turn, however the stages are numbered."""
    order = np.lexsort((-found.scores, found.labels))
    rank = np.arange(len(order)) - np.searchsorted(found.labels[order], found.labels[order])
    return order[np.lexsort((order, rank))[:PATCHES]]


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
    corners = ((found.boxes[:, :2] + found.boxes[:, 2:] - side) / 2).clip(0, np.subtract(image.shape[1::-1], side))
    return [scale_to(image[top : top + side, left : left + side], PATCH) for left, top in corners.astype(int)]


def read_tags(image: Pixels) -> tuple[str, ...]:
    green = scale_to(np.asarray(cv2.extractChannel(image, 1)), min(_TAG_SIDE, max(image.shape[:2])))
    codes = zxingcpp.read_barcodes(green, formats=zxingcpp.BarcodeFormat.QRCode, try_rotate=False, try_invert=False)
    return tuple(sorted({code.text.strip()[:200] for code in codes}))


def _jpeg(image: Pixels) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
