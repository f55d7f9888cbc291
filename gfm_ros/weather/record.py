"""A season's hourly weather, and what it means for ripening, collecting and spraying."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.crop import Spraying
from gfm_ros.core.weather import HOUR
from gfm_ros.store.store import Store
from gfm_ros.weather.thermal_time import ThermalTime

_HOUR_S = HOUR.total_seconds()
_TRACE_RAIN_MM = 0.1
"""An hour with less rain is taken to be dry enough for spraying."""
_MAX_LULL_HOURS = 3
"""Wet hours with no more dry ones between them are one spell of rain, since a tree cannot dry in that time."""
_HOURS_PER_DAY = 24


class Rain(NamedTuple):
    """A spell of rain that is enough to spoil a window."""

    start: datetime
    next_hour: datetime
    """The beginning of its first wet hour that is not over yet."""
    end: datetime
    mm: float


class WeatherRecord:
    """The weather, past and forecast, as it was stored when this was made."""

    def __init__(self, store: Store) -> None:
        self._crop = store.crop
        self._zone = store.zone
        with store.transaction():
            self._hours = store.weather.hours()
            self._receptive = store.weather.receptive_periods()
        # All of a day's rain may fall in any one of its hours.
        self._most_rain = self._hours.rain * np.where(self._hours.rain_is_daily, _HOURS_PER_DAY, 1)
        is_wet = self._most_rain.round(6) >= self._crop.rain_mm
        self._wet_hour_ends = self._hours.ends[is_wet]
        begins_spell = np.diff(self._wet_hour_ends, prepend=-np.inf) > (_MAX_LULL_HOURS + 1) * _HOUR_S
        self._spells = np.cumsum(begins_spell) - 1
        """The number of each wet hour's spell."""
        self._spell_starts = np.append(np.flatnonzero(begins_spell), len(begins_spell))
        """The index of each spell's first wet hour, and lastly the number of wet hours."""
        self._spell_mm = np.bincount(self._spells, self._hours.rain[is_wet])

    def thermal_time(self, seasons: Iterable[tuple[datetime, datetime]]) -> ThermalTime:
        """Return the time scale that the crop ripens on, whose day is an average one of these periods."""
        periods = [(first.timestamp(), last.timestamp()) for first, last in seasons]
        return ThermalTime(self._hours.ends, self._hours.temperature, self._crop.base_temperature, periods)

    def next_rain(self, start: datetime, end: datetime, *, under_way: bool) -> Rain | None:
        """Return the first spell between two times. One that began before `start` counts only with `under_way`."""
        ends = self._wet_hour_ends
        index = int(np.searchsorted(ends, start.timestamp(), "right"))
        while index < len(ends) and ends[index] - _HOUR_S < end.timestamp():
            spell = self._spells[index]
            first, after_last = self._spell_starts[spell : spell + 2]
            if under_way or ends[first] - _HOUR_S >= start.timestamp():
                times = (ends[first] - _HOUR_S, ends[index] - _HOUR_S, ends[after_last - 1])
                began, next_hour, stops = (datetime.fromtimestamp(float(time), self._zone) for time in times)
                return Rain(began, next_hour, stops, float(self._spell_mm[spell]))
            index = after_last
        return None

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
        warm_and_dry = (hours.temperature >= rules.min_temperature) & (self._most_rain < _TRACE_RAIN_MM)
        unfit = (hours.wind > rules.max_wind) | (hours.humidity > rules.max_humidity) | (hours.cloud > rules.max_cloud)
        return warm_and_dry & ~unfit

    def _stays_dry(self, after_s: float, hours: int) -> bool:
        wet = self._wet_hour_ends
        return not ((wet > after_s) & (wet <= after_s + hours * _HOUR_S)).any()
