"""Read a season's counts, visit by visit."""

from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from gfm_ros.core.visit import Visit
from gfm_ros.counting.calibration import Calibration
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.totals import Totals, add_up
from gfm_ros.store.store import Store, time_limit

_OBJECTS_PER_SHOOT = 20
"""The cluster size assumed of a hand count. It is made shoot by shoot, and objects on one shoot are alike."""


class Unassigned(NamedTuple):
    """How many frames, and how many objects, count for no tree."""

    frames: int
    objects: int


def read_totals(counter: ObjectCounter, *, tree: str | None = None, until: datetime | None = None) -> Totals:
    """Return the camera's uncalibrated totals of every tree or of one, from the scenes that had ended by `until`."""
    counter.recount_stale()
    store = counter.store
    return add_up(store.scenes.tallies(time_limit(until), tree), len(store.crop.stages))


def read_visits(
    counter: ObjectCounter, *, tree: str | None = None, until: datetime | None = None
) -> dict[str, list[Visit]]:
    """Return the visits of every tree or of one, oldest first, that had ended by `until`.

    The camera's are calibrated if the season is. A hand count is a visit of its own, even on the same day as one.
    """
    visits = _camera_visits(counter, tree, until)
    store = counter.store
    hand_counts = store.hand_counts.until(time_limit(until), tree)
    for name, time, counts in hand_counts:
        crowding = min(sum(counts), _OBJECTS_PER_SHOOT)
        local_time = store.local_time(time.instant)
        visit = Visit(local_time, 0, counts, crowding, by_hand=True, day=local_time.date().isoformat())
        visits.setdefault(name, []).append(visit)
    for name in {count.tree for count in hand_counts}:
        visits[name].sort(key=attrgetter("time"))
    return visits


def read_unassigned(counter: ObjectCounter) -> Unassigned:
    """Count what belongs to no tree."""
    counter.recount_stale()
    tallies = counter.store.scenes.unassigned_tallies()
    objects = tallies.sums[:, : len(counter.store.crop.stages)].sum()
    return Unassigned(int(tallies.frames.sum()), round(float(objects)))


def read_calibration(store: Store) -> Calibration | None:
    """Return the calibration that applies to the season's counts, if there is one."""
    text = store.settings.get("calibration")
    return Calibration.model_validate_json(text) if text else None


def write_calibration(store: Store, calibration: Calibration | None) -> None:
    """Store a calibration in place of the one before; None removes it."""
    store.settings.set("calibration", calibration.model_dump_json() if calibration else "")


def _camera_visits(counter: ObjectCounter, tree: str | None, until: datetime | None) -> dict[str, list[Visit]]:
    totals = read_totals(counter, tree=tree, until=until)
    calibration = read_calibration(counter.store)
    if calibration:
        counts = calibration.counts(totals)
        found = totals.counts.sum(axis=1).astype(int).tolist()
    else:
        counts = totals.counts
        found = [None] * len(counts)

    columns = (totals.times.tolist(), totals.frames.tolist(), counts.astype(int).tolist(), totals.crowding.tolist())
    rows = zip(totals.trees, totals.days, *columns, found, strict=True)
    visits: dict[str, list[Visit]] = {}
    for name, day, time, frames, by_stage, crowding, objects in rows:
        visit = Visit(counter.store.local_time(time), frames, tuple(by_stage), crowding, objects, day=day)
        visits.setdefault(name, []).append(visit)
    return visits
