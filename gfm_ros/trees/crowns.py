"""Put an object down to a tree by the camera's pose: cast its ray against the crowns, many times over with errors."""

import math
from collections import defaultdict
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.camera import rotation_from_angles
from gfm_ros.core.capture import DEFAULT_HEADING_ERROR_DEG, DEFAULT_POSITION_ERROR_M, Capture, Position
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.trees.coordinates import metres_between, to_earth_centred

REACH_M = 12.0
"""No crown farther off is taken to show objects large enough to find."""
MAX_POSITION_ERROR_M = 2.5
CERTAINTY = 0.85
"""The share of the rays' weight that one tree must have."""
_SEEN_THROUGH, _SIZE_ERROR, _STRAY, _INDEPENDENT = 0.05, 0.25, 0.1, 6
_MAX_RAYS = 400
_CELL_M, _NEAREST, _DRAWS, _STEEP = 30.0, 10, 96, math.radians(45)


def why_no_rays(capture: Capture) -> str | None:
    """Say why no ray can be cast from a frame, if so."""
    if not capture.position:
        return "they have no position fix"
    if (error := capture.geometry.position_error or 0) > MAX_POSITION_ERROR_M:
        return f"a position that may be {'over 10' if error > 10 else 'several'} metres off cannot pick a tree"
    if capture.edited:
        return "an editor may have turned or cropped them"
    if capture.heading is None:
        return "they have no heading or gimbal angles"
    return None if capture.geometry.intrinsics else "their focal length is unknown (focal_mm, or CameraInfo)"


class CrownIndex:
    """Upright cylinders, kept in a grid so that a frame costs the same in any orchard."""

    def __init__(self, trees: TreeList, object_mm: float | None = None) -> None:
        self._object_m = object_mm and object_mm / 1000
        self._cells: dict[tuple[int, ...], list[tuple[str, Tree, Position]]] = defaultdict(list)
        for name, tree in trees.items():
            if tree.position:
                self._cells[_cell(tree.position)].append((name, tree, tree.position))

    def __bool__(self) -> bool:
        return bool(self._cells)

    def near(self, position: Position) -> list[tuple[str, Tree, Position]]:
        """Every tree within 30 m, and some up to 100 m."""
        x, y, z = _cell(position)
        return [each for i, j, k in _STEPS for each in self._cells.get((x + i, y + j, z + k), ())]

    def trees_at(
        self, capture: Capture, size: tuple[int, int], pixels: NDArray[np.float32], lengths: NDArray[np.float32]
    ) -> list[str]:
        """The tree of objects at (n, 2) pixels, of these lengths; empty if that is none, or one of several."""
        camera, geometry = capture.position, capture.geometry
        if not camera or not geometry.intrinsics or why_no_rays(capture) or not (near := self.near(camera)):
            return [""] * len(pixels)
        alike = np.arange(len(pixels))
        if len(pixels) > _MAX_RAYS:
            # Neighbours of about one size share a ray.
            cells = np.column_stack([pixels // (max(size) / 24), np.nan_to_num(3 * np.log(lengths), nan=-99).round()])
            _, first, alike = np.unique(cells, return_index=True, return_inverse=True, axis=0)
            pixels, lengths = pixels[first], lengths[first]
        places = np.array([metres_between(camera, at) for *_, at in near])
        bearings, slopes = (each[:, None] for each in _rays(capture, size, pixels))
        # Those nearest to the lines of sight, of the trees within reach.
        along = places * np.exp(-1j * bearings[:: len(bearings) // 16 + 1])
        aside = np.abs(along - along.real.clip(0, REACH_M)).min(axis=0) + np.abs(places) / 4
        order = np.argsort(aside, kind="stable")[:_NEAREST]
        apart = np.abs(places[order, None] - places)
        spacing = np.where(apart > 0.1, apart, np.inf).min(axis=1)
        near, places = [near[index] for index in order], places[order]
        radii = np.array([tree.radius or min(3.0, 0.4 * gap) for (_, tree, _), gap in zip(near, spacing, strict=True)])
        ground = np.array([np.nan if camera.alt is None or at.alt is None else at.alt - camera.alt for *_, at in near])
        tops = ground + [tree.height or np.nan for _, tree, _ in near]

        # Axes: draws, pixels, trees. Bearings are north + i east, and so are places.
        north, east, up, turn, tilt, growth = _draws().T[:, :, None, None]
        error, swing = (
            geometry.position_error or DEFAULT_POSITION_ERROR_M,
            math.radians(geometry.heading_error or DEFAULT_HEADING_ERROR_DEG),
        )
        seen = (places - error * (north + 1j * east)) * np.exp(-1j * swing * turn) * np.exp(-1j * bearings)
        half = np.sqrt(np.maximum((radii * (1 + 0.1 * growth)) ** 2 - seen.imag**2, 0))
        enters, leaves = np.maximum(seen.real - half, 0), seen.real + half
        climb = np.tan((slopes + swing / 3 * tilt).clip(-1.57, 1.57)) + 1e-9
        with np.errstate(invalid="ignore"):
            floor = (np.nan_to_num(ground, nan=-np.inf) - 1.5 * error * up) / climb
            roof = (np.nan_to_num(tops, nan=np.inf) - 1.5 * error * up) / climb
        enters, leaves = np.maximum(enters, np.minimum(floor, roof)), np.minimum(leaves, np.maximum(floor, roof))
        ranges = np.where(enters < leaves, enters * np.hypot(1, climb), np.inf)

        # The nearest crown hides most of the rest, and the farther one is, the fewer of its objects can be made out.
        weights = np.where(ranges == ranges.min(axis=2, keepdims=True), 1, _SEEN_THROUGH) * (ranges < REACH_M)
        likely, fitting = 1 / (1 + ranges), weights
        if self._object_m:
            # An object's size in the frame tells its range, where that fits any crown.
            told = (self._object_m * geometry.intrinsics[0] * math.hypot(*size) / lengths)[:, None]
            sized = np.nan_to_num(np.exp(-(np.log((ranges + 0.5) / told) ** 2) / (2 * _SIZE_ERROR**2)))
            likely, fitting = likely / 50 + sized, weights * (0.005 + sized)
        # All of a frame's objects share its errors, so the draws that put them all on crowns count most.
        fits = fitting.sum(axis=2)[:, np.isfinite(lengths)]
        fits = np.log(fits / fits.max(axis=0, initial=1e-9) + _STRAY).sum(axis=1)
        trust = np.exp((fits - fits.max()) * min(1, _INDEPENDENT / len(lengths)))
        votes = np.tensordot(trust / trust.sum(), weights * likely, 1)
        best = votes.argmax(axis=1)
        struck = trust @ (ranges[:, np.arange(len(best)), best] < REACH_M) / trust.sum()
        sure = (votes.max(axis=1) > CERTAINTY * votes.sum(axis=1)) & (struck > 0.1)
        # Without heights, a camera over a crown or looking steeply down may be seeing past it.
        sure &= np.isfinite(tops[best]) | ((np.abs(places[best]) > radii[best]) & (slopes[:, 0] > -_STEEP))
        return [near[best[ray]][0] if sure[ray] else "" for ray in alike.ravel()]


_STEPS = [(i, j, k) for i in (-1, 0, 1) for j in (-1, 0, 1) for k in (-1, 0, 1)]


def _cell(position: Position) -> tuple[int, ...]:
    return tuple(math.floor(metres / _CELL_M) for metres in to_earth_centred(position))


def _rays(capture: Capture, size: tuple[int, int], pixels: NDArray[np.float32]) -> tuple[NDArray[np.float64], ...]:
    """Each pixel's bearing and slope, in radians."""
    assert capture.geometry.intrinsics
    across, down, *middle = capture.geometry.intrinsics
    offsets = (pixels - np.multiply(middle, size)) / (math.hypot(*size) * np.array([across, down]))
    camera = rotation_from_angles(
        capture.heading or 0, capture.geometry.pitch or 0, capture.geometry.roll or 0
    ).as_matrix()
    north, east, below = camera @ np.vstack([np.ones(len(pixels)), offsets.T])
    return np.arctan2(east, north), np.arctan2(-below, np.hypot(north, east))


@cache
def _draws() -> NDArray[np.float64]:
    """Standard normal errors, evenly spread and the same for every frame."""
    levels = [NormalDist().inv_cdf((index + 0.5) / _DRAWS) for index in range(_DRAWS)]
    return np.array(
        [[levels[(step * index + step) % _DRAWS] for step in (1, 37, 29, 59, 7, 17)] for index in range(_DRAWS)]
    )
