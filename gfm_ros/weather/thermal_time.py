"""Thermal time, the clock that ripening runs on: temperature above a base, summed over time, as in degree-days."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_HOUR_S = 3600
_DAY_S = 86_400
_MIN_READINGS = 48
"""Two days of hourly temperatures. Fewer say too little about the average, so calendar days are used."""
_MAX_RECORD_HOURS = 400 * 24
"""Only this much of the latest record is used. It covers any season, and bounds the work if a date is mistyped."""
_AVERAGE_READINGS = 4 * 7 * 24
"""The latest four weeks of hourly temperatures define an average day."""
_MAX_GAP_HOURS = 24
"""Temperatures are interpolated across a gap up to this long. A longer gap counts as average weather."""
_MIN_RATE = 0.05
"""Thermal time runs at no less than this share of its average rate, so that it always rises and can be inverted."""
_EXTRAPOLATION_HOURS = 7 * 24
"""Before and after the record, thermal time runs at the mean rate of the record's first and last week."""
_HORIZON_S = 4e9
"""How far it is extrapolated: about 127 years, since `np.interp` is constant beyond its last point."""


class ThermalTime:
    """Converts between Unix time and thermal days. A thermal day is the degree-days of one recent average day.

    Without enough temperatures above the base, thermal days are calendar days. Only differences have a meaning.

    Args:
        seconds: (n,): the Unix time of each hourly reading, in rising order.
        temperatures: (n,): °C, or NaN where unknown.
        base: The temperature in °C below which the crop does not develop.
    """

    def __init__(self, seconds: Array | None = None, temperatures: Array | None = None, base: float = 0.0) -> None:
        # The conversion is piecewise linear through these points. It starts as one straight line.
        self._seconds = np.array([-_HORIZON_S, 3 * _HORIZON_S])
        self._days = self._seconds / _DAY_S
        if seconds is None or temperatures is None:
            return
        known = np.isfinite(temperatures)
        if known.sum() < _MIN_READINGS:
            return
        degrees_above_base = np.maximum(temperatures[known] - base, 0)
        average = degrees_above_base[-_AVERAGE_READINGS:].mean()
        if average == 0:
            return
        hours, rates = _hourly_rates(seconds[known], degrees_above_base, average)
        self._seconds, self._days = _accumulate(hours, rates)

    def days(self, seconds: Array) -> Array:
        """Convert Unix times to thermal days, in an array of any shape."""
        return np.interp(seconds, self._seconds, self._days)

    def seconds(self, days: Array) -> Array:
        """Convert thermal days to Unix times, in an array of any shape."""
        return np.interp(days, self._days, self._seconds)


def _hourly_rates(seconds: Array, degrees_above_base: Array, average: float) -> tuple[Array, Array]:
    """Return the Unix time of every hour of the record, and how fast thermal time ran then, with 1 as average."""
    start = max(seconds[0], seconds[-1] - _MAX_RECORD_HOURS * _HOUR_S)
    hours = np.arange(start, seconds[-1] + 1, _HOUR_S)
    rates = np.interp(hours, seconds, degrees_above_base) / average

    next_reading = np.searchsorted(seconds, hours).clip(1, len(seconds) - 1)
    gap_s = seconds[next_reading] - seconds[next_reading - 1]
    rates[gap_s > _MAX_GAP_HOURS * _HOUR_S] = 1
    return hours, np.maximum(rates, _MIN_RATE)


def _accumulate(hours: Array, rates: Array) -> tuple[Array, Array]:
    """Return the hours and the thermal days up to each, with a point added far before them and one far after."""
    days = np.cumsum(rates) / 24
    horizon_days = _HORIZON_S / _DAY_S
    first_day = days[0] - horizon_days * rates[:_EXTRAPOLATION_HOURS].mean()
    last_day = days[-1] + horizon_days * rates[-_EXTRAPOLATION_HOURS:].mean()
    return (
        np.concatenate([[hours[0] - _HORIZON_S], hours, [hours[-1] + _HORIZON_S]]),
        np.concatenate([[first_day], days, [last_day]]),
    )
