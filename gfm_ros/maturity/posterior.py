"""Turn the posteriors of a crossing into what is published: quantiles, ranges, and each visit's chance of misfit."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import repeat
from statistics import NormalDist

import numpy as np

from gfm_ros.core.times import DAY_S
from gfm_ros.maturity import grid
from gfm_ros.maturity.belief import LEVELS, Event, TimeRange
from gfm_ros.maturity.crossing import Crossing, Evidence
from gfm_ros.maturity.grid import Array, Mask, Rows
from gfm_ros.maturity.readings import Readings
from gfm_ros.weather.thermal_time import ThermalTime

MAX_RANGE_DAYS = 21
"""A wider range is no use to a grower, so none is given."""
_SHAPE_ERROR = 1.2
"""Trees whose durations differ also differ in shape. That adds a standard error of this many days for each day from
the nearest visit, times the variance of the logarithm of the durations."""
_PLANNING_DAYS = 10.0
"""The likely time is the median when an outcome counts for 1/e as much with each such period after the last visit.
A forecast that is late loses the crop, where one that is early is put right by the next visit."""

_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
_EARLIEST, _MEDIAN, _LATEST = (LEVELS.index(level) for level in (0.1, 0.5, 0.9))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of one crossing, for each of some trees."""

    days: Array
    """(trees, `LEVELS`): quantiles in thermal time."""
    last_visits: Array
    """(trees,), in thermal time. Infinite for a tree that has none."""
    last_shares: Array
    """(trees,): the fitted share then."""
    misfits: Array
    """(readings,): the chance that each visit is a misfit."""

    def update(self, trees: Rows, rows: Rows, refitted: "Posterior") -> None:
        """Take a new fit of some trees, whose readings are these rows."""
        self.days[trees] = refitted.days
        self.last_shares[trees] = refitted.last_shares
        self.misfits[rows] = refitted.misfits

    def events(self, clock: ThermalTime, zone: tzinfo, informed: Mask, thin: Mask, paced: bool) -> list[Event]:
        """Return each tree's event. Only those that are `informed` get a range, to the minute."""
        seconds = clock.seconds(self.days)
        earliest, latest = seconds[:, _EARLIEST], seconds[:, _LATEST]
        seen = np.where(np.isfinite(self.last_visits), clock.seconds(self.last_visits), np.inf)
        likely = _time_to_plan_for(seconds, seen).clip(earliest, latest)
        bounds = 60 * (np.column_stack([earliest, likely, latest]) / 60).round()
        useful = informed & (latest - earliest <= MAX_RANGE_DAYS * DAY_S)
        ranges = [
            TimeRange(*[datetime.fromtimestamp(time, zone) for time in times]) if has_range else None
            for times, has_range in zip(bounds.tolist(), useful.tolist(), strict=True)
        ]
        columns = seconds.tolist(), ranges, seen.tolist(), self.last_shares.tolist(), repeat(paced), thin.tolist()
        return list(map(Event, *columns))


def summarise(masses: Array, evidence: Evidence, readings: Readings, crossing: Crossing) -> Posterior:
    """Return what follows from (trees, cells) posteriors, with the quantiles widened for the error of the shape."""
    days = evidence.pivots[:, None] + grid.quantiles(masses, np.array(LEVELS))
    medians = days[:, [_MEDIAN]]
    seen = readings.lengths > 0
    nearest = np.zeros(len(days))
    nearest[seen] = np.minimum.reduceat(np.abs(readings.days - medians[readings.trees, 0]), readings.starts[seen])
    shape_errors = _SHAPE_ERROR * crossing.durations.log_spread**2 * nearest[:, None]
    days = medians + np.sign(_SCORES) * np.hypot(days - medians, _SCORES * shape_errors)

    last_visits = np.full(len(days), np.inf)
    last_visits[seen] = readings.days[(readings.starts + readings.lengths - 1)[seen]]
    misfits = np.einsum("rc,rc->r", evidence.misfits, masses.astype(np.float32)[readings.trees])
    return Posterior(days, last_visits, (masses * evidence.last_shares).sum(axis=1), misfits)


def _time_to_plan_for(quantiles: Array, last_visits: Array) -> Array:
    """Return the weighted median of each row of Unix times. It is the plain median if the range is narrow or past."""
    middles = (quantiles[:, :-1] + quantiles[:, 1:]) / 2
    days_ahead = np.maximum(middles - last_visits[:, None], 0) / DAY_S
    weights = grid.normalised(np.diff(LEVELS) * np.exp((days_ahead[:, :1] - days_ahead) / _PLANNING_DAYS))
    parts_passed = (0.5 - np.cumsum(weights, axis=1) + weights) / np.maximum(weights, np.finfo(float).tiny)
    return quantiles[:, 0] + (parts_passed.clip(0, 1) * np.diff(quantiles, axis=1)).sum(axis=1)
