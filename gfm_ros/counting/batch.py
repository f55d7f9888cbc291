"""Find the strays of a batch: the few frames whose clock was wrong, going by the dates of the others.

Nothing but the batch itself is used, so a batch as a whole may have any date. When in doubt, a frame is no stray.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import pairwise

from gfm_ros.core.capture import Capture
from gfm_ros.core.times import in_zone

FAR_DAYS = 20
"""A gap that parts a frame from the rest. A clock that is a month off clears it even if the batch spans a week, and a
late round of visits does not."""
MAX_STRAYS = 5
"""More frames than this that are far from the rest are taken for real visits."""
_MIN_OTHERS_PER_STRAY = 3
"""The rest must outnumber the strays this many times, for it to be clear which dates are the wrong ones."""
_GAP_FACTOR = 2
"""A stray is also this many times as far from the rest as they are from each other, as between an archive's seasons."""
_SERIES_GROUPS = 3
"""This many separate groups on one side of the rest are a sparse record, as of a tree that was seen once a year."""


@dataclass
class _Day:
    """A batch's frames of one date."""

    first: datetime
    last: datetime
    frames: int = 0
    doubtful: dict[str, Capture] = field(default_factory=dict)
    """By id: the first few whose date is only their camera's word."""
    trusted: bool = False
    """The user or an earlier batch has vouched for this date."""


class Batch:
    """The dates of the frames of one survey, or of one replayed source. Its memory grows only with their days."""

    def __init__(self) -> None:
        self._days: dict[int, _Day] = {}
        """By ordinal."""
        self._stray_days: set[int] | None = None
        """None when they must be worked out again."""

    def add(self, time: datetime, zone: tzinfo, doubtful: Capture | None) -> None:
        """Note a frame's time, which is in `zone` if it has none, and its capture unless that time is trusted."""
        ordinal = time.toordinal()
        if ordinal not in self._days:
            self._days[ordinal] = _Day(time, time)
        day = self._days[ordinal]
        if doubtful and doubtful.id in day.doubtful:
            return
        if _is_before(time, day.first, zone):
            day.first = time
        elif _is_before(day.last, time, zone):
            day.last = time
        day.frames += 1
        if not doubtful:
            day.trusted = True
        elif len(day.doubtful) < MAX_STRAYS:
            day.doubtful[doubtful.id] = doubtful
        # Beyond this number, more frames on a day cannot change which days are strays.
        if day.frames <= _MIN_OTHERS_PER_STRAY * MAX_STRAYS:
            self._stray_days = None

    def __len__(self) -> int:
        return sum(day.frames for day in self._days.values())

    def strays(self) -> list[Capture]:
        """Return the strays, going by the frames so far."""
        return [capture for day in sorted(self._find_stray_days()) for capture in self._days[day].doubtful.values()]

    def period(self, zone: tzinfo) -> tuple[datetime, datetime] | None:
        """Return the first and last time of the frames that are not strays, or None if there are no frames."""
        days = self._days.keys() - self._find_stray_days()
        if not days:
            return None
        return in_zone(self._days[min(days)].first, zone), in_zone(self._days[max(days)].last, zone)

    def _find_stray_days(self) -> set[int]:
        if self._stray_days is None:
            outlying = outlying_days({ordinal: day.frames for ordinal, day in self._days.items()})
            self._stray_days = {ordinal for ordinal in outlying if not self._days[ordinal].trusted}
        return self._stray_days


def outlying_days(frames: Mapping[int, int]) -> list[int]:
    """Return the days of a few frames that are far from the rest, given the number of frames by day number."""

    def size(days: Sequence[int]) -> int:
        return sum(frames[day] for day in days)

    if not frames:
        return []
    days = sorted(frames)
    groups = _split_at_gaps(days, FAR_DAYS)
    largest = max(map(size, groups))
    main_days = [day for group in groups if not _is_few(size(group), largest) for day in group]
    longest_gap = max((later - earlier for earlier, later in pairwise(main_days)), default=0)

    groups = _split_at_gaps(days, max(FAR_DAYS, _GAP_FACTOR * longest_gap))
    main = next(index for index, group in enumerate(groups) if main_days[0] in group)
    before, after = groups[:main], groups[main + 1 :]
    if max(len(before), len(after)) >= _SERIES_GROUPS:
        return []
    outlying = [day for group in before + after for day in group]
    return outlying if _is_few(size(outlying), size(groups[main])) else []


def _is_before(first: datetime, second: datetime, zone: tzinfo) -> bool:
    if bool(first.tzinfo) == bool(second.tzinfo):
        return first < second
    return in_zone(first, zone) < in_zone(second, zone)


def _is_few(frames: int, others: int) -> bool:
    return frames <= MAX_STRAYS and _MIN_OTHERS_PER_STRAY * frames <= others


def _split_at_gaps(days: Sequence[int], max_gap: int) -> list[list[int]]:
    groups = [[days[0]]]
    for earlier, later in pairwise(days):
        if later - earlier > max_gap:
            groups.append([])
        groups[-1].append(later)
    return groups
