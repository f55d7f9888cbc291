"""Side-on flights along a row, as geometry alone: what a detector would report, and which tree each object is on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.camera import intrinsics_from_focal_length, rotation_from_angles
from gfm_ros.core.capture import CameraGeometry, Capture, Position
from gfm_ros.core.detections import Detections
from gfm_ros.core.observation import Observation
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.simulate.season import START
from gfm_ros.simulate.shoots import STAGES
from gfm_ros.trees.coordinates import offset_position

_CORNER, _SIZE = Position(30.25, 119.72), (1920, 1080)
_SPACING_M, _HEIGHT_M, _ROWS = 5.0, 6.0, 3


@dataclass(frozen=True)
class Sighting:
    observation: Observation
    trees: list[str]
    """For each detection; empty for a false one."""
    objects: NDArray[np.intp]
    """The objects truly in view, found or not."""


@dataclass(frozen=True, kw_only=True)
class Flight:
    """Three rows of opaque, egg-shaped crowns run east. The camera passes south of the first, looking north."""

    seed: int = 0
    trees: int = 10
    """In each row."""
    slope: float = 0.0
    """The ground's rise for each metre north."""
    stand_off: float = 4.5
    """From the first row's trunks."""
    focal_mm: float = 70.0
    step: float = 0.8
    """Metres between frames."""
    seconds: float = 2.0
    """Between frames."""
    position_error: float = 0.5
    heading_error: float = 3.0
    objects: int = 400
    """On each tree."""
    object_m: float = 0.04
    reach: float = 9.0
    """Objects farther off are too small to find."""
    missed: float = 0.0
    """The share of objects that a frame misses. It has a quarter as many false ones."""

    def tree_list(self, *, shaped: bool) -> TreeList:
        """With `shaped`, the list also has each tree's elevation and height."""
        return {
            self._name(index): Tree(
                offset_position(_CORNER, complex(north, east), -down if shaped else None),
                height=_HEIGHT_M if shaped else None,
            )
            for index, (north, east, down) in enumerate(self._trunks())
        }

    def __iter__(self) -> Iterator[Sighting]:
        rng, lens = np.random.default_rng([7, self.seed]), intrinsics_from_focal_length(self.focal_mm)
        assert lens
        middles = self._trunks() - [0, 0, _HEIGHT_M / 2 + 0.25]
        axes = np.column_stack(
            [*[rng.uniform(1.7, 2.2, len(middles))] * 2, np.full(len(middles), _HEIGHT_M / 2 - 0.25)]
        )
        owners = np.repeat(np.arange(len(middles)), self.objects)
        ways = rng.normal(size=(len(owners), 3))
        points = middles[owners] + 1.01 * axes[owners] * ways / np.linalg.norm(ways, axis=1, keepdims=True)
        labels, focal = rng.integers(len(STAGES), size=len(owners)), lens[0] * math.hypot(*_SIZE)
        growth = rng.lognormal(0, 0.15, len(owners))

        for index, east in enumerate(np.arange(-2, _SPACING_M * (self.trees - 1) + 2, self.step)):
            sway = np.sin(east * np.array([0.9, 1.3, 0.7, 1.1]) + self.seed)
            camera = np.array([0.3 * sway[0] - self.stand_off, east, 0.5 * sway[1] - _HEIGHT_M / 2])
            heading, pitch = 4 * sway[2], 3 * sway[3]
            ahead = (points - camera) @ rotation_from_angles(heading, pitch, 0).as_matrix()
            pixels = focal * ahead[:, 1:] / ahead[:, :1] + np.divide(_SIZE, 2)
            near = (ahead[:, 0] > 0.5) & (ahead[:, 0] < self.reach) & ((pixels > 0) & (pixels < _SIZE)).all(axis=1)
            shown = np.flatnonzero(near)[~_hidden(camera, points[near], middles, axes)]

            kept = shown[rng.random(len(shown)) >= self.missed]
            false = rng.poisson(self.missed * len(shown) / 4)
            centres = np.vstack([pixels[kept] + rng.normal(0, 1, (len(kept), 2)), rng.random((false, 2)) * _SIZE])
            halves = (
                focal
                * self.object_m
                / 2
                / np.append(ahead[kept, 0] / growth[kept], np.full(false, self.stand_off))[:, None]
            )
            boxes = np.hstack([centres - halves, centres + halves]).clip(0, _SIZE * 2)
            scores = np.append(rng.uniform(0.6, 0.95, len(kept)), rng.uniform(0.3, 0.6, false))
            found = Detections.of(STAGES, boxes, np.append(labels[kept], rng.integers(len(STAGES), size=false)), scores)

            north, across, down = camera + rng.normal(0, self.position_error, 3)
            capture = Capture(
                id=f"flight-{self.seed}-{index}",
                source=f"flight#{index}",
                camera="flight",
                time=START + timedelta(seconds=self.seconds * index),
                position=offset_position(_CORNER, complex(north, across), -down),
                heading=(heading + rng.normal(0, self.heading_error)) % 360,
                geometry=CameraGeometry(pitch + rng.normal(0, 1), 0.0, lens),
                simulated=True,
            )
            yield Sighting(Observation(capture, _SIZE, found), [*map(self._name, owners[kept]), *[""] * false], shown)

    def _trunks(self) -> NDArray[np.float64]:
        """North, east and down."""
        rows, places = np.divmod(np.arange(_ROWS * self.trees), self.trees)
        return _SPACING_M * np.column_stack([rows, places, -self.slope * rows]).astype(float)

    def _name(self, index: int) -> str:
        return f"R{index // self.trees + 1}-{index % self.trees + 1}"


def _hidden(
    camera: NDArray[np.float64], points: NDArray[np.float64], middles: NDArray[np.float64], axes: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Mark the points whose line of sight passes through a crown."""
    start, way = (camera - middles) / axes, (points - camera)[:, None] / axes
    along = (-(start * way).sum(axis=2) / (way**2).sum(axis=2)).clip(0, 1)
    return np.asarray((np.linalg.norm(start + along[..., None] * way, axis=2) < 1).any(axis=1))
