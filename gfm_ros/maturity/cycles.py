"""Divide visits into seasons, and a tree's season into flushes: rounds of ripening."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter, mul

from gfm_ros.core.crop import Crop
from gfm_ros.core.visit import Visit

MAX_EARLIER_SEASONS = 10
"""Older seasons say little about a tree that has grown since, and each takes time to fit."""
_CLEAR_FALL = 0.1
"""A difference in progress that two pairs of visits seldom show by chance."""
_YEAR = timedelta(days=365.2425)
_TIME = attrgetter("time")


@dataclass(frozen=True)
class Cycle:
    """One round of a tree's ripening."""

    visits: tuple[Visit, ...] = ()
    """Those that found any object, oldest first."""
    restarted: bool = False
    """It is a later flush of its season: it began with the tree falling back to earlier stages."""


def visits_between(visits: Sequence[Visit], after: datetime, until: datetime) -> Sequence[Visit]:
    """Return those of a tree's visits, which are oldest first, that came after one time and by another."""
    return visits[bisect_right(visits, after, key=_TIME) : bisect_right(visits, until, key=_TIME)]


def earlier_seasons(
    visits: Mapping[str, Sequence[Visit]], present: datetime, crop: Crop
) -> dict[int, dict[str, Cycle]]:
    """Return each tree's first flush around this time of earlier years, by how many years ago."""
    reach = min(timedelta(days=crop.season_days), _YEAR / 2)
    start = present - timedelta(days=crop.season_days)
    older = {name: each for name, each in visits.items() if each and each[0].time <= start}
    seasons = {}
    for years in range(1, MAX_EARLIER_SEASONS + 1):
        then = present - years * _YEAR
        found = {name: visits_between(each, then - reach, min(then + reach, start)) for name, each in older.items()}
        if season := {name: flushes(each, crop)[0] for name, each in found.items() if each}:
            seasons[years] = season
    return seasons


def flushes(visits: Sequence[Visit], crop: Crop, collections: Sequence[datetime] = ()) -> list[Cycle]:
    """Divide one tree's season wherever its mean stage falls by `restart_drop`. There is at least one cycle.

    One odd visit must not start a flush. So there must be two riper visits before the fall and two less ripe ones
    after it, unless the fall is no surprise: the tree was collected, or not seen for over `stale_days`.
    """
    visits = [visit for visit in visits if any(visit.counts)]
    telling = [(visit, objects) for visit in visits if (objects := visit.objects) >= crop.min_objects]
    # Stages are spread evenly from 0 to 1, so that a visit's mean stage is its progress.
    last_stage = max(1, len(crop.stages) - 1)
    stages = range(len(crop.stages))
    progress = [sum(map(mul, visit.counts, stages)) / sum(visit.counts) / last_stage for visit, _ in telling]

    starts = []
    first = 0
    peak = 0.0
    for index, (visit, objects) in enumerate(telling):
        fall = peak - progress[index]
        if fall > crop.restart_drop and fall > 1 / math.sqrt(objects):  # That is two standard errors, at most.
            ripest, after = sorted(progress[first:index])[-2:], progress[index : index + 2]
            confirmed = len(ripest) == len(after) == 2 and min(ripest) - max(after) > _CLEAR_FALL
            if confirmed or _is_fall_expected(telling[index - 1][0], visit, crop, collections):
                starts.append(visits.index(visit))
                first = index
                peak = 0.0
        peak = max(peak, progress[index])
    bounds = zip([0, *starts], [*starts, len(visits)], strict=True)
    return [Cycle(tuple(visits[start:end]), restarted=start > 0) for start, end in bounds]


def _is_fall_expected(before: Visit, after: Visit, crop: Crop, collections: Sequence[datetime]) -> bool:
    if after.time - before.time > timedelta(days=crop.stale_days):
        return True
    return any(before.time.date() <= time.date() and time <= after.time for time in collections)
