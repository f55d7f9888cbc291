"""What was seen of one tree on one local day."""

import math
from dataclasses import dataclass
from datetime import datetime

_Z_95 = 1.959964


@dataclass(frozen=True)
class Visit:
    time: datetime
    """When its last frame was taken."""
    frames: int
    counts: tuple[int, ...]
    """Distinct objects in each of the crop's stages, calibrated if the store is."""
    crowding: float
    """The number of objects in the frame of the average object."""
    found: int | None = None
    """How many the camera found, if the counts are calibrated."""

    @property
    def objects(self) -> int:
        """How many objects the shares rest on."""
        return self.found if self.found is not None and any(self.counts) else sum(self.counts)

    def share_from(self, stage: int) -> float:
        """The share at this stage or a later one."""
        return sum(self.counts[stage:]) / sum(self.counts)

    def effective_objects(self, likeness: float) -> float:
        """How many independent objects would say as much, by Kish's design effect with a frame as the cluster."""
        return self.objects / (1 + likeness * (self.crowding - 1))

    def intervals(self, likeness: float) -> list[tuple[float, float]]:
        """Wilson's 95% interval for each stage's share."""
        spread = _Z_95**2 / self.effective_objects(likeness)
        bounds = []
        for count in self.counts:
            share = count / sum(self.counts)
            middle = (share + spread / 2) / (1 + spread)
            half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
            bounds.append((max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))))
        return bounds
