"""Cut a large frame into tiles, at the model's own scale and at coarser ones, and join what they show.

The finest level finds objects of the sizes that the model was trained on. Each coarser level adds only what the one
before cannot see whole, and its objects replace the pieces that finer levels made of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gfm_ros.core.detections import Detections, areas_xyxy, iou_xyxy, overlap_xyxy
from gfm_ros.detect.decode import Floats
from gfm_ros.detect.info import STRIDES, ModelInfo

TILED_FROM = 1.5
"""Frames up to this many times as long as the training photos are scaled whole."""
MAX_TILE = 896
_MAX_STEP = 3.0
_EDGE = 3.0
_CLEAR, _FEW = 0.5, 10
_DOUBT = 6
"""In a close-up the finer levels see mostly texture, so their scores are raised to this power."""
_PIECE = 0.7
"""A box with this share of itself inside a larger object is a piece of it."""


@dataclass(frozen=True, eq=False)
class Level:
    """The frame at one scale."""

    extent: tuple[int, int]
    tiles: Floats
    """(n, 4): left, top, right, bottom."""
    overlap: int

    def whole(self, found: Detections, tile: Floats) -> Detections:
        """Move a tile's boxes into the level, leaving out those that a seam cuts."""
        found = found.transformed(shift=tile[:2])
        middles = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2
        # A sliver's box need not touch the edge, but its middle is near it.
        clear = self._inside(found.xyxy, tile, _EDGE) & self._inside(np.tile(middles, 2), tile, self.overlap / 4)
        return found[clear]

    def holds(self, boxes: Floats) -> np.ndarray:
        """Mark the (n, 4) boxes that lie well inside a tile."""
        return np.asarray(self._inside(boxes[:, None], self.tiles, 4 * _EDGE).any(axis=1))

    def _inside(self, boxes: Floats, tiles: Floats, margin: float) -> np.ndarray:
        """The frame's own edges cut nothing."""
        low = (boxes[..., :2] >= tiles[..., :2] + margin) | (tiles[..., :2] == 0)
        high = (boxes[..., 2:] <= tiles[..., 2:] - margin) | (tiles[..., 2:] == self.extent)
        return np.asarray((low & high).all(axis=-1))


def finest_side(extent: tuple[int, int], info: ModelInfo) -> int:
    """The longer side at which the model should see a frame of this (width, height)."""
    if not info.photo_size or max(extent) <= TILED_FROM * info.photo_size:
        return info.size
    return round(max(extent) * min(1, info.size / info.photo_size))


def level_sides(finest: int, size: int) -> list[int]:
    """Longer sides from `finest` down to `size`, in equal ratios."""
    steps = math.ceil(math.log(finest / size, _MAX_STEP))
    return np.geomspace(finest, size, steps + 1).round().astype(int).tolist()


def largest_object(info: ModelInfo) -> float:
    """The longest box, in its own pixels, that the model can be trusted to see as one."""
    return 1.5 * info.object_size if info.object_size else 0.4 * info.size


def lay_out(extent: tuple[int, int], info: ModelInfo) -> Level:
    """Cover a (width, height) with overlapping tiles of one shape."""
    overlap = round(np.clip(largest_object(info), 64, 160))
    left, right = spans(extent[0], max(MAX_TILE, info.size), overlap)
    top, bottom = spans(extent[1], max(MAX_TILE, info.size), overlap)
    tiles = [(x0, y0, x1, y1) for y0, y1 in zip(top, bottom, strict=True) for x0, x1 in zip(left, right, strict=True)]
    return Level(extent, np.array(tiles, np.float32), overlap)


def spans(length: int, most: int, overlap: int) -> tuple[list[int], list[int]]:
    """The starts and ends of the fewest equal spans that cover `length` and share at least `overlap`."""
    count = max(1, math.ceil((length - overlap) / (most - overlap)))
    side = min(length, math.ceil((length + (count - 1) * overlap) / count / STRIDES[-1]) * STRIDES[-1])
    starts = np.linspace(0, length - side, count).round().astype(int)
    return starts.tolist(), (starts + side).tolist()


def join(levels: Sequence[Level], found: Sequence[Detections], info: ModelInfo, sure: float) -> Detections:
    """Join the levels' objects, finest first, in the finest's pixels. One that scores `sure` replaces its pieces."""
    joined = found[0]
    for finer, level, coarse in zip(levels, levels[1:], found[1:], strict=False):
        coarse = coarse.transformed(scale=np.divide(finer.extent, level.extent))
        large, cut = coarse.lengths() > largest_object(info), ~finer.holds(coarse.xyxy)
        coarse = coarse.transformed(scale=np.divide(levels[0].extent, finer.extent))
        close_up = _is_close_up(coarse[large | ~cut], joined)
        large |= close_up
        wholes, areas = coarse.xyxy[large & (coarse.confidence >= sure)], areas_xyxy(joined.xyxy)[:, None]
        pieces = (overlap_xyxy(joined.xyxy, wholes) > _PIECE * areas) & (areas < 0.55 * areas_xyxy(wholes))
        joined = joined[~pieces.any(axis=1)]
        if close_up:
            joined = replace(joined, confidence=joined.confidence**_DOUBT)
        joined = Detections.concatenate([joined, coarse[large | cut]])
    return joined


def _is_close_up(coarse: Detections, finer: Detections) -> bool:
    """Say whether looking closer does not help with the objects that are clear from afar, and finds few others."""
    clear = coarse[coarse.confidence > _CLEAR]
    if (finer.confidence > _CLEAR).sum() >= _FEW * len(clear):
        return False
    closer = ((iou_xyxy(clear.xyxy, finer.xyxy) > 0.5) * finer.confidence).max(axis=1, initial=0)
    return bool(clear.confidence.mean() > closer.mean())
