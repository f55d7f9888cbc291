"""Anti-aliased drawing. Points are complex numbers, x + iy in pixels, so that turning is multiplying."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gfm_ros.core.frame import Pixels

Points = NDArray[np.complex128]
Colour = NDArray[np.float64]
"""Blue, green and red, from 0 to 255."""

CIRCLE: Points = np.exp(2j * np.pi * np.arange(16) / 16)
_FRACTION_BITS = 3


def rgb(red: float, green: float, blue: float) -> Colour:
    return np.array([blue, green, red], np.float64)


def oval(centre: complex, axis: complex, aspect: float) -> Points:
    """An ellipse with half-axis `axis`, and `aspect` times that across it."""
    return centre + axis * (CIRCLE.real + 1j * aspect * CIRCLE.imag)


def fixed_point(points: ArrayLike) -> NDArray[np.int32]:
    """Convert (..., n) points to OpenCV's (..., n, 2) sub-pixel coordinates."""
    pairs = np.ascontiguousarray(points, np.complex128)[..., None].view(np.float64)
    return np.round((pairs - 0.5) * 2**_FRACTION_BITS).astype(np.int32)


def fill(image: Pixels, outlines: ArrayLike, colours: ArrayLike) -> None:
    """Paint convex shapes, (n,) or (shapes, n), in one colour or one each."""
    shapes = fixed_point(np.atleast_2d(outlines))
    for shape, colour in zip(shapes, np.broadcast_to(colours, (len(shapes), 3)).tolist(), strict=True):
        cv2.fillConvexPoly(image, shape, colour, cv2.LINE_AA, _FRACTION_BITS)


def stroke(image: Pixels, lines: ArrayLike, colour: Colour, width: float = 1) -> None:
    """Draw open lines, (n,) or (lines, n)."""
    paths = list(fixed_point(np.atleast_2d(lines)))
    cv2.polylines(image, paths, False, colour.tolist(), max(1, round(width)), cv2.LINE_AA, _FRACTION_BITS)


def cover(owners: NDArray[np.int32], outlines: ArrayLike, owner: int) -> int:
    """Mark convex shapes as belonging to `owner` in a map of who is on top; return how many pixels it then has."""
    shapes = fixed_point(np.atleast_2d(outlines))
    for shape in shapes:
        cv2.fillConvexPoly(owners, shape, (owner,), cv2.LINE_8, _FRACTION_BITS)
    return int(cv2.contourArea(shapes[0]) / 4**_FRACTION_BITS)
