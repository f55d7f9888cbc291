"""Anti-aliased drawing. Points are complex numbers, x + iy in pixels, so that a rotation is a multiplication."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gfm_ros.core.frame import Pixels

Points = NDArray[np.complex128]
Colour = NDArray[np.float64]
"""Blue, green and red, from 0 to 255."""

_CIRCLE_VERTICES = 16
"""Enough for a shape the size of a cone to look round."""
UNIT_CIRCLE: Points = np.exp(2j * np.pi * np.arange(_CIRCLE_VERTICES) / _CIRCLE_VERTICES)
_FRACTION_BITS = 3
"""OpenCV draws in fixed point. Three bits place a vertex to an eighth of a pixel."""


def rgb(red: float, green: float, blue: float) -> Colour:
    """Return a colour in OpenCV's channel order."""
    return np.array([blue, green, red], np.float64)


def ellipse(centre: complex, semi_axis: complex, aspect: float) -> Points:
    """Return an ellipse's outline. One semi-axis is given as a vector, and the other is `aspect` times as long."""
    return centre + semi_axis * (UNIT_CIRCLE.real + 1j * aspect * UNIT_CIRCLE.imag)


def fill(image: Pixels, outlines: ArrayLike, colours: ArrayLike) -> None:
    """Paint convex outlines, (vertices,) or (shapes, vertices), in one colour or in (shapes, 3) colours."""
    shapes = _to_fixed_point(outlines)
    colour_of_shape = np.broadcast_to(colours, (len(shapes), 3)).tolist()
    for shape, colour in zip(shapes, colour_of_shape, strict=True):
        cv2.fillConvexPoly(image, shape, colour, cv2.LINE_AA, _FRACTION_BITS)


def stroke(image: Pixels, lines: ArrayLike, colour: Colour, width_px: float = 1) -> None:
    """Draw open polylines, (vertices,) or (lines, vertices)."""
    thickness = max(1, round(width_px))
    cv2.polylines(image, list(_to_fixed_point(lines)), False, colour.tolist(), thickness, cv2.LINE_AA, _FRACTION_BITS)


def fill_mask(mask: NDArray[np.int32], outlines: ArrayLike, value: int) -> None:
    """Set a (height, width) mask to a value inside convex outlines, (vertices,) or (shapes, vertices)."""
    for shape in _to_fixed_point(outlines):
        cv2.fillConvexPoly(mask, shape, (value,), cv2.LINE_8, _FRACTION_BITS)


def area_px(outline: Points) -> int:
    """Return the area inside a (vertices,) outline, as it would be drawn."""
    (shape,) = _to_fixed_point(outline)
    return int(cv2.contourArea(shape) / 4**_FRACTION_BITS)


def _to_fixed_point(points: ArrayLike) -> NDArray[np.int32]:
    """Convert points to OpenCV's (shapes, vertices, 2) coordinates, which count from the first pixel's centre."""
    shapes = np.ascontiguousarray(np.atleast_2d(points), np.complex128)
    xy = shapes[..., None].view(np.float64)
    return np.round((xy - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
