"""Keep every tree's status current as observations arrive and time passes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from gfm_ros.core.observation import Observation
from gfm_ros.core.times import EPOCH, end_of_day
from gfm_ros.core.tree import natural_order
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, History, assess
from gfm_ros.maturity.orchard import OrchardForecast

_LINGER = timedelta(seconds=3)
"""A tree that pose or a tag picked may be out of view this long without the camera having left it."""


@dataclass(frozen=True)
class Update:
    status: Assessment
    settled: bool
    """False while a camera is still on the tree. The first frames of a visit are too few to raise an alert on."""


@dataclass
class _Stay:
    since: datetime
    last: datetime


class Monitor:
    """Methods return the trees that they changed. Time is what `tick` is given, or else the latest capture's."""

    def __init__(self, recorder: Recorder, *, now: datetime | None = None, dwell: timedelta = timedelta.max) -> None:
        """A camera that stays on one tree is taken to have finished with it after every `dwell`."""
        self._recorder, self._store, self._dwell, self._words = recorder, recorder.store, dwell, Translator()
        self._live, self.now = now is not None, now or self._store.latest_time() or EPOCH
        self._stays: dict[str, dict[str, _Stay]] = defaultdict(dict)
        """The trees that each camera is on."""
        self._day: date | None = None
        self._trees: dict[str, Update] = {}
        self.reload()

    def orchard(self) -> list[Update]:
        return [self._trees[name] for name in sorted(self._trees, key=natural_order)]

    def observe(self, observation: Observation, *, arrived: datetime | None = None) -> list[Update]:
        """Record a frame. Its trees are judged once the camera has left them, or by `progress`."""
        if not (entry := self._recorder.record(observation, arrived=arrived)) or not entry.changed:
            return []
        updates, time = [], entry.time
        if self._day and time.date() > self._day:
            updates = self.settle() + self.reload()
        self._day = max(self._day or time.date(), time.date())

        stays = self._stays[observation.capture.camera]
        left = [
            name
            for name, stay in stays.items()
            if time.date() != stay.last.date()
            or abs(time - stay.since) >= self._dwell
            or (name not in entry.trees and (entry.named or abs(time - stay.last) > _LINGER))
        ]
        for name in left:
            del stays[name]
        updates += self._refresh(left)
        for name in entry.trees:
            stays.setdefault(name, _Stay(time, time)).last = time
        if not self._live:
            self.now = max(self.now, time)
        return updates + self._refresh([entry.moved_from] if entry.moved_from else [])

    def progress(self) -> list[Update]:
        """Judge the trees that cameras are on, by their frames so far."""
        return self._refresh(self._watched())

    def settle(self) -> list[Update]:
        """Judge the trees that cameras were on, which they have left."""
        left = self._watched()
        self._stays.clear()
        return self._refresh(left)

    def tick(self, now: datetime) -> list[Update]:
        """Judge every tree at a new time, on the same evidence."""
        self.now = now
        return self._note(self._outlook.histories.values())

    def reload(self) -> list[Update]:
        """Read the whole store again, which others may have added to, and learn from all its trees."""
        self._store.refresh()
        self._outlook = OrchardForecast(self._store, until=self._horizon())
        return self.tick(self.now)

    def _horizon(self) -> datetime:
        # In a replay, the frame that ended a visit is stored already, and may be the first of the tree's next.
        return end_of_day(self.now + timedelta(days=36_500 * self._live), self._store.zone)

    def _watched(self) -> list[str]:
        return list(dict.fromkeys(name for stays in self._stays.values() for name in stays))

    def _refresh(self, names: Iterable[str]) -> list[Update]:
        return self._note([self._outlook.revisit(name, self._horizon()) for name in names])

    def _note(self, histories: Iterable[History]) -> list[Update]:
        watched, changed = self._watched(), []
        for history in histories:
            update = Update(assess(history, self._store.crop, self.now, self._words), history.name not in watched)
            if update != self._trees.get(history.name):
                self._trees[history.name] = update
                changed.append(update)
        return changed
