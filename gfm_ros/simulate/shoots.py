"""Draw conifer shoots: flat sprays of needles with male cones in a double row."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gfm_ros.core.frame import Pixels
from gfm_ros.simulate.brush import Colour, Points, cover, fill, oval, rgb, stroke

STAGES = ("immature", "mature", "overripe")

# Each stage's colour lies between two extremes, and its shape has a length (in closed cones) and a width over length.
_CONE_COLOURS = (
    (rgb(128, 168, 72), rgb(172, 196, 104)),
    (rgb(214, 200, 84), rgb(242, 214, 104)),
    (rgb(196, 156, 84), rgb(148, 102, 56)),
)
_CONE_SHAPES = ((0.92, 0.72), (1.08, 0.64), (1.25, 0.54))
_NEEDLE = np.array([0, 0.1 + 0.8j, 0.3 + 1j, 0.7 + 0.75j, 1, 0.7 - 0.75j, 0.3 - 1j, 0.1 - 0.8j])


@dataclass
class Canvas:
    """A picture, and which cone is on top at each pixel (0 where none is)."""

    image: Pixels
    owners: NDArray[np.int32] = field(init=False)
    cones: list[tuple[Points, int, int]] = field(default_factory=list)
    """Each cone's outline, stage and whole area; its owner number is its index plus one."""

    def __post_init__(self) -> None:
        self.owners = np.zeros(self.image.shape[:2], np.int32)


@dataclass(frozen=True)
class Shoot:
    """A twig that starts at `base` and runs along `reach`."""

    base: complex
    reach: complex
    bend: float
    unit: float
    """The length of a closed cone, in pixels; every other size follows from it."""
    green: Colour

    def at(self, along: NDArray[np.float64]) -> tuple[Points, Points]:
        """Points on the twig from 0 (base) to 1 (tip), and its unit direction there."""
        direction = self.reach * (1 + 2j * self.bend * along)
        return self.base + self.reach * (along + 1j * self.bend * along**2), direction / abs(direction)

    def ranks(self, spacing: float, start: float, end: float) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Places `spacing` units apart on alternate sides of the twig: how far along, and which side."""
        along = np.arange(start, end, spacing * self.unit / abs(self.reach) / 2)
        return along, 1 - 2 * (np.arange(len(along)) % 2)


def draw_foliage(canvas: Canvas, shoot: Shoot, rng: Generator) -> None:
    """Draw the twig and its two ranks of needles, which close in towards the tip."""
    along, side = shoot.ranks(0.5, 0.02, 1)
    roots, direction = shoot.at(along)
    splay = rng.uniform(0.95, 1.25) * (1 - 0.75 * along**10) + rng.normal(0, 0.06, len(along))
    length = shoot.unit * 2.7 * (1 - 0.45 * along**4) * rng.uniform(0.85, 1.1, len(along))
    axis = (direction * np.exp(1j * side * splay))[:, None]
    needles = roots[:, None] + axis * (length[:, None] * _NEEDLE.real + 0.17j * shoot.unit * _NEEDLE.imag)
    colours = shoot.green * (rng.uniform(0.75, 1.2, len(along)) + side * rng.uniform(-0.15, 0.15))[:, None]
    fill(canvas.image, needles + shoot.unit * (0.05 + 0.07j), shoot.green * 0.3)
    fill(canvas.image, needles, colours)
    stroke(canvas.image, needles[:, [0, 4]], shoot.green * 1.25 + rng.uniform(0, 30))
    twig = shoot.at(np.linspace(0, 1, 8))[0]
    stroke(canvas.image, twig, rgb(84, 78, 40) * rng.uniform(0.7, 1.3), 0.22 * shoot.unit)
    stroke(canvas.image, twig - 1j, rgb(132, 134, 66), 0.06 * shoot.unit)
    cover(canvas.owners, needles, 0)


def draw_cones(canvas: Canvas, shoot: Shoot, thresholds: tuple[float, float], rng: Generator) -> None:
    """Draw a double row of cones. Each draws a standard normal precocity, and has passed the `thresholds` below it."""
    along, side = shoot.ranks(rng.uniform(1.0, 1.3), rng.uniform(0.15, 0.35), rng.uniform(0.7, 0.92))
    for root, direction, sign in zip(*shoot.at(along), side, strict=True):
        if rng.random() < 0.12:
            continue
        stage = int(np.searchsorted(thresholds, rng.normal()))
        length, aspect = _CONE_SHAPES[stage]
        axis = direction * np.exp(1j * sign * rng.normal(1.1, 0.15)) * shoot.unit * length * rng.uniform(0.44, 0.56)
        outline = _draw_cone(canvas.image, root + 1.12 * axis, axis, aspect, stage, rng)
        canvas.cones.append((outline, stage, cover(canvas.owners, outline, len(canvas.cones) + 1)))


def _draw_cone(image: Pixels, centre: complex, axis: complex, aspect: float, stage: int, rng: Generator) -> Points:
    first, last = _CONE_COLOURS[stage]
    colour = (first + (last - first) * rng.random()) * rng.uniform(0.8, 1.08)
    outline, radius = oval(centre, axis, aspect), abs(axis)
    fill(image, outline + radius * (0.08 + 0.14j), rgb(16, 28, 14))
    # Ever smaller and lighter ovals, drawn towards the light, make it round.
    shrink = np.array([1, 0.86, 0.66, 0.42])[:, None]
    body = centre + (outline - centre) * shrink - (1 - shrink) * radius * (0.15 + 0.3j)
    fill(image, body, colour * (1.32 - 0.66 * shrink) * (1, 0.85, 0.55)[stage])

    if stage == 0:
        rows = np.array([-0.45, -0.05, 0.35])[:, None]
        seams = rows + 0.25 * np.array([0, 1, 0]) + 0.8j * aspect * np.sqrt(1 - rows**2) * np.array([-1, 0, 1])
        stroke(image, centre + axis * seams, colour * 0.74)
    else:
        # Pollen sacs stand in whorls, which draw apart as the cone sheds.
        rows, across = np.meshgrid(np.linspace(-0.5, 0.82, 6 if stage == 1 else 5), np.linspace(-0.8, 0.8, 4))
        places = (rows + 1j * aspect * across * np.sqrt(1 - rows**2)).ravel()
        places += rng.normal(0, 0.022 * stage, (len(places), 2)) @ np.array([1, 1j])
        sacs = centre + axis * places[:, None] + oval(0, axis * 0.075, 1.2)
        fill(image, sacs, colour * rng.uniform(0.88, 1.18, (len(places), 1)))
    bracts = rgb(112, 140, 62) if stage < 2 else rgb(122, 112, 58)
    fill(image, oval(centre - 0.76 * axis, 0.24 * axis, 2.4 * aspect), bracts * rng.uniform(0.7, 1.1))
    return outline
