"""What was seen of one tree on one local day, and what was collected from it."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

_Z_95 = 1.959964
"""The standard normal quantile for a two-sided 95% interval."""


@dataclass(frozen=True)
class Visit:
    """The objects counted on one tree on one local day, and how precise their shares are."""

    time: datetime
    """When its last frame was taken, or when it was counted by hand."""
    frames: int
    """How many frames it is made of."""
    counts: tuple[int, ...]
    """The distinct objects in each of the crop's stages, calibrated if the store has a calibration."""
    crowding: float
    """The mean, over its objects, of the number of objects in the same frame: the size-weighted cluster size."""
    found: int | None = None
    """How many objects the camera found, if `counts` are calibrated."""
    by_hand: bool = False
    """A person counted it. It has no frames, and is never calibrated."""
    day: str = field(default="", compare=False)
    """The local day that it counts for, in ISO form. A pass that crosses midnight counts for the day that it began."""

    @property
    def objects(self) -> int:
        """The sample size behind the shares: the objects found before any calibration, or 0 if none is counted."""
        if self.found is not None and any(self.counts):
            return self.found
        return sum(self.counts)

    def share_from(self, stage: int) -> float:
        """Return the share of objects that are at the stage with this index or at a later one."""
        return sum(self.counts[stage:]) / sum(self.counts)

    def effective_objects(self, likeness: float) -> float:
        """Return the effective sample size, by Kish's design effect with each frame as a cluster.

        Args:
            likeness: The intraclass correlation between the stages of two objects in one frame.
        """
        design_effect = 1 + likeness * (self.crowding - 1)
        return self.objects / design_effect

    def intervals(self, likeness: float) -> list[tuple[float, float]]:
        """Return a 95% interval, as (low, high), for each stage's share. See `effective_objects` for `likeness`."""
        sample_size = self.effective_objects(likeness)
        total = sum(self.counts)
        return [_wilson_interval(count / total, sample_size) for count in self.counts]


class Collection(NamedTuple):
    """A grower's record that a tree was collected."""

    time: datetime
    """With a zone."""
    amount: float | None
    """In the grower's own unit, if they gave one."""


def _wilson_interval(share: float, sample_size: float) -> tuple[float, float]:
    """Return Wilson's 95% score interval for a proportion."""
    z2_over_n = _Z_95**2 / sample_size
    centre = (share + z2_over_n / 2) / (1 + z2_over_n)
    half_width = math.sqrt(z2_over_n * (share * (1 - share) + z2_over_n / 4)) / (1 + z2_over_n)
    # Rounding must not push a bound past the share itself, or outside 0 to 1.
    low = max(0.0, min(share, centre - half_width))
    high = min(1.0, max(share, centre + half_width))
    return low, high
