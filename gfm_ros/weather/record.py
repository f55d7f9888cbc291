"""A season's hourly weather, and what it means for ripening, collecting and spraying."""

from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.crop import Spraying
from gfm_ros.core.weather import HOUR
from gfm_ros.store.store import Store
from gfm_ros.weather.thermal_time import ThermalTime

_HOUR_S = HOUR.total_seconds()
_TRACE_RAIN_MM = 0.1
"""An hour with less rain is taken to be dry enough for spraying."""


class WeatherRecord:
    """The weather, past and forecast, as it was stored when this was made."""

    def __init__(self, store: Store) -> None:
        self._crop = store.crop
        self._zone = store.zone
        with store.transaction():
            self._hours = store.weather.hours()
            self._receptive = store.weather.receptive_periods()
        self._wet_hour_ends = self._hours.ends[self._hours.rain >= self._crop.rain_mm]

    def thermal_time(self) -> ThermalTime:
        """Return the time scale that the crop ripens on."""
        return ThermalTime(self._hours.ends, self._hours.temperature, self._crop.base_temperature)

    def first_rain(self, start: datetime, end: datetime) -> datetime | None:
        """Return the beginning of the first hour between two times that has enough rain to spoil a window."""
        index = np.searchsorted(self._wet_hour_ends, start.timestamp(), "right")
        if index == len(self._wet_hour_ends) or self._wet_hour_ends[index] - _HOUR_S >= end.timestamp():
            return None
        return datetime.fromtimestamp(self._wet_hour_ends[index], self._zone) - HOUR

    def knows_receptive(self, now: datetime) -> bool:
        """Say whether receptive days have been recorded this season."""
        return any(abs((now.date() - last).days) < self._crop.season_days for _, last in self._receptive)

    def spraying_periods(self, now: datetime) -> list[tuple[datetime, datetime]]:
        """Return the start and end of each period after `now` that is fit for applying pollen."""
        rules = self._crop.spraying
        if not rules:
            return []
        any_day = not self.knows_receptive(now)
        periods: list[tuple[datetime, datetime]] = []
        for end_s in self._hours.ends[(self._hours.ends > now.timestamp()) & self._is_fair(rules)]:
            end = datetime.fromtimestamp(end_s, self._zone)
            start = end - HOUR
            in_daytime = rules.from_hour <= start.hour < rules.until_hour
            receptive = any_day or any(first <= start.date() <= last for first, last in self._receptive)
            if not (in_daytime and receptive and self._stays_dry(end_s, rules.dry_hours)):
                continue
            if periods and periods[-1][1] == start:
                start, _ = periods.pop()
            periods.append((start, end))
        return periods

    def _is_fair(self, rules: Spraying) -> NDArray[np.bool_]:
        """Mark the hours known to be warm and dry. An unknown wind, humidity or cloud does not count against one."""
        hours = self._hours
        warm_and_dry = (hours.temperature >= rules.min_temperature) & (hours.rain < _TRACE_RAIN_MM)
        unfit = (hours.wind > rules.max_wind) | (hours.humidity > rules.max_humidity) | (hours.cloud > rules.max_cloud)
        return warm_and_dry & ~unfit

    def _stays_dry(self, after_s: float, hours: int) -> bool:
        wet = self._wet_hour_ends
        return not ((wet > after_s) & (wet <= after_s + hours * _HOUR_S)).any()
