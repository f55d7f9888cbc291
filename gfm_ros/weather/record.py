"""The store's hourly weather, and what it means for collecting and for spraying."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

import numpy as np

from gfm_ros.core.times import to_microseconds
from gfm_ros.core.weather import HOUR, Hour
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.store.store import Store
from gfm_ros.weather.thermal_time import ThermalTime


def store_hours(store: Store, hours: Iterable[Hour], *, measured: bool) -> None:
    """A station's values win over a forecast's, whichever came first; otherwise the newer do."""
    wins = "excluded.measured >= measured"
    changes = ", ".join(
        f"{name} = CASE WHEN {wins} THEN coalesce(excluded.{name}, {name}) ELSE coalesce({name}, excluded.{name}) END"
        for name in Hour._fields[1:]
    )
    with store.database.transaction(write=True) as sql:
        sql.executemany(
            f"""INSERT INTO weather VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (time) DO UPDATE SET {changes}, measured = max(measured, excluded.measured)""",
            ((to_microseconds(hour.time), *hour[1:], measured) for hour in hours),
        )


def set_receptive(store: Store, first: date, last: date | None) -> None:
    """Record days on which the females are receptive, in place of any that they touch; without `last`, forget those."""
    with store.database.transaction(write=True) as sql:
        sql.execute("DELETE FROM receptive WHERE first <= ? AND last >= ?", [str(last or first), str(first)])
        if last:
            sql.execute("INSERT INTO receptive VALUES (?, ?)", [str(first), str(last)])


class Weather:
    def __init__(self, store: Store) -> None:
        self._crop, self._zone = store.crop, store.zone
        with store.database.transaction() as sql:
            rows = np.array([tuple(row) for row in sql.execute("SELECT * FROM weather ORDER BY time")], float)
            self._receptive = [tuple(map(date.fromisoformat, row)) for row in sql.execute("SELECT * FROM receptive")]
        times, self._temperature, self._rain, self._wind, self._humidity, self._cloud, _ = rows.reshape(-1, 7).T
        self._ends = times / 1e6
        self._wet = self._ends[self._rain >= self._crop.rain_mm]

    def thermal_time(self) -> ThermalTime:
        return ThermalTime(self._ends, self._temperature, self._crop.base_temperature)

    def rain_on(self, status: Assessment, now: datetime) -> datetime | None:
        """When rain next falls on a window that is open, or will be by then."""
        if not len(self._wet) or not State.APPROACHING <= status.state <= State.CLOSING:
            return None
        start = now
        if status.state is State.APPROACHING:
            if not status.opens:
                return None
            start = max(now, status.opens.earliest)
        end = status.closes.latest if status.closes else start + timedelta(days=self._crop.stale_days)
        wet = self._wet[np.searchsorted(self._wet, start.timestamp(), "right") :]
        if not len(wet) or wet[0] - 3600 >= end.timestamp():
            return None
        return datetime.fromtimestamp(wet[0], self._zone) - HOUR

    def knows_receptive(self, now: datetime) -> bool:
        """Say whether receptive days have been recorded this season."""
        return any(abs((now.date() - last).days) < self._crop.season_days for _, last in self._receptive)

    def spraying_hours(self, now: datetime) -> list[tuple[datetime, datetime]]:
        """The spells to come that are fit for applying pollen. An hour needs a known temperature and rain."""
        if not (rules := self._crop.spraying):
            return []
        # An unknown wind, humidity or cloud is not held against an hour.
        fit = (self._ends > now.timestamp()) & (self._temperature >= rules.min_temperature) & (self._rain < 0.1)
        fit &= ~(
            (self._wind > rules.max_wind) | (self._humidity > rules.max_humidity) | (self._cloud > rules.max_cloud)
        )
        any_day = not self.knows_receptive(now)
        spells: list[tuple[datetime, datetime]] = []
        for seconds in self._ends[fit]:
            end = datetime.fromtimestamp(seconds, self._zone)
            start = end - HOUR
            washed = ((self._wet > seconds) & (self._wet <= seconds + 3600 * rules.dry_hours)).any()
            receptive = any(first <= start.date() <= last for first, last in self._receptive)
            if rules.from_hour <= start.hour < rules.until_hour and not washed and (receptive or any_day):
                spells.append((spells.pop()[0] if spells and spells[-1][1] == start else start, end))
        return spells
