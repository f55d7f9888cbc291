"""Give each frame of a batch its time, and set aside those whose date cannot be right."""

from collections import Counter
from dataclasses import replace
from datetime import date, datetime

from gfm_ros.core.capture import Capture
from gfm_ros.core.times import NOON, from_microseconds, to_microseconds, to_timestamp
from gfm_ros.counting.batch import Batch
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.store.frames import DateCheck, StoredFrame


class FrameDater:
    """Chooses the times of one recorder's frames. Call its methods inside a write transaction.

    Args:
        counter: Counts into the season's store.
        day: The day of frames that carry no capture time.
        redate: Move such frames to `day` even if they are stored already, and strays too.
        notes: Gets endings for the sentence "These frames ...".

    Attributes:
        default_time: Noon on `day`, without a zone.
        zone_note: A sentence that says which zone the season took from these frames, if it took one.
    """

    def __init__(self, counter: ObjectCounter, day: date | None, redate: bool, notes: Counter[str]) -> None:
        self.default_time = datetime.combine(day, NOON) if day else None
        self.zone_note = ""
        self._counter = counter
        self._store = counter.store
        self._new_time = self.default_time if redate else None
        self._notes = notes
        self._batch = Batch()
        self._former_strays: set[str] = set()
        """The ids of the batch's frames that an earlier batch set aside, and that still have their camera's date."""
        self._latest_finished: datetime | None = None

    def latest(self) -> datetime | None:
        """Return the latest time that was chosen, leaving out those that look like strays so far."""
        period = self._batch.period(self._store.zone)
        times = [time for time in (self._latest_finished, period[1] if period else None) if time]
        return max(times).astimezone(self._store.zone) if times else None

    def choose(
        self, capture: Capture, stored: StoredFrame | None, arrived: datetime | None
    ) -> tuple[datetime, DateCheck] | None:
        """Return a frame's time and what is known of its date, or None if it has no time.

        The time has no zone if it is only a reading of the orchard's clock.
        """
        check = stored.date_check if stored else DateCheck.UNCHECKED
        if check is DateCheck.STRAY and self._new_time:
            check = DateCheck.REDATED
        own_time = None if check is DateCheck.REDATED else capture.time
        time = own_time or self._time_for_undated(stored, arrived)
        if not time:
            return None
        if own_time and self._store.adopt_zone(own_time):
            self.zone_note = (
                f"The season's time zone is {self._store.zone}, going by the UTC offset of {capture.source}. "
                "'gfm correct --timezone' changes it."
            )
        if check in {DateCheck.STRAY, DateCheck.CONFIRMED}:
            self._former_strays.add(capture.id)
        is_doubtful = own_time is not None and check in {DateCheck.UNCHECKED, DateCheck.STRAY}
        self._batch.add(time, self._store.zone, capture if is_doubtful else None)
        return time, check

    def finish(self) -> bool:
        """Judge the batch's dates, and begin another batch. Return whether the season's evidence has changed."""
        strays = self._batch.strays()
        stray_ids = {capture.id for capture in strays}
        fitting_ids = self._former_strays - stray_ids
        # Frames that were once strays are redated only when they are surveyed alone, since they may well be right.
        if self._new_time and fitting_ids and len(fitting_ids) == len(self._batch):
            stray_ids, fitting_ids = fitting_ids, set()
            self._batch = Batch()

        changes = [self._mark(frame_id, DateCheck.CONFIRMED) for frame_id in fitting_ids]
        if self._new_time:
            changes += [self._redate(frame_id, self._new_time) for frame_id in stray_ids]
        elif strays:
            changes += [self._mark(frame_id, DateCheck.STRAY) for frame_id in stray_ids]
            self._notes[_stray_note(strays)] += len(strays)
        if period := self._batch.period(self._store.zone):
            self._store.frames.accept_dates(*map(to_microseconds, period))

        self._latest_finished = self.latest()
        if self._new_time and stray_ids:
            redated = self._new_time.replace(tzinfo=self._store.zone)
            self._latest_finished = max(self._latest_finished or redated, redated)
        self._batch, self._former_strays = Batch(), set()
        return any(changes)

    def _mark(self, frame_id: str, check: DateCheck) -> bool:
        """Store what is known of a frame's date, and say whether that is news."""
        frame = self._store.frames.get(frame_id)
        if not frame or frame.date_check is check:
            return False
        self._counter.update(replace(frame, date_check=check))
        return True

    def _redate(self, frame_id: str, time: datetime) -> bool:
        frame = self._store.frames.get(frame_id)
        if not frame:
            return False
        instant, wall_clock = to_timestamp(time, self._store.zone)
        self._counter.update(replace(frame, time=instant, wall_clock=wall_clock, date_check=DateCheck.REDATED))
        return True

    def _time_for_undated(self, stored: StoredFrame | None, arrived: datetime | None) -> datetime | None:
        if self.default_time and (self._new_time or not stored):
            return self.default_time
        if stored:
            if self.default_time and self._store.local_time(stored.time).date() == self.default_time.date():
                return self.default_time
            if self.default_time:
                self._notes["were stored before under another date and keep it; 'gfm survey --redate' moves them"] += 1
            return _stated_time(stored)
        if arrived:
            self._notes["carry no capture time and were dated as they arrived; set 'date' if they are older"] += 1
        return arrived


def _stated_time(frame: StoredFrame) -> datetime:
    """Return a stored frame's time as it came: with a zone, or as a reading of a clock."""
    if frame.wall_clock is None:
        return from_microseconds(frame.time)
    return from_microseconds(frame.wall_clock).replace(tzinfo=None)


def _stray_note(strays: list[Capture]) -> str:
    names = ", ".join(f"{capture.source} ({capture.time:%Y-%m-%d})" for capture in strays)
    return (
        f"are dated far from the rest, and are kept but not counted: {names}. If the camera's clock was wrong, survey "
        "them again with '--date YYYY-MM-DD --redate'; if it was right, survey them on their own"
    )
