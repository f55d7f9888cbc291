"""Find which tree an object is on, from the camera's pose and the listed trees' positions.

`CrownIndex.trees_at` gives the steps in order. The geometry is in `ray_casting`, and the statistics are in `voting`.
"""

import math
from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.capture import Capture, Position
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.trees.coordinates import distance_to_next_tree, metres_between, to_earth_centred
from gfm_ros.trees.ray_casting import Crowns, Rays, intersect, rays_through, sample_errors
from gfm_ros.trees.voting import MAX_RANGE_M, vote

MAX_POSITION_ERROR_M = 2.5
"""A position with a larger standard deviation is not used. It is half of an assumed spacing of 5 m between trees."""
_GRID_CELL_M = 30.0
"""The side of a cell of the spatial index. It covers `MAX_RANGE_M`, and beyond that the neighbours that set a crown's
default radius."""
_ADJACENT_CELLS = list(product((-1, 0, 1), repeat=3))
"""Offsets to a cell itself and to the 26 around it."""

_MAX_SEPARATE_RAYS = 400
"""With more objects than this in a frame, similar ones share a ray, which bounds time and memory."""
_RAY_BINS_ACROSS = 24
"""Objects that share a ray lie in the same square of the image. This many squares span its longer side."""
_RAY_BINS_PER_LOG_SIZE = 3
"""They are also about the same size: three bins for each unit of ln(length) make a bin 40% wide."""
_NO_SIZE_BIN = -99
"""The bin of a pixel that has no length. No real length falls in it."""

_MAX_CANDIDATES = 10
"""Crowns that rays are cast against. More cost time in proportion; fewer may leave out one that a ray hits."""
_MAX_RANKING_RAYS = 16
"""Candidates are ranked against at most this many of the rays. More cover the view better, and take longer."""
_RANKING_DISTANCE_WEIGHT = 0.25
"""In that ranking, a metre from the camera counts as this many metres from a ray, since near crowns hide far ones."""
_DEFAULT_RADIUS_SHARE = 0.4
"""An unlisted radius is this share of the distance to the next tree, which leaves a gap between the two crowns."""
_MAX_DEFAULT_RADIUS_M = 3.0
"""Limits that radius for a tree that stands alone."""
_STEEP_DOWN_RAD = math.radians(-45)
"""A ray at or below this elevation may well end on the ground before it reaches a crown of unknown height."""


class LocatedTree(NamedTuple):
    """A listed tree whose position is known."""

    name: str
    tree: Tree
    position: Position


def why_no_rays(capture: Capture) -> str | None:
    """Return why no ray can be cast from a frame, worded for a message about several frames, or None if one can."""
    if not capture.position:
        return "they have no position fix"
    error_m = capture.geometry.position_error or 0
    if error_m > MAX_POSITION_ERROR_M:
        amount = "over 10" if error_m > 10 else "several"
        return f"a position that may be {amount} metres off cannot pick a tree"
    if capture.edited:
        return "an editor may have turned or cropped them"
    if capture.heading is None:
        return "they have no heading or gimbal angles"
    if not capture.geometry.intrinsics:
        return "their focal length is unknown (focal_mm, or CameraInfo)"
    return None


class CrownIndex:
    """The listed trees in a spatial grid, so that a frame takes the same time in an orchard of any size.

    It is false if no tree has a position.

    Args:
        trees: The tree list. Trees without a position are left out.
        object_mm: An object's true length. With it, apparent size tells a near crown from the one behind.
    """

    def __init__(self, trees: TreeList, object_mm: float | None = None) -> None:
        self._object_m = object_mm / 1000 if object_mm else None
        self._cells: dict[tuple[int, int, int], list[LocatedTree]] = defaultdict(list)
        for name, tree in trees.items():
            if tree.position:
                self._cells[_grid_cell(tree.position)].append(LocatedTree(name, tree, tree.position))

    def __bool__(self) -> bool:
        return bool(self._cells)

    def near(self, position: Position) -> list[LocatedTree]:
        """Return every tree within 30 m of a position, and some that are up to about 100 m away."""
        x, y, z = _grid_cell(position)
        nearby: list[LocatedTree] = []
        for dx, dy, dz in _ADJACENT_CELLS:
            nearby.extend(self._cells.get((x + dx, y + dy, z + dz), ()))
        return nearby

    def trees_at(
        self, capture: Capture, size: tuple[int, int], pixels: NDArray[np.float32], lengths: NDArray[np.float32]
    ) -> list[str]:
        """Return the name of the tree at each pixel, or an empty string where there is none or it is uncertain.

        Args:
            capture: The frame's pose and intrinsics.
            size: The image's (width, height).
            pixels: (n, 2): the x and y of each object's centre.
            lengths: (n,): each object's longer side in pixels, or NaN for a pixel that is not an object.
        """
        if why_no_rays(capture):
            return [""] * len(pixels)
        assert capture.position
        nearby = self.near(capture.position)
        if not nearby:
            return [""] * len(pixels)

        pixel_of_ray, ray_of_pixel = _share_rays(pixels, lengths, size)
        ray_lengths = lengths[pixel_of_ray]
        rays = rays_through(pixels[pixel_of_ray], capture, size)
        names, crowns = _candidate_crowns(nearby, capture.position, rays)
        ranges = intersect(rays, crowns, sample_errors(capture.geometry))
        winner, is_clear = vote(ranges, np.isfinite(ray_lengths), self._range_from_size(ray_lengths, capture, size))
        is_assigned = is_clear & ~_may_see_past(rays, crowns, winner)

        tree_of_ray = [names[crown] if assigned else "" for crown, assigned in zip(winner, is_assigned, strict=True)]
        return [tree_of_ray[ray] for ray in ray_of_pixel.tolist()]

    def _range_from_size(
        self, lengths: NDArray[np.float32], capture: Capture, size: tuple[int, int]
    ) -> NDArray[np.floating] | None:
        """Return the metres at which objects would have these (n,) lengths, or None if their true size is unknown."""
        if not self._object_m:
            return None
        assert capture.geometry.intrinsics
        length_at_1_m_px = self._object_m * capture.geometry.intrinsics.fx * math.hypot(*size)
        return length_at_1_m_px / lengths


def _grid_cell(position: Position) -> tuple[int, int, int]:
    """Cells are cubes in Earth-centred axes, which have no seam at the poles or at 180° of longitude."""
    x, y, z = to_earth_centred(position)
    return math.floor(x / _GRID_CELL_M), math.floor(y / _GRID_CELL_M), math.floor(z / _GRID_CELL_M)


def _share_rays(
    pixels: NDArray[np.float32], lengths: NDArray[np.float32], size: tuple[int, int]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the pixel that each ray goes through, (rays,), and the ray that stands for each pixel, (n,).

    Each pixel has its own ray, except in a crowded frame, where neighbours of about the same size share one.
    """
    if len(pixels) <= _MAX_SEPARATE_RAYS:
        rows = np.arange(len(pixels))
        return rows, rows
    position_bins = pixels // (max(size) / _RAY_BINS_ACROSS)
    size_bins = np.nan_to_num(_RAY_BINS_PER_LOG_SIZE * np.log(lengths), nan=_NO_SIZE_BIN).round()
    bins = np.column_stack([position_bins, size_bins])
    _, pixel_of_ray, ray_of_pixel = np.unique(bins, return_index=True, return_inverse=True, axis=0)
    return pixel_of_ray, ray_of_pixel.ravel()


def _candidate_crowns(nearby: list[LocatedTree], camera: Position, rays: Rays) -> tuple[list[str], Crowns]:
    """Return the names and cylinders of the few trees that the rays are most likely to hit."""
    trunks = np.array([metres_between(camera, located.position) for located in nearby])
    rows = _rank_by_distance_from_rays(trunks, rays)[:_MAX_CANDIDATES]
    spacings = distance_to_next_tree(trunks[rows], trunks)

    names, radii, bottoms, heights = [], [], [], []
    for row, spacing in zip(rows.tolist(), spacings.tolist(), strict=True):
        name, tree, position = nearby[row]
        names.append(name)
        radii.append(tree.radius or min(_MAX_DEFAULT_RADIUS_M, _DEFAULT_RADIUS_SHARE * spacing))
        bottoms.append(math.nan if camera.alt is None or position.alt is None else position.alt - camera.alt)
        heights.append(tree.height or math.nan)
    return names, Crowns(trunks[rows], np.array(radii), bottom=np.array(bottoms), top=np.add(bottoms, heights))


def _rank_by_distance_from_rays(trunks: NDArray[np.complex128], rays: Rays) -> NDArray[np.intp]:
    """Return the rows of (trees,) trunks, starting with those closest to a ray and to the camera, seen from above."""
    stride = len(rays.bearing) // _MAX_RANKING_RAYS + 1
    # (rays, trees), with each ray rotated onto the real axis.
    rotated = trunks * np.exp(-1j * rays.bearing[::stride, None])
    closest_point_on_ray = rotated.real.clip(0, MAX_RANGE_M)
    distance_from_rays = np.abs(rotated - closest_point_on_ray).min(axis=0)
    return np.argsort(distance_from_rays + _RANKING_DISTANCE_WEIGHT * np.abs(trunks), kind="stable")


def _may_see_past(rays: Rays, crowns: Crowns, winner: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return a (rays,) mask of the hits that cannot be trusted because the crown's height is unknown.

    Such a crown is an endless cylinder, so every ray from a camera above it hits it, as do rays to the ground.
    """
    height_unknown = ~np.isfinite(crowns.top[winner])
    camera_above_crown = np.abs(crowns.centre[winner]) <= crowns.radius[winner]
    steeply_down = rays.elevation <= _STEEP_DOWN_RAD
    return height_unknown & (camera_above_crown | steeply_down)
