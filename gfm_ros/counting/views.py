"""Turn a stored frame into evidence: which of its objects count, and for which tree."""

from gfm_ros.core.detections import Detections
from gfm_ros.counting.scene import View
from gfm_ros.store.frames import StoredFrame
from gfm_ros.trees.assignment import TreeAssigner

_TAG_WEIGHT = 1000.0
"""How many frames' votes on an object's tree a QR tag outweighs: all of them, in practice."""
_ASSUMED_SIDE_PX = 1000
"""The longer side taken for a frame that does not state its size, so that such frames share one scale."""


def countable(frame: StoredFrame) -> Detections:
    """Return the frame's objects that are large enough to be evidence."""
    found = frame.observation.detections
    return found[frame.observation.features.large_enough(found)]


def make_view(frame: StoredFrame, assigner: TreeAssigner, *, index: int = 0) -> View:
    """Return a frame's `countable` objects with their trees, in units of its longer side.

    Args:
        frame: The frame, with its tree as corrected.
        assigner: Finds the trees of a frame that was named for none.
        index: What the scene is to call this frame when it lists its objects.
    """
    found = countable(frame)
    assignment = assigner.assign(frame.observation, found, frame.tree)
    if frame.observation.size:
        width, height = frame.observation.size
        longer_side = max(width, height)
    else:
        width, height = (found.xyxy[:, 2:].max(axis=0, initial=1) + 1).tolist()
        longer_side = _ASSUMED_SIDE_PX
    return View(
        index=index,
        time=frame.time,
        day=frame.day,
        extent=complex(width, height) / longer_side,
        boxes=found.xyxy.astype(float) / longer_side,
        labels=found.class_id,
        scores=found.confidence,
        trees=assignment.trees,
        facing=assignment.facing,
        weight=_TAG_WEIGHT if assignment.by_tag else 1.0,
        follows=frame.follows,
    )
