"""Render one close view of a tree, with the true box and stage of every cone in it."""

from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.simulate.brush import CIRCLE, fill, oval, rgb, stroke
from gfm_ros.simulate.shoots import STAGES, Canvas, Shoot, draw_cones, draw_foliage

WIDTH, HEIGHT = 640, 480
MIN_VISIBLE = 0.4
"""A cone with less of itself in view is not in the truth."""
SHOOT_LIKENESS = 0.2
"""The share of the variance in ripening that cones on one shoot have in common."""


def render(rng: Generator, reached: tuple[float, float], *, bearing: int = 4) -> tuple[Pixels, Detections]:
    """Draw `bearing` shoots with cones on a tree where the shares `reached` are at least mature, and overripe."""
    unit = rng.uniform(19, 30)
    green = rgb(44, 96, 44) * rng.uniform(0.8, 1.25) * rng.uniform(0.85, 1.15, 3)
    canvas = Canvas(_backdrop(rng, unit, green))
    thresholds = np.array([NormalDist().inv_cdf(float(np.clip(1 - share, 1e-9, 1 - 1e-9))) for share in reached])

    # A spray: a bough across the frame, with shoots to either side.
    heading = np.exp(2j * np.pi * rng.random())
    middle = complex(WIDTH, HEIGHT) / 2 + complex(*rng.normal(0, 30, 2))
    bough = Shoot(middle - 420 * heading, 660 * heading, rng.normal(0, 0.06), unit, green)
    along = np.linspace(0.28, 0.86, 6) + rng.normal(0, 0.015, 6)
    shoots = [
        Shoot(root, way * np.exp(1j * side * rng.uniform(0.6, 1)) * unit * rng.uniform(8, 12), bend, unit, shade)
        for root, way, side, bend, shade in zip(
            *bough.at(along), (1, -1) * 3, rng.normal(0, 0.1, 6), green * rng.uniform(0.8, 1.3, (6, 1)), strict=True
        )
    ]
    draw_foliage(canvas, bough, rng)
    stroke(canvas.image, bough.at(np.linspace(0, 0.86, 8))[0], rgb(96, 74, 48), 0.36 * unit)
    for shoot in shoots:
        draw_foliage(canvas, shoot, rng)
    for index in rng.permutation(len(shoots))[:bearing]:
        own = (thresholds - rng.normal(0, SHOOT_LIKENESS**0.5)) / (1 - SHOOT_LIKENESS) ** 0.5
        draw_cones(canvas, shoots[index], (own[0], own[1]), rng)
    if rng.random() < 0.4:
        draw_foliage(canvas, _stray_shoot(rng, unit * 1.15, green * 1.15, complex(WIDTH, HEIGHT)), rng)
    return _photograph(canvas.image, rng), _truth(canvas)


def _stray_shoot(rng: Generator, unit: float, green: np.ndarray, frame: complex) -> Shoot:
    base = complex(rng.uniform(0, frame.real), rng.uniform(0, frame.imag))
    return Shoot(base, np.exp(2j * np.pi * rng.random()) * unit * rng.uniform(8, 14), rng.normal(0, 0.15), unit, green)


def _backdrop(rng: Generator, unit: float, green: np.ndarray) -> Pixels:
    """The crown's depths, out of focus: shade, sky, limbs, dead leaves, sun flecks and farther shoots."""
    half = complex(WIDTH, HEIGHT) / 2
    palette = np.array([green * 0.25, green * 0.5, green * 0.9, rgb(70, 58, 40), rgb(190, 210, 228), rgb(120, 150, 70)])
    patches = palette[rng.choice(len(palette), (5, 7), p=[0.36, 0.3, 0.14, 0.08, 0.06, 0.06])].astype(np.uint8)
    canvas = Canvas(np.asarray(cv2.resize(patches, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_CUBIC)))
    for _ in range(rng.integers(3)):
        limb = _stray_shoot(rng, 40, green, half).at(np.linspace(-0.6, 0.6, 8))[0]
        stroke(canvas.image, limb, rgb(84, 68, 52) * rng.uniform(0.5, 1.3), rng.uniform(4, 16))
    for depth in np.linspace(0.4, 0.9, 12):
        draw_foliage(canvas, _stray_shoot(rng, unit * depth / 2, green * (0.25 + depth * 0.7), half), rng)
    for _ in range(rng.integers(9)):
        place = complex(rng.uniform(0, half.real), rng.uniform(0, half.imag))
        if rng.random() < 0.5:
            fill(canvas.image, place + CIRCLE * rng.uniform(2, 6), rgb(214, 224, 170) * rng.uniform(0.6, 1.1))
        else:
            leaf = oval(place, np.exp(2j * np.pi * rng.random()) * rng.uniform(6, 18), rng.uniform(0.15, 0.45))
            fill(canvas.image, leaf, rgb(176, 138, 66) * rng.uniform(0.6, 1.15))
    return np.asarray(cv2.resize(cv2.GaussianBlur(canvas.image, (0, 0), rng.uniform(0.8, 2)), (WIDTH, HEIGHT)))


def _photograph(image: Pixels, rng: Generator) -> Pixels:
    """Add dappled light, exposure, white balance, a soft lens and sensor noise."""
    thermal_time = rng.normal(0, 0.05)
    light = rng.uniform(0.7, 1.2) * np.exp(rng.normal(0, 0.16, (5, 7, 1))) * [1 - thermal_time, 1, 1 + thermal_time]
    gain = cv2.resize((light * 100).clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    lit = cv2.GaussianBlur(cv2.multiply(image, gain, scale=0.01), (0, 0), rng.uniform(0.5, 1.1))
    grain = int(rng.integers(2, 9))
    noise = rng.integers(0, 2 * grain + 1, lit.shape, np.uint8)
    return np.asarray(cv2.addWeighted(lit, 1, noise, 1, -grain))


def _truth(canvas: Canvas) -> Detections:
    in_view = np.bincount(canvas.owners.ravel(), minlength=len(canvas.cones) + 1)[1:]
    seen = [cone for cone, pixels in zip(canvas.cones, in_view, strict=True) if pixels >= MIN_VISIBLE * cone[2]]
    boxes = np.array([[o.real.min(), o.imag.min(), o.real.max(), o.imag.max()] for o, _, _ in seen]).reshape(-1, 4)
    return Detections.of(STAGES, boxes.clip(0, [WIDTH, HEIGHT] * 2), [cone[1] for cone in seen], np.ones(len(seen)))
