"""The `weather` and `receptive` tables: hours of weather, and the days on which the female trees take pollen."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.times import to_microseconds, to_timestamp
from gfm_ros.core.weather import Hour
from gfm_ros.store.database import Database

_QUANTITIES = ("temperature", "rain", "wind", "humidity", "cloud", "rain_is_daily")


@dataclass(frozen=True, eq=False)
class HourlyWeather:
    """Every stored hour in order, as columns in the units of `Hour`. NaN is unknown."""

    ends: NDArray[np.float64]
    """When each hour ends, in seconds since 1970."""
    temperature: NDArray[np.float64]
    rain: NDArray[np.float64]
    wind: NDArray[np.float64]
    humidity: NDArray[np.float64]
    cloud: NDArray[np.float64]
    rain_is_daily: NDArray[np.float64]


class WeatherTable:
    """Weather by the hour, and receptive days."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def hours(self) -> HourlyWeather:
        """Return all the weather."""
        rows = self._database.rows(f"SELECT time / 1e6, {', '.join(_QUANTITIES)} FROM weather ORDER BY time")
        table = np.array([tuple(row) for row in rows], float).reshape(-1, 1 + len(_QUANTITIES))
        return HourlyWeather(*table.T)

    def add_hours(self, hours: Iterable[Hour], *, measured: bool, wall_clock_of: tzinfo | None = None) -> None:
        """Store weather. A `measured` value wins over a forecast whichever came first; otherwise the newer wins.

        `wall_clock_of` is the zone in which times that came without an offset were read. They follow a change of zone.
        """
        changes = []
        for name in _QUANTITIES:
            value = "rain" if name == "rain_is_daily" else name  # The mark goes with the value that it describes.
            replaces = f"excluded.{value} IS NOT NULL AND (excluded.measured >= measured OR {value} IS NULL)"
            changes.append(f"{name} = iif({replaces}, excluded.{name}, {name})")
        statement = f"""INSERT INTO weather (time, {", ".join(_QUANTITIES)}, measured, wall_clock)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (time) DO UPDATE SET {", ".join(changes)},
            wall_clock = iif(excluded.measured >= measured, excluded.wall_clock, wall_clock),
            measured = max(measured, excluded.measured)"""
        rows = [(to_microseconds(time), *values, measured, _wall_clock(time, wall_clock_of)) for time, *values in hours]
        with self._database.transaction(write=True) as sql:
            sql.executemany(statement, rows)

    def receptive_periods(self) -> list[tuple[date, date]]:
        """Return the first and last day of each receptive period."""
        rows = self._database.rows("SELECT first, last FROM receptive")
        return [(date.fromisoformat(first), date.fromisoformat(last)) for first, last in rows]

    def set_receptive(self, first: date, last: date) -> None:
        """Store a receptive period, in place of any that it overlaps."""
        with self._database.transaction(write=True) as sql:
            self.clear_receptive(first, last)
            sql.execute("INSERT INTO receptive VALUES (?, ?)", [first.isoformat(), last.isoformat()])

    def clear_receptive(self, first: date, last: date) -> None:
        """Remove the receptive periods that overlap these days."""
        statement = "DELETE FROM receptive WHERE first <= ? AND last >= ?"
        self._database.write(statement, [last.isoformat(), first.isoformat()])


def _wall_clock(time: datetime, zone: tzinfo | None) -> int | None:
    return to_timestamp(time.astimezone(zone).replace(tzinfo=None), zone).wall_clock if zone else None
