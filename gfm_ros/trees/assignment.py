"""Turn a stored frame into evidence: which of its objects count, and for which tree."""

from functools import cached_property

import numpy as np

from gfm_ros.core.observation import Observation
from gfm_ros.core.tree import TreeList
from gfm_ros.counting.scene import View
from gfm_ros.trees.crowns import CrownIndex
from gfm_ros.trees.naming import TreeNamer

_TAG_WEIGHT = 1000.0


class TreeAssigner:
    """A tree that was named wins, then a lone QR tag, then the camera's pose."""

    def __init__(self, trees: TreeList, object_mm: float | None = None) -> None:
        self.trees, self.namer, self._object_mm = trees, TreeNamer(trees), object_mm

    @cached_property
    def crowns(self) -> CrownIndex:
        return CrownIndex(self.trees, self._object_mm)

    def view(self, seen: Observation, tree: str | None, time: int, day: str, *, follows: bool) -> View:
        found = seen.detections[seen.features.large_enough(seen.detections)]
        width, height = seen.size or (found.xyxy[:, 2:].max(axis=0, initial=1) + 1).tolist()
        longer = max(width, height) if seen.size else 1000
        tags = [] if tree else self.namer.tagged(seen.features.tags)
        trees = [tree or (tags[0] if len(tags) == 1 else "")] * (len(found) + 1)
        if not trees[0] and seen.size and seen.capture.position:
            middles = np.vstack([(found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2, [width / 2, height / 2]])
            trees = self.crowns.trees_at(seen.capture, seen.size, middles, np.append(found.lengths() + 0.01, np.nan))
        return View(
            time=time,
            day=day,
            extent=complex(width, height) / longer,
            boxes=found.xyxy.astype(float) / longer,
            labels=found.class_id,
            scores=found.confidence,
            trees=trees[:-1],
            facing=trees[-1],
            weight=_TAG_WEIGHT if len(tags) == 1 else 1.0,
            follows=follows,
        )
