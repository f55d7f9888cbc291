"""The time that ripening runs on: warmth summed above a base temperature, or plain days without temperatures."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_HOUR, _DAY = 3600, 86_400
_WEEK_HOURS, _MAX_HOURS, _MAX_GAP_HOURS = 168, 24 * 400, 24
_FAR = 4e9
_SLOWEST = 0.05


class ThermalTime:
    """Counts in days of average warmth. Outside the record, and in its gaps, the weather is taken to be as nearby."""

    def __init__(self, seconds: Array | None = None, temperatures: Array | None = None, base: float = 0.0) -> None:
        self._seconds, self._days = np.array([-_FAR, 3 * _FAR]), np.array([-_FAR, 3 * _FAR]) / _DAY
        if seconds is None or temperatures is None or (known := np.isfinite(temperatures)).sum() < 48:
            return
        seconds, heat = seconds[known], np.maximum(temperatures[known] - base, 0)
        hours = np.arange(max(seconds[0], seconds[-1] - _MAX_HOURS * _HOUR), seconds[-1] + 1, _HOUR)
        if not (usual := heat[-4 * _WEEK_HOURS :].mean()):
            return
        after = np.searchsorted(seconds, hours).clip(1, len(seconds) - 1)
        in_gap = seconds[after] - seconds[after - 1] > _MAX_GAP_HOURS * _HOUR
        pace = np.maximum(np.where(in_gap, 1, np.interp(hours, seconds, heat) / usual), _SLOWEST)
        days = np.cumsum(pace) / 24
        before, beyond = (_FAR / _DAY * each.mean() for each in (pace[:_WEEK_HOURS], pace[-_WEEK_HOURS:]))
        self._seconds = np.concatenate([[hours[0] - _FAR], hours, [hours[-1] + _FAR]])
        self._days = np.concatenate([[days[0] - before], days, [days[-1] + beyond]])

    def days(self, seconds: Array) -> Array:
        return np.interp(seconds, self._seconds, self._days)

    def seconds(self, days: Array) -> Array:
        return np.interp(days, self._days, self._seconds)
