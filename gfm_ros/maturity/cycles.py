"""Find where a tree's present season, or flush, begins."""

import math
from collections.abc import Sequence
from datetime import timedelta
from operator import mul

from gfm_ros.core.crop import Crop
from gfm_ros.core.visit import Visit


def current_cycle(visits: Sequence[Visit], crop: Crop) -> tuple[list[Visit], bool]:
    """The usable visits of the latest cycle, and whether it began with the tree falling back to earlier stages."""
    steps = [stage / max(1, len(crop.stages) - 1) for stage in range(len(crop.stages))]
    since = visits[-1].time - timedelta(days=crop.season_days) if visits else None
    cycle: list[Visit] = []
    farthest, restarted = 0.0, False
    for visit in visits:
        if visit.objects < crop.min_objects or (since and visit.time <= since):
            continue
        progress = sum(map(mul, visit.counts, steps)) / sum(visit.counts)
        if farthest - progress > crop.restart_drop and farthest - progress > 1 / math.sqrt(visit.objects):
            cycle, farthest, restarted = [], 0.0, True
        cycle.append(visit)
        farthest = max(farthest, progress)
    return cycle, restarted
