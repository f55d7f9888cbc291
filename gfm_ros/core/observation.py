"""What one frame showed, once its pixels are gone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.capture import Capture
from gfm_ros.core.detections import Detections

MIN_SHARPNESS = 0.215
"""A ratio of edge strengths, below which a frame is blurred. The least sharp of 400 usable photos and renders had
0.23, and a smooth ramp has 1/6."""
MIN_OBJECT_PX = 6.0
"""An object that is shorter than this at the network's input is too small for its stage to be judged."""
MAX_CLOSE_UPS = 6
"""Objects of a frame that are kept as close-ups. More give more evidence, and make the store and report larger."""


@dataclass(frozen=True)
class FrameFeatures:
    """What a frame's pixels say besides their objects. A value that is unknown never counts against the frame."""

    scale: float | None = None
    """Pixels that the network saw for each pixel of the frame."""
    sharpness: float | None = None
    tags: tuple[str, ...] = ()
    """The text of each QR code in the frame."""
    thumbnail: bytes = b""
    """A small JPEG of the whole frame."""
    close_ups: bytes = b""
    """A JPEG of the objects that `close_up_rows` picks, side by side."""

    @property
    def blurred(self) -> bool:
        """Whether the frame is too blurred to be evidence."""
        return self.sharpness is not None and self.sharpness < MIN_SHARPNESS

    def large_enough(self, found: Detections) -> NDArray[np.bool_]:
        """Return an (n,) mask of the objects that the network saw enough pixels of."""
        if not self.scale:
            return np.ones(len(found), bool)
        return found.lengths() * self.scale >= MIN_OBJECT_PX


@dataclass(frozen=True)
class Observation:
    """One frame's capture, objects and features."""

    capture: Capture
    size: tuple[int, int] | None
    """The (width, height) of the upright image."""
    detections: Detections
    model: str = ""
    """The signature of the detector."""
    features: FrameFeatures = FrameFeatures()


def close_up_rows(found: Detections) -> NDArray[np.intp]:
    """Return the rows of the most confident few objects, taking each stage in turn however the stages are numbered."""
    by_stage = np.lexsort((-found.confidence, found.class_id))
    stages = found.class_id[by_stage]
    rank_in_stage = np.arange(len(stages)) - np.searchsorted(stages, stages)
    return by_stage[np.lexsort((by_stage, rank_in_stage))[:MAX_CLOSE_UPS]]
