"""The `weather` and `receptive` tables: hours of weather, and the days on which the female trees take pollen."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.times import to_microseconds
from gfm_ros.core.weather import Hour
from gfm_ros.store.database import Database

_QUANTITIES = ("temperature", "rain", "wind", "humidity", "cloud")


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


class WeatherTable:
    """Weather by the hour, and receptive days."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def hours(self) -> HourlyWeather:
        """Return all the weather."""
        rows = self._database.rows(f"SELECT time / 1e6, {', '.join(_QUANTITIES)} FROM weather ORDER BY time")
        table = np.array([tuple(row) for row in rows], float).reshape(-1, 1 + len(_QUANTITIES))
        return HourlyWeather(*table.T)

    def add_hours(self, hours: Iterable[Hour], *, measured: bool) -> None:
        """Store weather. A `measured` value wins over a forecast whichever came first; otherwise the newer wins."""
        changes = ", ".join(
            f"{name} = iif(excluded.measured >= measured, coalesce(excluded.{name}, {name}),"
            f" coalesce({name}, excluded.{name}))"
            for name in _QUANTITIES
        )
        statement = f"""INSERT INTO weather VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (time) DO UPDATE SET {changes}, measured = max(measured, excluded.measured)"""
        with self._database.transaction(write=True) as sql:
            sql.executemany(statement, ((to_microseconds(time), *values, measured) for time, *values in hours))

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
