"""Simulate hard conditions on labelled photos. Their strengths were chosen, not measured from real photos."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gfm_ros.core.frame import Pixels

Boxes = NDArray[np.floating]
"""(n, 4): left, top, right and bottom, in pixels."""
Condition = Callable[[Pixels, Boxes, Generator], Pixels]
"""Takes an image and its objects' boxes, and returns the degraded image. It may change the one that it is given."""

_LOW_LIGHT_GAIN = 0.3
"""The share of the brightness that is left: dim, with colours still visible."""
_SENSOR_NOISE_LEVELS = 4
"""The standard deviation of the noise in low light, in grey levels of 255."""
_SHADE_GAIN = 0.55
"""The share of the brightness that is left on the side away from the sun."""
_PEAK_GLARE_SHARE = 0.85
"""How much of the image is replaced by white at the sun itself. Below 1, so that no object vanishes entirely."""
_GLARE_SPREAD = 0.3
"""The squared distance at which glare falls to 1/e, as a share of the longer side squared: about half a side away."""
_PX_PER_BLUR_RADIUS = 100
"""The blur reaches one pixel each way for this many pixels of the longer side, so it is alike at any resolution."""
_PATCH_SIDE_SHARES = (0.4, 0.58)
"""The range of a patch's sides, as shares of its box's. It hides from a sixth to a third of the area."""


def low_light(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Darken the image and add sensor noise."""
    noise = rng.normal(0, _SENSOR_NOISE_LEVELS, image.shape)
    return (image * _LOW_LIGHT_GAIN + noise).clip(0, 255).astype(np.uint8)


def backlight(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Shade the image, and add glare from a sun somewhere along its top edge."""
    height, width = image.shape[:2]
    y, x = np.ogrid[:height, :width]
    sun_x = rng.uniform(0, width)
    squared_distance = (x - sun_x) ** 2 + y**2
    falloff = np.exp(-squared_distance / (_GLARE_SPREAD * max(height, width) ** 2))
    glare = _PEAK_GLARE_SHARE * falloff[..., None]
    return (_SHADE_GAIN * image * (1 - glare) + 255 * glare).astype(np.uint8)


def blur(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Add horizontal motion blur over 2% of the longer side."""
    radius = max(image.shape[:2]) // _PX_PER_BLUR_RADIUS
    return np.asarray(cv2.blur(image, (2 * radius + 1, 1)))


def occlude(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Cover up to a third of each box with a patch from elsewhere in the image, in place."""
    image_size = np.array([image.shape[1], image.shape[0]])
    for top_left, bottom_right in boxes.reshape(-1, 2, 2):
        box_size = bottom_right - top_left
        patch_size = (box_size * rng.uniform(*_PATCH_SIDE_SHARES, size=2)).astype(int)
        last_start = image_size - patch_size
        start = top_left + rng.random(2) * (box_size - patch_size)
        x, y = np.minimum(start, last_start).astype(int)
        source_x, source_y = rng.integers(last_start + 1)
        width, height = patch_size
        patch = image[source_y : source_y + height, source_x : source_x + width].copy()
        image[y : y + height, x : x + width] = patch
    return image


CONDITIONS: dict[str, Condition] = {"low light": low_light, "backlight": backlight, "blur": blur, "occlusion": occlude}
"""By the names that `gfm evaluate --conditions` prints."""
