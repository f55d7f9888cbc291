"""What many trees' visits say about one stage, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gfm_ros.core.visit import Visit
from gfm_ros.maturity.grid import Array, Rows
from gfm_ros.weather.thermal_time import ThermalTime

_OBJECTS_PER_SHOOT = 25
"""Objects are alike within a shoot. A frame with more than this is taken to show several."""


@dataclass(frozen=True, eq=False)
class Readings:
    """A row for each visit, tree after tree, and oldest first within a tree."""

    lengths: Rows
    """(trees,): how many rows each tree has, which may be none."""
    days: Array
    """Thermal time."""
    shares: Array
    """Of the objects that were at the stage or past it."""
    objects: Array
    effective_objects: Array
    """As many independent objects would say as much."""

    @cached_property
    def starts(self) -> Rows:
        """Each tree's first row."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def trees(self) -> Rows:
        """Each row's tree."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def rows_of(self, trees: Rows) -> Rows:
        """Return the rows of some trees, which must be given in rising order."""
        return np.flatnonzero(np.isin(self.trees, trees))

    def of(self, trees: Rows) -> "Readings":
        """Return the readings of some trees, which must be given in rising order."""
        return self._select(self.lengths[trees], self.rows_of(trees))

    def without_last(self) -> "Readings":
        """Return the readings as they were before each tree's last visit. Every tree must have one."""
        rows = np.delete(np.arange(len(self.days)), self.starts + self.lengths - 1)
        return self._select(self.lengths - 1, rows)

    def _select(self, lengths: Rows, rows: Rows) -> "Readings":
        return Readings(lengths, self.days[rows], self.shares[rows], self.objects[rows], self.effective_objects[rows])

    def batches(self, max_rows: int) -> Iterator[tuple[Rows, Rows]]:
        """Yield trees that have equally many readings, with their (trees, readings) rows. Unseen trees are left out."""
        for length in np.unique(self.lengths[self.lengths > 0]):
            trees = np.flatnonzero(self.lengths == length)
            size = max(1, max_rows // length)
            for start in range(0, len(trees), size):
                batch = trees[start : start + size]
                yield batch, self.starts[batch, None] + np.arange(length)

    def rough_crossings(self, level: float) -> Array:
        """Return about when each tree's share passed a level, or else its nearest visit's time; NaN if it has none."""
        crossings = np.full(len(self.lengths), np.nan)
        for trees, rows in self.batches(len(self.days)):
            # Of all ways to split the visits into those before and those after, take the one that fits best.
            surplus = np.sqrt(self.objects[rows]) * (self.shares[rows] - level)
            split = np.pad(surplus, ((0, 0), (1, 0))).cumsum(axis=1).argmin(axis=1)
            before = rows[:, 0] + np.maximum(split - 1, 0)
            after = rows[:, 0] + np.minimum(split, rows.shape[1] - 1)
            rise = self.shares[after] - self.shares[before]
            part = np.divide(level - self.shares[before], rise, out=np.zeros(len(rise)), where=rise > 0)
            crossings[trees] = self.days[before] + part * (self.days[after] - self.days[before])
        return crossings


def take_readings(
    trees: Sequence[Sequence[Visit]], stages: Sequence[int], likeness: float, clock: ThermalTime
) -> list[Readings]:
    """Return the readings for each of the stages, by index. Every visit must have found some object.

    The effective sample size is Kish's, with `likeness` as the intraclass correlation.
    """
    visits = [visit for tree in trees for visit in tree]
    lengths = np.array([len(tree) for tree in trees], np.intp)
    days = clock.days(np.array([visit.time.timestamp() for visit in visits]))
    counts = np.array([visit.counts for visit in visits] or np.empty((0, 0)), float)
    objects = np.array([visit.objects for visit in visits], float)
    cluster_sizes = np.minimum([visit.crowding for visit in visits], _OBJECTS_PER_SHOOT)
    effective_objects = objects / (1 + likeness * (cluster_sizes - 1))
    return [
        Readings(lengths, days, counts[:, stage:].sum(axis=1) / counts.sum(axis=1), objects, effective_objects)
        for stage in stages
    ]
