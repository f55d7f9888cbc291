"""Thermal time, the clock that ripening runs on: temperature above a base, summed over time, as in degree-days."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.times import DAY_S

Array = NDArray[np.floating]

_MIN_READINGS = 48
"""Two days of hourly temperatures. Fewer say too little about the average, so calendar days are used."""
_MAX_GAP_S = DAY_S
"""Temperatures are interpolated across a gap up to this long. A longer gap counts as average weather."""
_MIN_RATE = 0.1
"""Thermal time runs at no less than this share of its average rate, so that it always rises and can be inverted."""
_RECENT_READINGS = 7 * 24
"""After the record, thermal time first goes on at the mean rate of these last readings."""
_PERSISTENCE_S = 7 * DAY_S
"""It does so for this long, which is about how long a spell of weather lasts, and then at the average rate."""
_HORIZON_S = 2e10
"""How far it is extrapolated: centuries, since `np.interp` is constant beyond its last point."""


class ThermalTime:
    """Converts between Unix time and thermal days. A thermal day is the degree-days of an average day of the season.

    Without enough temperatures above the base, thermal days are calendar days. Only differences have a meaning.

    Args:
        seconds: (n,): the Unix time of each hourly reading, in rising order.
        temperatures: (n,): °C, or NaN where unknown.
        base: The temperature in °C below which the crop does not develop.
        seasons: The first and last Unix time of each period whose weather makes the average day.
    """

    def __init__(
        self,
        seconds: Array | None = None,
        temperatures: Array | None = None,
        base: float = 0.0,
        seasons: Sequence[tuple[float, float]] = (),
    ) -> None:
        # The conversion is piecewise linear through these points. It starts as one straight line.
        self._seconds: Array = np.array([-_HORIZON_S, _HORIZON_S])
        self._days = self._seconds / DAY_S
        if seconds is None or temperatures is None:
            return
        known = np.isfinite(temperatures)
        seconds, degrees_above_base = seconds[known], np.maximum(temperatures[known] - base, 0)
        in_season = np.zeros(len(seconds), bool)
        for first, last in seasons:
            in_season |= (seconds >= first) & (seconds <= last)
        if in_season.sum() < _MIN_READINGS or not degrees_above_base[in_season].any():
            return

        rates = np.maximum(degrees_above_base / degrees_above_base[in_season].mean(), _MIN_RATE)
        between = np.where(np.diff(seconds) > _MAX_GAP_S, 1, (rates[:-1] + rates[1:]) / 2)
        self._seconds = np.concatenate([[-_HORIZON_S], seconds, [seconds[-1] + _PERSISTENCE_S, _HORIZON_S]])
        all_rates = np.concatenate([[1], between, [rates[-_RECENT_READINGS:].mean(), 1]])
        self._days = np.cumsum(np.append(-_HORIZON_S, all_rates * np.diff(self._seconds))) / DAY_S

    def days(self, seconds: Array) -> Array:
        """Convert Unix times to thermal days, in an array of any shape."""
        return np.interp(seconds, self._seconds, self._days)

    def seconds(self, days: Array) -> Array:
        """Convert thermal days to Unix times, in an array of any shape."""
        return np.interp(days, self._days, self._seconds)

    def covers(self, seconds: Array) -> NDArray[np.bool_]:
        """Mark the Unix times at which the temperature is known."""
        after = np.searchsorted(self._seconds, seconds)
        return self._seconds[after] - self._seconds[after - 1] <= _MAX_GAP_S
