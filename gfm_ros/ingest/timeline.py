"""The recent history of a value that changes, such as a position or a tree id. Times are in nanoseconds."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_MAX_SAMPLES = 20_000
"""Bounds the memory of a long run. It holds 100 s of an IMU at 200 Hz, far longer than an image is delayed."""
_SAMPLES_TO_DROP = _MAX_SAMPLES // 4
"""A full timeline drops this many at once, so that its lists are seldom moved."""


@dataclass(frozen=True)
class Bracket(Generic[T]):
    """The samples on either side of a time, to interpolate between."""

    before: T
    after: T
    """The same as `before` if there is no usable later sample."""
    fraction: float = 0.0
    """Where the time lies, from 0 at `before` to 1 at `after`."""
    held_s: float = 0.0
    """The age of `before` if there is no usable later sample, and otherwise 0."""


class Timeline(Generic[T]):
    """Samples in time order. Each holds until the next, and a sample of None says that the value is unknown."""

    def __init__(self) -> None:
        self._times: list[int] = []
        self._values: list[T | None] = []

    def add(self, time: int, value: T | None) -> None:
        """Insert a sample. Samples may arrive in any order."""
        index = bisect_right(self._times, time)
        self._times.insert(index, time)
        self._values.insert(index, value)
        if len(self._times) > _MAX_SAMPLES:
            # Drop the end that is farther from the new sample. After a clock has jumped back, that is the later end.
            in_later_half = index > _MAX_SAMPLES // 2
            dropped = slice(_SAMPLES_TO_DROP) if in_later_half else slice(-_SAMPLES_TO_DROP, None)
            del self._times[dropped]
            del self._values[dropped]

    def reaches(self, time: int) -> bool:
        """Return whether there is a sample at this time or later."""
        return len(self._times) > 0 and self._times[-1] >= time

    def at(self, time: int) -> T | None:
        """Return the last sample at or before this time, however old it is."""
        index = bisect_right(self._times, time) - 1
        return self._values[index] if index >= 0 else None

    def latest(self) -> T | None:
        """Return the sample that has the latest time."""
        return self._values[-1] if self._values else None

    def around(self, time: int, max_gap: int) -> Bracket[T] | None:
        """Return the samples on either side of a time, or None if there is no usable one at or before it.

        A sample is usable if it is not None and lies within `max_gap` of the time.
        """
        index = bisect_right(self._times, time) - 1
        if index < 0:
            return None
        before = self._values[index]
        age = time - self._times[index]
        if before is None or age > max_gap:
            return None
        if index + 1 < len(self._times):
            after = self._values[index + 1]
            time_to_next = self._times[index + 1] - time
            if after is not None and time_to_next <= max_gap:
                return Bracket(before, after, fraction=age / (age + time_to_next))
        return Bracket(before, before, held_s=age / 1e9)
