"""Find where a tree's present season, or flush, begins."""

import math
from collections.abc import Sequence
from datetime import timedelta
from operator import mul

from gfm_ros.core.crop import Crop
from gfm_ros.core.visit import Visit


def current_cycle(visits: Sequence[Visit], crop: Crop) -> tuple[list[Visit], bool]:
    """Return the usable visits of the latest cycle, and whether it began with the tree falling back to earlier stages.

    Args:
        visits: One tree's, oldest first.
        crop: Gives the length of a season, and the fall in mean stage that begins a new flush.
    """
    if not visits:
        return [], False
    # Stages are spread evenly from 0 to 1, so that a visit's mean stage is its progress.
    stage_progress = [stage / max(1, len(crop.stages) - 1) for stage in range(len(crop.stages))]
    season_start = visits[-1].time - timedelta(days=crop.season_days)
    cycle: list[Visit] = []
    peak = 0.0
    restarted = False
    for visit in visits:
        if visit.objects < crop.min_objects or visit.time <= season_start:
            continue
        progress = sum(map(mul, visit.counts, stage_progress)) / sum(visit.counts)
        sampling_error = 1 / math.sqrt(visit.objects)  # Two standard errors, at most.
        if peak - progress > max(crop.restart_drop, sampling_error):
            cycle = []
            peak = 0.0
            restarted = True
        cycle.append(visit)
        peak = max(peak, progress)
    return cycle, restarted
