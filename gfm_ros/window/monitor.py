"""Keep every tree's status current as observations arrive."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from gfm_ros.detect.observation import Observation
from gfm_ros.orchard.recorder import Recorder
from gfm_ros.times import EPOCH, end_of_day
from gfm_ros.window.assess import TreeStatus, assess, assess_orchard, natural_order


@dataclass(frozen=True)
class Update:
    status: TreeStatus
    settled: bool
    """False while the camera is still on the tree. The first frames of a visit are too few to raise an alert on."""


class Monitor:
    """Methods return the trees that they changed. Time is the latest capture's, or a later one given to `tick`."""

    def __init__(self, recorder: Recorder, *, now: datetime | None = None, dwell: timedelta = timedelta.max) -> None:
        """A camera that stays on one tree is taken to have finished with it after every `dwell`."""
        self._dwell, self._since = dwell, EPOCH
        self._recorder, self._store = recorder, recorder.store
        self._positions = self._store.tree_list()
        self._now = max([now or EPOCH, *(visits[-1].time for visits in self._store.visits().values())])
        self._current: tuple[str, date] | None = None
        self._trees: dict[str, Update] = {}
        self.tick()

    def orchard(self) -> list[Update]:
        return [self._trees[name] for name in sorted(self._trees, key=natural_order)]

    def observe(self, observation: Observation, *, arrived: datetime | None = None) -> list[Update]:
        """Record a frame. Its own tree is judged once the camera has left it, or by `progress`."""
        placed, before = self._recorder.record(observation, arrived=arrived)
        if not placed or placed == before:
            return []
        updates = []
        visit = (placed.tree, placed.time.date()) if placed.tree else None
        if visit and (visit != self._current or placed.time - self._since >= self._dwell):
            updates = self.settle()
            self._current, self._since = visit, placed.time
        self._now = max(self._now, placed.time)
        return updates + (self._refresh(before.tree) if before and before.tree else [])

    def progress(self) -> list[Update]:
        """Judge the tree that the camera is on, by its frames so far."""
        return self._refresh(self._current[0]) if self._current else []

    def settle(self) -> list[Update]:
        """Judge the tree that the camera was on, which it has left."""
        left, self._current = self._current, None
        return self._refresh(left[0]) if left else []

    def tick(self, now: datetime = EPOCH) -> list[Update]:
        """Judge every tree again, as time has passed and others may have added to the store."""
        self._now = max(self._now, now)
        return [update for status in assess_orchard(self._store, self._now) for update in self._note(status)]

    def _refresh(self, tree: str) -> list[Update]:
        # The frame that ended this visit is stored already, and may be the first of the same tree's next.
        visits = self._store.visits(tree=tree, until=end_of_day(self._now, self._store.zone)).get(tree, [])
        return self._note(assess(tree, self._positions.get(tree), visits, self._store.crop, self._now))

    def _note(self, status: TreeStatus) -> list[Update]:
        update = Update(status, settled=not self._current or self._current[0] != status.tree)
        if update == self._trees.get(status.tree):
            return []
        self._trees[status.tree] = update
        return [update]
