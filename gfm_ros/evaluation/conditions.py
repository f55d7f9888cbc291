"""Hard conditions, simulated on labelled photos."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gfm_ros.core.frame import Pixels

Boxes = NDArray[np.floating]
Condition = Callable[[Pixels, Boxes, Generator], Pixels]


def low_light(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Three tenths of the brightness, with sensor noise."""
    return (image * 0.3 + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)


def backlight(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Shade, under a veil of glare from a sun somewhere along the top edge."""
    height, width = image.shape[:2]
    y, x = np.ogrid[:height, :width]
    glare = 0.85 * np.exp(-((x - rng.uniform(0, width)) ** 2 + y**2) / (0.3 * max(height, width) ** 2))[..., None]
    return (0.55 * image * (1 - glare) + 255 * glare).astype(np.uint8)


def blur(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Sideways motion over 2% of the longer side."""
    return np.asarray(cv2.blur(image, (max(image.shape[:2]) // 100 * 2 + 1, 1)))


def occlude(image: Pixels, boxes: Boxes, rng: Generator) -> Pixels:
    """Cover up to a third of each (n, 4) box with a patch from elsewhere in the image, in place."""
    extent = np.array(image.shape[1::-1])
    for low, high in boxes.reshape(-1, 2, 2):
        size = ((high - low) * rng.uniform(0.4, 0.58, 2)).astype(int)
        x, y = np.minimum(low + rng.random(2) * (high - low - size), extent - size).astype(int)
        from_x, from_y = rng.integers(extent - size + 1)
        image[y : y + size[1], x : x + size[0]] = image[from_y : from_y + size[1], from_x : from_x + size[0]].copy()
    return image


CONDITIONS: dict[str, Condition] = {"low light": low_light, "backlight": backlight, "blur": blur, "occlusion": occlude}
