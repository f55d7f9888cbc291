"""Find what is wrong with a capture, and say what to change. `gfm doctor` and the detector node share this."""

import math
from collections import Counter, deque
from datetime import datetime, timedelta, timezone

import numpy as np

from gfm_ros.core.observation import Observation
from gfm_ros.core.times import in_zone
from gfm_ros.trees.crowns import why_no_rays

WANTED_PX = 16
"""How long an object should be as the network sees it."""
_RECENT = 200


class CaptureCheck:
    """Judges the latest frames that it was given."""

    def __init__(self) -> None:
        self._frames: deque[tuple[list[str], float]] = deque(maxlen=_RECENT)

    def add(self, seen: Observation, now: datetime | None, *, named: bool) -> None:
        """`named` says that the frame's tree is known without its pose. Without `now`, times are not judged."""
        capture, faults = seen.capture, []
        if now and not capture.time:
            faults.append("carry no capture time: set the camera's clock, or give their day with --date")
        elif (
            now
            and capture.time
            and not capture.simulated
            and in_zone(capture.time, timezone.utc) - now > timedelta(days=1)
        ):
            faults.append("are dated in the future: set the camera's clock, or this machine's")
        if seen.features.blurred:
            faults.append("are blurred or blank, and are not evidence: hold still, or use a faster shutter")
        if capture.edited:
            faults.append("were saved by an editor, so their angles are not trusted: use the camera's own files")
        if not (named or seen.features.tags) and (reason := why_no_rays(capture)):
            faults.append(f"name no tree, and {reason}: put them in a folder for each tree, or use tags or a tree id")
        measurable = len(seen.detections) and not seen.features.blurred
        length = np.median(seen.detections.lengths()) * (seen.features.scale or 1) if measurable else math.nan
        self._frames.append((faults, float(length)))

    def findings(self, *, objects: bool = True) -> list[str]:
        """Without `objects`, leave out what depends on the model."""
        frames = list(self._frames)
        faults = Counter(fault for each, _ in frames for fault in each)
        found = [f"{count} of {len(frames)} frames {fault}." for fault, count in faults.most_common()]
        if not objects:
            return found
        lengths = [length for _, length in frames if not math.isnan(length)]
        if lengths and (typical := float(np.median(lengths))) < 0.75 * WANTED_PX:
            found.append(
                f"Objects are about {typical:.0f} px long as the model sees them, and should be {WANTED_PX}: "
                f"come to {typical / WANTED_PX:.0%} of the distance, or zoom in {WANTED_PX / typical:.1f} times."
            )
        elif frames and not lengths:
            found.append(
                "Nothing was found in any frame: come closer or zoom in, or check that the model fits the crop."
            )
        return found


def working_range(seen: Observation, object_mm: float) -> float | None:
    """The distance in metres within which this camera shows such objects large enough."""
    if not (seen.capture.geometry.intrinsics and seen.size and seen.features.scale):
        return None
    return (
        seen.capture.geometry.intrinsics[0]
        * math.hypot(*seen.size)
        * seen.features.scale
        * object_mm
        / 1000
        / WANTED_PX
    )
