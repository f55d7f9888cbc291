"""Give each frame the day of its visit, so that one pass over a tree is one visit even if it crosses midnight.

A pass is a run of frames of one subject with no long gap. It counts for the local day on which it began. The subject is
the tree that a folder, an id or a tag names. Frames that are assigned by pose show several trees at once, and cannot be
cut between two of them, so the camera's whole flight is a subject too.

A frame's day depends only on the frames that were taken before it, and not on the order in which they were stored.
"""

import heapq
from collections.abc import Iterable
from datetime import date, timedelta

from gfm_ros.core.times import day_bounds
from gfm_ros.counting.scene import View
from gfm_ros.store.frames import StoredFrame
from gfm_ros.store.sightings import Sighting
from gfm_ros.store.store import Store

MAX_GAP_US = 30 * 60 * 10**6
"""Frames that are no farther apart are of one pass. It allows for walking round a tree, or changing a battery."""
MAX_OVERRUN_US = 4 * MAX_GAP_US
"""How long a pass may go on after midnight. A camera that was on its subject for as long before midnight is taken to be
fixed, and begins a new visit at midnight."""


class Passes:
    """Keeps the days of a store's frames. Call its methods inside a write transaction.

    A stored frame whose day changes is marked as moved, for `regroup_scenes` to find.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def is_near_midnight(self, time: int) -> bool:
        """Say whether a frame taken at this time could affect a pass that crosses midnight."""
        start, end = day_bounds(self._local_day(time), self._store.zone)
        return time < start + MAX_OVERRUN_US or time >= end - MAX_OVERRUN_US

    def day_of(self, time: int, sightings: Iterable[Sighting]) -> str:
        """Return the day of the visit that a frame belongs to."""
        day = self._local_day(time)
        if any(sighting.decides and self._began_before(day, sighting) for sighting in sightings):
            day -= timedelta(days=1)
        return day.isoformat()

    def add(self, frame_id: str, sightings: list[Sighting]) -> None:
        """Note what a stored frame shows, and move any later frames whose pass it begins earlier."""
        self._store.sightings.add(frame_id, sightings)
        self._update_after(sightings)

    def remove(self, frame_id: str) -> None:
        """Forget what a frame shows, and move any later frames that it linked to the day before."""
        if sightings := self._store.sightings.of_frame(frame_id):
            self._store.sightings.delete(frame_id)
            self._update_after(sightings)

    def _began_before(self, day: date, sighting: Sighting) -> bool:
        """Say whether a sighting on `day` carries on a pass from the day before."""
        midnight, _ = day_bounds(day, self._store.zone)
        if sighting.time >= midnight + MAX_OVERRUN_US:
            return False
        last = self._store.sightings.last(sighting.subject, sighting.time - MAX_GAP_US, sighting.time)
        if not last:
            return False
        last_time, last_day = last
        if last_time >= midnight:
            return last_day != day.isoformat()
        return not self._is_fixed_on(sighting.subject, midnight)

    def _is_fixed_on(self, subject: str, midnight: int) -> bool:
        starts = range(midnight - MAX_OVERRUN_US, midnight, MAX_GAP_US)
        return all(self._store.sightings.last(subject, start, start + MAX_GAP_US) for start in starts)

    def _update_after(self, sightings: Iterable[Sighting]) -> None:
        """Work out the days of the next frames again, in order of time, for as long as they change."""
        waiting = sorted(self._next_frames(sightings))
        while waiting:
            time, frame_id = heapq.heappop(waiting)
            shown = self._store.sightings.of_frame(frame_id)
            if self._store.frames.move_to_day(frame_id, self.day_of(time, shown)):
                for later in self._next_frames(shown):
                    heapq.heappush(waiting, later)

    def _next_frames(self, sightings: Iterable[Sighting]) -> set[tuple[int, str]]:
        """Return the time and id of each subject's next frame that is shortly after midnight."""
        frames = set()
        for subject, time, _ in sightings:
            midnight, _ = day_bounds(self._local_day(time + MAX_OVERRUN_US), self._store.zone)
            frames.update(self._store.sightings.first(subject, max(time + 1, midnight), midnight + MAX_OVERRUN_US))
        return frames

    def _local_day(self, time: int) -> date:
        return self._store.local_time(time).date()


def sightings_in(frame: StoredFrame, view: View) -> list[Sighting]:
    """Return the subjects of a frame, given its tree as corrected."""
    trees = {view.facing, *view.trees} - {""}
    sightings = [Sighting(f"tree {tree}", frame.time, decides=True) for tree in trees]
    if not frame.tree:
        camera = frame.observation.capture.camera
        sightings.append(Sighting(f"camera {camera}", frame.time, decides=not view.by_tag))
    return sightings
