"""A camera that pans across a large picture, and may hover on the way."""

from collections.abc import Iterator
from datetime import timedelta

import cv2
import numpy as np
from numpy.random import Generator

from gfm_ros.core.capture import Capture, content_id
from gfm_ros.core.frame import Frame, Pixels
from gfm_ros.ingest.pictures import DecodedPicture
from gfm_ros.simulate.season import START

_FRAME_RATE_HZ = 15
"""It sets the frames' capture times, which must be close enough for them to be tracked as one video."""
_SHAKE_DEG = 0.2
"""The standard deviation of a frame's rotation. With `_SHAKE_PX`, it keeps a hovering camera from being quite still."""
_SHAKE_PX = 1.5
"""The standard deviation of a frame's position."""
_NOISE_LEVELS = 3
"""The most grey levels by which sensor noise changes a pixel."""


def pan(picture: Pixels, width: int, *, tree: str, step: float = 12, hover: int = 0, seed: int = 0) -> Iterator[Frame]:
    """Film a wide picture from left to right, with camera shake and sensor noise.

    Args:
        picture: The scene. Frames have its full height.
        width: Of a frame, in pixels.
        tree: The name of the frames' tree, and of their camera.
        step: The pixels that the camera moves between frames.
        hover: The number of extra frames for which it stays still, halfway along.
        seed: Decides the shake and the noise.
    """
    rng = np.random.default_rng(seed)
    last_left = picture.shape[1] - width
    lefts = np.append(np.arange(0, last_left, step), last_left)
    middle = len(lefts) // 2
    lefts = np.insert(lefts, middle, np.full(hover, lefts[middle]))
    for index, left in enumerate(lefts):
        capture = Capture(
            id=content_id(tree, str(index)),
            source=f"{tree}#{index}",
            camera=tree,
            time=START + timedelta(seconds=index / _FRAME_RATE_HZ),
            tree=tree,
            simulated=True,
        )
        yield Frame(capture, DecodedPicture(_film_frame(rng, picture, left, width)))


def _film_frame(rng: Generator, picture: Pixels, left: float, width: int) -> Pixels:
    height = picture.shape[0]
    centre = (left + width / 2, height / 2)
    matrix = cv2.getRotationMatrix2D(centre, rng.normal(0, _SHAKE_DEG), scale=1)
    matrix[:, 2] += rng.normal([-left, 0], _SHAKE_PX)
    image = cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    noise = rng.integers(0, 2 * _NOISE_LEVELS + 1, image.shape, np.uint8)
    return np.asarray(cv2.addWeighted(image, 1, noise, 1, -_NOISE_LEVELS))
