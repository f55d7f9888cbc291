"""Render one close view of a tree, with the true box and stage of every cone in it.

As in `shoots`, the numbers that have no name were chosen only for the look of the picture, and the order of the random
draws is part of what a seed means.
"""

from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.simulate.brush import UNIT_CIRCLE, Colour, ellipse, fill, rgb, stroke
from gfm_ros.simulate.shoots import STAGES, Canvas, Shoot, draw_cones, draw_foliage

WIDTH = 640
"""A view is `WIDTH` by `HEIGHT` pixels."""
HEIGHT = 480
_CONE_LENGTH_RANGE_PX = (19, 30)
"""The length of a closed cone. It stands for the camera's distance, since every other size follows from it."""
_SIDE_SHOOTS = 6
"""The shoots on the bough that crosses a view. Only these can bear cones."""
_FOREGROUND_SHOOT_PROBABILITY = 0.4
"""How often a bare shoot hangs in front of the cones. More makes detection harder."""
_MIN_VISIBLE_SHARE = 0.4
"""A cone with less of its area in view is left out of the truth, as a person who labels photos might leave it out."""
_SHOOT_CORRELATION = 0.2
"""The correlation in ripeness between two cones on one shoot. With more, one view says less about the whole tree."""
_MIN_SHARE = 1e-9
"""Keeps a share away from 0 and 1, whose normal quantiles are infinite."""
_PATCH_GRID = (5, 7)
"""The rows and columns of the broad patches of colour in the background, and of light over the whole view."""


def render(rng: Generator, reached: tuple[float, float], *, bearing: int = 4) -> tuple[Pixels, Detections]:
    """Return a view of a bough, and the cones that are truly visible in it.

    Args:
        rng: Decides everything else about the picture.
        reached: The shares of the tree's cones that are at least mature, and that are overripe.
        bearing: How many of the six side shoots bear cones.
    """
    unit_px = rng.uniform(*_CONE_LENGTH_RANGE_PX)
    green = rgb(44, 96, 44) * rng.uniform(0.8, 1.25) * rng.uniform(0.85, 1.15, 3)
    canvas = Canvas(_background(rng, unit_px, green))

    bough = _bough(rng, unit_px, green)
    shoots = _side_shoots(rng, bough)
    draw_foliage(canvas, bough, rng)
    stroke(canvas.image, bough.points(np.linspace(0, 0.86, 8)), rgb(96, 74, 48), 0.36 * unit_px)
    for shoot in shoots:
        draw_foliage(canvas, shoot, rng)

    tree_thresholds = np.array([_ripeness_threshold(share) for share in reached])
    for index in rng.permutation(len(shoots))[:bearing]:
        draw_cones(canvas, shoots[index], _shoot_thresholds(rng, tree_thresholds), rng)

    if rng.random() < _FOREGROUND_SHOOT_PROBABILITY:
        draw_foliage(canvas, _random_shoot(rng, unit_px * 1.15, green * 1.15, (WIDTH, HEIGHT)), rng)
    return _add_camera_effects(rng, canvas.image), _visible_cones(canvas)


def _ripeness_threshold(share: float) -> float:
    """Return the value that this share of standard normal values exceeds."""
    share_below = float(np.clip(1 - share, _MIN_SHARE, 1 - _MIN_SHARE))
    return NormalDist().inv_cdf(share_below)


def _shoot_thresholds(rng: Generator, tree_thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the thresholds for one shoot's cones, given a random effect that they all share.

    A cone's ripeness is its shoot's effect plus its own. The two variances sum to 1, so the tree's shares stay right.
    """
    shoot_effect = rng.normal(0, _SHOOT_CORRELATION**0.5)
    return (tree_thresholds - shoot_effect) / (1 - _SHOOT_CORRELATION) ** 0.5


def _bough(rng: Generator, unit_px: float, green: Colour) -> Shoot:
    """Return a long shoot that enters the view from any side and passes near its centre."""
    direction = _random_direction(rng)
    centre = complex(WIDTH, HEIGHT) / 2 + complex(*rng.normal(0, 30, 2))
    return Shoot(centre - 420 * direction, 660 * direction, rng.normal(0, 0.06), unit_px, green)


def _side_shoots(rng: Generator, bough: Shoot) -> list[Shoot]:
    """Return shoots that branch from alternate sides of a bough."""
    along = np.linspace(0.28, 0.86, _SIDE_SHOOTS) + rng.normal(0, 0.015, _SIDE_SHOOTS)
    bases = bough.points(along)
    directions = bough.directions(along)
    bends = rng.normal(0, 0.1, _SIDE_SHOOTS)
    greens = bough.green * rng.uniform(0.8, 1.3, (_SIDE_SHOOTS, 1))
    shoots = []
    for index in range(_SIDE_SHOOTS):
        side = 1 if index % 2 == 0 else -1
        direction = directions[index] * np.exp(1j * side * rng.uniform(0.6, 1))
        axis = direction * bough.unit_px * rng.uniform(8, 12)
        shoots.append(Shoot(bases[index], axis, bends[index], bough.unit_px, greens[index]))
    return shoots


def _random_shoot(rng: Generator, unit_px: float, green: Colour, size: tuple[int, int]) -> Shoot:
    """Return a shoot that starts anywhere in an image of this (width, height)."""
    base = _random_point(rng, size)
    axis = _random_direction(rng) * unit_px * rng.uniform(8, 14)
    return Shoot(base, axis, rng.normal(0, 0.15), unit_px, green)


def _random_point(rng: Generator, size: tuple[int, int]) -> complex:
    width, height = size
    return complex(rng.uniform(0, width), rng.uniform(0, height))


def _random_direction(rng: Generator) -> complex:
    return np.exp(2j * np.pi * rng.random())


def _background(rng: Generator, unit_px: float, green: Colour) -> Pixels:
    """Draw the inside of the crown, out of focus. It is drawn at half size, since the blur hides the difference."""
    size = (WIDTH // 2, HEIGHT // 2)
    canvas = Canvas(_colour_patches(rng, green, size))
    limbs = rng.integers(3)
    for _ in range(limbs):
        limb = _random_shoot(rng, 40, green, size).points(np.linspace(-0.6, 0.6, 8))
        stroke(canvas.image, limb, rgb(84, 68, 52) * rng.uniform(0.5, 1.3), rng.uniform(4, 16))
    # From the farthest shoots, which are small and dark, to the nearest.
    for scale in np.linspace(0.4, 0.9, 12):
        draw_foliage(canvas, _random_shoot(rng, unit_px * scale / 2, green * (0.25 + scale * 0.7), size), rng)
    distractors = rng.integers(9)
    for _ in range(distractors):
        _draw_distractor(rng, canvas.image, _random_point(rng, size))
    blurred = cv2.GaussianBlur(canvas.image, (0, 0), rng.uniform(0.8, 2))
    return np.asarray(cv2.resize(blurred, (WIDTH, HEIGHT)))


def _colour_patches(rng: Generator, green: Colour, size: tuple[int, int]) -> Pixels:
    """Return an image of this (width, height) in soft patches: three depths of shade, bark, sky and sunlit leaves."""
    palette = np.array([green * 0.25, green * 0.5, green * 0.9, rgb(70, 58, 40), rgb(190, 210, 228), rgb(120, 150, 70)])
    choices = rng.choice(len(palette), _PATCH_GRID, p=[0.36, 0.3, 0.14, 0.08, 0.06, 0.06])
    return np.asarray(cv2.resize(palette[choices].astype(np.uint8), size, interpolation=cv2.INTER_CUBIC))


def _draw_distractor(rng: Generator, image: Pixels, centre: complex) -> None:
    """Draw a fleck of sunlight or a dead leaf, which a detector might mistake for a cone."""
    if rng.random() < 0.5:
        fleck = centre + UNIT_CIRCLE * rng.uniform(2, 6)
        fill(image, fleck, rgb(214, 224, 170) * rng.uniform(0.6, 1.1))
    else:
        leaf = ellipse(centre, _random_direction(rng) * rng.uniform(6, 18), rng.uniform(0.15, 0.45))
        fill(image, leaf, rgb(176, 138, 66) * rng.uniform(0.6, 1.15))


def _add_camera_effects(rng: Generator, image: Pixels) -> Pixels:
    """Add white balance, exposure, dappled light, lens blur and sensor noise."""
    red_cast = rng.normal(0, 0.05)
    white_balance = rgb(1 + red_cast, 1, 1 - red_cast)
    exposure = rng.uniform(0.7, 1.2)
    dapple = np.exp(rng.normal(0, 0.16, (*_PATCH_GRID, 1)))
    gain_percent = (exposure * dapple * white_balance * 100).clip(0, 255).astype(np.uint8)
    gain_image = cv2.resize(gain_percent, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    lit = cv2.multiply(image, gain_image, scale=0.01)

    blurred = cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.5, 1.1))
    noise_amplitude = int(rng.integers(2, 9))
    noise = rng.integers(0, 2 * noise_amplitude + 1, blurred.shape, np.uint8)
    return np.asarray(cv2.addWeighted(blurred, 1, noise, 1, -noise_amplitude))


def _visible_cones(canvas: Canvas) -> Detections:
    """Return the cones that are visible enough to label. A box includes the hidden part, up to the image's edge."""
    visible_areas_px = np.bincount(canvas.instance_mask.ravel(), minlength=len(canvas.cones) + 1)[1:]
    boxes, stages = [], []
    for cone, visible_px in zip(canvas.cones, visible_areas_px, strict=True):
        if visible_px >= _MIN_VISIBLE_SHARE * cone.area_px:
            x, y = cone.outline.real, cone.outline.imag
            boxes.append([x.min(), y.min(), x.max(), y.max()])
            stages.append(cone.stage)
    clipped = np.reshape(boxes, (-1, 4)).clip(0, [WIDTH, HEIGHT, WIDTH, HEIGHT])
    return Detections.of(STAGES, clipped, stages, np.ones(len(stages)))
