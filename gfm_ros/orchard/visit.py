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
    """For each of the crop's stages."""
    crowding: float
    """The number of objects in the frame of the average object."""

    @property
    def objects(self) -> int:
        return sum(self.counts)

    def share_from(self, stage: int) -> float:
        """The share at this stage or a later one."""
        return sum(self.counts[stage:]) / self.objects

    def effective_objects(self, likeness: float) -> float:
        """How many independent objects would say as much, by Kish's design effect with a frame as the cluster."""
        return self.objects / (1 + likeness * (self.crowding - 1))

    def intervals(self, likeness: float) -> list[tuple[float, float]]:
        """Wilson's 95% interval for each stage's share."""
        spread = _Z_95**2 / self.effective_objects(likeness)
        bounds = []
        for count in self.counts:
            share = count / self.objects
            middle = (share + spread / 2) / (1 + spread)
            half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
            bounds.append((max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))))
        return bounds
