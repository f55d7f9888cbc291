"""Draw conifer shoots: flat sprays of needles, with male cones in a double row.

Lengths are in units of a closed cone's length, unless they are named as pixels, and angles are in radians. The numbers
that have no name were chosen only for the look of the picture. The order of the random draws is part of what a seed
means, so changing it changes every image.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gfm_ros.core.frame import Pixels
from gfm_ros.simulate.brush import Colour, Points, area_px, ellipse, fill, fill_mask, rgb, stroke

STAGES = ("immature", "mature", "overripe")


class _ConeStyle(NamedTuple):
    """How the cones of one stage look."""

    colours: tuple[Colour, Colour]
    """A cone's colour lies between these two."""
    length: float
    aspect: float
    """Width over length."""
    body_brightness: float
    """Of the body behind the pollen sacs, which darkens as they part."""
    whorls: int
    """Rings of pollen sacs that show. A closed cone shows none."""
    sac_scatter: float
    """The standard deviation of a sac's position, as a share of the cone's half-length."""
    bract_colour: Colour


_CONE_STYLES = (
    _ConeStyle(  # Immature
        colours=(rgb(128, 168, 72), rgb(172, 196, 104)),
        length=0.92,
        aspect=0.72,
        body_brightness=1,
        whorls=0,
        sac_scatter=0,
        bract_colour=rgb(112, 140, 62),
    ),
    _ConeStyle(  # Mature
        colours=(rgb(214, 200, 84), rgb(242, 214, 104)),
        length=1.08,
        aspect=0.64,
        body_brightness=0.85,
        whorls=6,
        sac_scatter=0.022,
        bract_colour=rgb(112, 140, 62),
    ),
    _ConeStyle(  # Overripe
        colours=(rgb(196, 156, 84), rgb(148, 102, 56)),
        length=1.25,
        aspect=0.54,
        body_brightness=0.55,
        whorls=5,
        sac_scatter=0.044,
        bract_colour=rgb(122, 112, 58),
    ),
)
_MISSING_CONE_SHARE = 0.12
"""The share of places in a row that have no cone, so that rows are not perfectly regular."""
_NEEDLE_SPACING = 0.5
"""Between needles on one side of a twig. Closer needles hide more of what is behind them, and take longer to draw."""
_NEEDLE_LENGTH = 2.7
"""At the base of a shoot. Longer needles hide more of the neighbouring shoots."""
_NEEDLE_OUTLINE = np.array([0, 0.1 + 0.8j, 0.3 + 1j, 0.7 + 0.75j, 1, 0.7 - 0.75j, 0.3 - 1j, 0.1 - 0.8j])
"""From the base at 0 to the tip at 1, with a half-width of 1."""
_MIDRIB_VERTICES = [0, 4]
"""The base and the tip of that outline."""


class Cone(NamedTuple):
    """A cone that has been drawn, and may since have been covered."""

    outline: Points
    stage: int
    area_px: int
    """Of the whole outline."""


@dataclass
class Canvas:
    """A picture that is being drawn, with what is needed to label it."""

    image: Pixels
    cones: list[Cone] = field(default_factory=list)
    instance_mask: NDArray[np.int32] = field(init=False)
    """(height, width): the cone that is visible at each pixel, counting from 1, or 0 where none is."""

    def __post_init__(self) -> None:
        self.instance_mask = np.zeros(self.image.shape[:2], np.int32)


@dataclass(frozen=True)
class Shoot:
    """A twig in the shape of a parabola, with the size and colour of what grows on it."""

    base: complex
    axis: complex
    """From the base to where the tip would be if the twig were straight, in pixels."""
    bend: float
    """How far the tip is to the side of that, as a share of the length."""
    unit_px: float
    """The length of a closed cone."""
    green: Colour

    def points(self, along: NDArray[np.float64]) -> Points:
        """Return the points at (n,) fractions of the way from the base to the tip."""
        return self.base + self.axis * (along + 1j * self.bend * along**2)

    def directions(self, along: NDArray[np.float64]) -> Points:
        """Return the unit tangents at (n,) fractions of the way from the base to the tip."""
        tangents = self.axis * (1 + 2j * self.bend * along)
        return tangents / abs(tangents)

    def double_row(self, spacing: float, start: float, end: float) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return places on alternate sides of the twig: (n,) fractions of the way along it, and (n,) sides, 1 or -1.

        Args:
            spacing: Between places on the same side, in cone lengths.
            start: The fraction of the way along at which the rows begin.
            end: The fraction at which they end.
        """
        along = np.arange(start, end, spacing * self.unit_px / abs(self.axis) / 2)
        sides = np.where(np.arange(len(along)) % 2 == 0, 1, -1)
        return along, sides


def draw_foliage(canvas: Canvas, shoot: Shoot, rng: Generator) -> None:
    """Draw a twig and its two rows of needles, which hide any cones behind them."""
    along, sides = shoot.double_row(_NEEDLE_SPACING, start=0.02, end=1)
    needles = _needle_outlines(shoot, along, sides, rng)
    brightness = rng.uniform(0.75, 1.2, len(along)) + sides * rng.uniform(-0.15, 0.15)
    shadow_offset = shoot.unit_px * (0.05 + 0.07j)
    fill(canvas.image, needles + shadow_offset, shoot.green * 0.3)
    fill(canvas.image, needles, shoot.green * brightness[:, None])
    stroke(canvas.image, needles[:, _MIDRIB_VERTICES], shoot.green * 1.25 + rng.uniform(0, 30))
    fill_mask(canvas.instance_mask, needles, 0)

    twig = shoot.points(np.linspace(0, 1, 8))
    stroke(canvas.image, twig, rgb(84, 78, 40) * rng.uniform(0.7, 1.3), 0.22 * shoot.unit_px)
    highlight = twig - 1j
    stroke(canvas.image, highlight, rgb(132, 134, 66), 0.06 * shoot.unit_px)


def draw_cones(canvas: Canvas, shoot: Shoot, thresholds: NDArray[np.float64], rng: Generator) -> None:
    """Draw a double row of cones along a shoot, and record them on the canvas.

    Each cone gets a standard normal ripeness. Its stage is the number of the (2,) rising `thresholds` that it exceeds.
    """
    along, sides = shoot.double_row(rng.uniform(1.0, 1.3), start=rng.uniform(0.15, 0.35), end=rng.uniform(0.7, 0.92))
    for root, direction, side in zip(shoot.points(along), shoot.directions(along), sides, strict=True):
        if rng.random() < _MISSING_CONE_SHARE:
            continue
        stage = int(np.searchsorted(thresholds, rng.normal()))
        style = _CONE_STYLES[stage]
        outwards = direction * np.exp(1j * side * rng.normal(1.1, 0.15))
        semi_axis = outwards * shoot.unit_px * style.length * rng.uniform(0.44, 0.56)
        centre = root + 1.12 * semi_axis
        outline = _draw_cone(canvas.image, centre, semi_axis, style, rng)
        canvas.cones.append(Cone(outline, stage, area_px(outline)))
        fill_mask(canvas.instance_mask, outline, len(canvas.cones))


def _needle_outlines(shoot: Shoot, along: NDArray[np.float64], sides: NDArray[np.int64], rng: Generator) -> Points:
    """Return (needles, vertices) outlines. Towards the tip, needles are shorter and lie closer to the twig."""
    angles = rng.uniform(0.95, 1.25) * (1 - 0.75 * along**10) + rng.normal(0, 0.06, len(along))
    lengths_px = shoot.unit_px * _NEEDLE_LENGTH * (1 - 0.45 * along**4) * rng.uniform(0.85, 1.1, len(along))
    half_width_px = 0.17 * shoot.unit_px
    shapes = lengths_px[:, None] * _NEEDLE_OUTLINE.real + 1j * half_width_px * _NEEDLE_OUTLINE.imag
    directions = shoot.directions(along) * np.exp(1j * sides * angles)
    return shoot.points(along)[:, None] + directions[:, None] * shapes


def _draw_cone(image: Pixels, centre: complex, semi_axis: complex, style: _ConeStyle, rng: Generator) -> Points:
    """Draw one cone, whose `semi_axis` points away from the twig, and return its outline."""
    first, last = style.colours
    colour = (first + (last - first) * rng.random()) * rng.uniform(0.8, 1.08)
    outline = ellipse(centre, semi_axis, style.aspect)
    half_length_px = abs(semi_axis)
    shadow = outline + half_length_px * (0.08 + 0.14j)
    fill(image, shadow, rgb(16, 28, 14))

    # Ever smaller and lighter ellipses, shifted towards the light, make the body look round.
    scales = np.array([1, 0.86, 0.66, 0.42])[:, None]
    layers = centre + (outline - centre) * scales - (1 - scales) * half_length_px * (0.15 + 0.3j)
    fill(image, layers, colour * (1.32 - 0.66 * scales) * style.body_brightness)

    if style.whorls:
        positions = _pollen_sac_positions(style, rng)
        sacs = centre + semi_axis * positions[:, None] + ellipse(0, semi_axis * 0.075, 1.2)
        fill(image, sacs, colour * rng.uniform(0.88, 1.18, (len(sacs), 1)))
    else:
        stroke(image, centre + semi_axis * _seam_lines(style), colour * 0.74)

    bracts = ellipse(centre - 0.76 * semi_axis, 0.24 * semi_axis, 2.4 * style.aspect)
    fill(image, bracts, style.bract_colour * rng.uniform(0.7, 1.1))
    return outline


def _pollen_sac_positions(style: _ConeStyle, rng: Generator) -> Points:
    """Return (sacs,) points on an open cone whose long axis runs from -1 to 1."""
    along, across = np.meshgrid(np.linspace(-0.5, 0.82, style.whorls), np.linspace(-0.8, 0.8, 4))
    positions = (along + 1j * style.aspect * across * np.sqrt(1 - along**2)).ravel()
    dx, dy = rng.normal(0, style.sac_scatter, (len(positions), 2)).T
    return positions + (dx + 1j * dy)


def _seam_lines(style: _ConeStyle) -> Points:
    """Return (3, 3) points: three chevrons between the scales of a closed cone whose long axis runs from -1 to 1."""
    along = np.array([-0.45, -0.05, 0.35])[:, None]
    half_widths = 0.8 * style.aspect * np.sqrt(1 - along**2)
    return along + np.array([0, 0.25, 0]) + half_widths * np.array([-1j, 0, 1j])
