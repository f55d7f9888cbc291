"""Divide visits into seasons, and a tree's season into flushes: rounds of ripening."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter, mul
from typing import NamedTuple

from gfm_ros.core.crop import Crop
from gfm_ros.core.times import YEAR
from gfm_ros.core.visit import Visit

MAX_EARLIER_SEASONS = 10
"""Older seasons say little about a tree that has grown since, and each takes time to fit."""
_CLEAR_FALL = 0.1
"""A difference in progress that two pairs of visits seldom show by chance."""
_OVER = 0.7
"""The progress of a tree that has about finished, and may well begin again while nobody is looking."""
_SMALL_VISIT = 0.3
"""A visit with under this fraction of the last one's objects may show just one odd shoot."""
_TIME = attrgetter("time")


@dataclass(frozen=True)
class Cycle:
    """One round of a tree's ripening."""

    visits: tuple[Visit, ...] = ()
    """Those that found any object, oldest first."""
    restarted: bool = False
    """It is a later flush of its season: it began with the tree falling back to earlier stages."""


class _Step(NamedTuple):
    visit: Visit
    objects: int
    progress: float


def visits_between(visits: Sequence[Visit], after: datetime, until: datetime) -> Sequence[Visit]:
    """Return those of a tree's visits, which are oldest first, that came after one time and by another."""
    return visits[bisect_right(visits, after, key=_TIME) : bisect_right(visits, until, key=_TIME)]


def earlier_seasons(
    visits: Mapping[str, Sequence[Visit]], present: datetime, crop: Crop
) -> dict[int, dict[str, Cycle]]:
    """Return each tree's first flush around this time of earlier years, by how many years ago."""
    reach = min(timedelta(days=crop.season_days), YEAR / 2)
    start = present - timedelta(days=crop.season_days)
    older = {name: each for name, each in visits.items() if each and each[0].time <= start}
    seasons = {}
    for years in range(1, MAX_EARLIER_SEASONS + 1):
        then = present - years * YEAR
        found = {name: visits_between(each, then - reach, min(then + reach, start)) for name, each in older.items()}
        if season := {name: flushes(each, crop)[0] for name, each in found.items() if each}:
            seasons[years] = season
    return seasons


def flushes(visits: Sequence[Visit], crop: Crop, collections: Sequence[datetime] = ()) -> list[Cycle]:
    """Divide one tree's season wherever it begins to ripen afresh. There is at least one cycle."""
    visits = [visit for visit in visits if any(visit.counts)]
    # Stages are spread evenly from 0 to 1, so that a visit's mean stage is its progress.
    last_stage = max(1, len(crop.stages) - 1)
    stages = range(len(crop.stages))
    steps = [
        _Step(visit, objects, sum(map(mul, visit.counts, stages)) / sum(visit.counts) / last_stage)
        for visit in visits
        if (objects := visit.objects) >= crop.min_objects
    ]

    starts = []
    first = 0
    peak = 0.0
    for index, step in enumerate(steps):
        may_restart = peak - step.progress > crop.restart_drop or (collections and index > first)
        if may_restart and _begins_flush(steps[first:index], steps[index : index + 2], crop, collections):
            starts.append(visits.index(step.visit))
            first = index
            collections = [time for time in collections if time > step.visit.time]
            peak = 0.0
        peak = max(peak, step.progress)
    bounds = zip([0, *starts], [*starts, len(visits)], strict=True)
    return [Cycle(tuple(visits[start:end]), restarted=start > 0) for start, end in bounds]


def _begins_flush(before: list[_Step], after: list[_Step], crop: Crop, collections: Sequence[datetime]) -> bool:
    """Say whether the first of the next one or two visits begins a flush. One odd visit must not.

    Args:
        before: The present flush so far.
        after: The visit in question, and the next if there is one.
        crop: Gives the fall that it takes.
        collections: When the tree was collected since the present flush began, oldest first.
    """
    step, last = after[0], before[-1]
    stale = timedelta(days=crop.stale_days)
    collected = [time for time in collections if time <= step.visit.time]
    # A window that never closes is ended by picking, after which ripe objects are new ones.
    was_picked = bool(collected) and crop.target == crop.stages[-1]
    if was_picked and step.visit.time - collected[-1] > stale:
        return True

    ripest = sorted(each.progress for each in before)[-2:]
    sampling_error = 1 / math.sqrt(step.objects)  # Two standard errors, at most.
    if ripest[-1] - step.progress <= max(_CLEAR_FALL if was_picked else crop.restart_drop, sampling_error):
        return False
    if len(ripest) == len(after) == 2 and ripest[0] - max(each.progress for each in after) > _CLEAR_FALL:
        return True

    # One visit is enough if the fall is no surprise, the visit is not a small one, and the next does not undo it.
    was_over = last.progress >= _OVER and step.visit.time - last.visit.time > stale
    is_small = step.objects < _SMALL_VISIT * last.objects
    next_step = after[-1]
    is_undone = ripest[-1] - next_step.progress <= _CLEAR_FALL and next_step.visit.time - step.visit.time <= stale
    return (bool(collected) or was_over) and not is_small and not is_undone
