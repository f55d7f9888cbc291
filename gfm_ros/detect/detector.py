"""Image in, detections out."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Pixels
from gfm_ros.core.settings import DEFAULT_CONFIDENCE
from gfm_ros.detect import tiling
from gfm_ros.detect.decode import Floats, suppress_xyxy
from gfm_ros.detect.heads import Head, head_of
from gfm_ros.detect.info import locate_model
from gfm_ros.detect.runtimes import open_runtime
from gfm_ros.io.images import scale_to

OVERLAP = 0.55
"""Boxes with more intersection over union than this are one object."""
_RANKED_FROM = 0.001


class Detector:
    """One stage and one box for each object. A frame is scaled to `size` if that is given, else tiled as needed."""

    def __init__(self, head: Head, *, size: int | None = None, confidence: float = DEFAULT_CONFIDENCE) -> None:
        self.head, self.info, self._size, self.confidence = head, head.info, size, confidence
        self.signature = f"{head.identity} {size or 'auto'} {confidence}"
        """Equal for detectors that give equal results."""
        self._map = ThreadPoolExecutor(head.streams).map if head.streams > 1 else map

    @classmethod
    def load(
        cls,
        model: str | Path | None,
        *,
        size: int | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
        backend: str = "",
        device: str = "",
        throughput: bool = False,
    ) -> "Detector":
        """Open a shipped model or an ONNX file: for the most frames a second, or else for the least delay."""
        path = locate_model(model)
        runtime = open_runtime(path, backend=backend, device=device, throughput=throughput)
        return cls(head_of(runtime, path), size=size, confidence=confidence)

    def side_for(self, extent: tuple[int, int]) -> int:
        """The longer side at which the network sees a frame of this (width, height)."""
        return self._size or tiling.finest_side(extent, self.info)

    def warm_up(self) -> None:
        """Compile the network for 4:3 and 16:9 frames, so that a camera's first frame is as quick as the rest."""
        size = self._size or self.info.size
        for height in (size * 3 // 4, size * 9 // 16):
            self.head.propose(np.zeros((height, size, 3), np.uint8), self.confidence)

    def __call__(self, image: Pixels, *, source_size: tuple[int, int] | None = None) -> Detections:
        """Detect in a BGR image. Boxes are in its pixels, or in those of the (width, height) it was reduced from."""
        return self._find(image, source_size, self.confidence)

    def rank(self, image: Pixels, *, source_size: tuple[int, int] | None = None) -> Detections:
        """List every plausible box and stage, however weak, as average precision requires."""
        return self._find(image, source_size, _RANKED_FROM)

    def _find(self, image: Pixels, source_size: tuple[int, int] | None, confidence: float) -> Detections:
        extent = source_size or (image.shape[1], image.shape[0])
        image = scale_to(image, side := self.side_for(extent))
        tiled = not self._size and side > self.info.size
        found = self._tiled(image, confidence) if tiled else self._whole(image, confidence)
        return found.transformed(scale=(extent[0] / image.shape[1], extent[1] / image.shape[0]), within=extent)

    def _whole(self, image: Pixels, confidence: float) -> Detections:
        found = self.head.propose(image, confidence).transformed(within=image.shape[1::-1])
        return _distinct(found[(found.xyxy[:, 2:] > found.xyxy[:, :2]).all(axis=1)], confidence)

    def _tiled(self, image: Pixels, confidence: float) -> Detections:
        levels: list[tiling.Level] = []
        pending = []
        for side in tiling.level_sides(max(image.shape[:2]), self.info.size):
            image = scale_to(image, side)
            levels.append(level := tiling.lay_out((image.shape[1], image.shape[0]), self.info))

            def look(tile: Floats, image: Pixels = image, level: tiling.Level = level) -> Detections:
                left, top, right, bottom = tile.astype(int)
                return level.whole(self._whole(image[top:bottom, left:right], confidence), tile)

            pending.append(self._map(look, level.tiles))
        found = [Detections.concatenate(list(tiles)) for tiles in pending]
        joined = tiling.join(levels, found, self.info, self.confidence)
        return _distinct(joined[joined.confidence > confidence], confidence)


def _distinct(found: Detections, confidence: float) -> Detections:
    """A ranking keeps each stage's best box for an object; otherwise an object has one."""
    groups = found.class_id if confidence == _RANKED_FROM else np.zeros_like(found.class_id)
    return found[suppress_xyxy(found.xyxy, found.confidence, groups, OVERLAP)]
