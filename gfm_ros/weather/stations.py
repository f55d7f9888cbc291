"""Read a weather station's table, whose rows may be any time apart, in the units that its headers name."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.times import in_zone
from gfm_ros.core.weather import HOUR, Hour
from gfm_ros.io.cells import parse_times
from gfm_ros.io.tables import Row, Table, normalise_header, read_table
from gfm_ros.weather.units import QUANTITIES, to_metric

_HEADERS = {
    "temperature": (
        "temperature",
        "temperature2m",
        "temp",
        "airtemperature",
        "tmean",
        "tavg",
        "气温",
        "温度",
        "平均气温",
    ),
    "low": ("tmin", "mintemperature", "最低气温"),
    "high": ("tmax", "maxtemperature", "最高气温"),
    "rain": ("precipitation", "rain", "rainfall", "precip", "降水量", "降雨量", "降水", "雨量"),
    "wind": ("wind", "windspeed", "windspeed10m", "风速"),
    "humidity": ("humidity", "relativehumidity", "relativehumidity2m", "rh", "相对湿度", "湿度"),
    "cloud": ("cloud", "cloudcover", "云量"),
}
"""The headers that each quantity may have. A unit may follow, as in wind_kmh."""
_DATE_HEADERS = ("date", "day", "日期")
_TIME_HEADERS = ("time", "datetime", "timestamp", "时间", "观测时间", "日期时间")
_UNIT_IN_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_MAX_TIME_OF_DAY_CHARACTERS = len("09:00:00 AM")
"""A longer cell in the time column includes its date."""
_WARMEST_HOUR = 15
"""The local hour at which a day is usually warmest."""


class StationRecord(NamedTuple):
    """What a station's table holds."""

    hours: list[Hour]
    states_offset: bool
    """Its times say which zone they are in."""


def read_station(path: Path, zone: tzinfo) -> StationRecord:
    """Read a station's CSV or Excel table as hours, in order of time.

    A row's rain fell since the row before. In a table with a row for each day, the rain holds for the whole day,
    and the temperature follows a sine wave between the day's lowest and highest.

    Args:
        path: The file.
        zone: The time zone of times that have no offset.

    Raises:
        ConfigError: The table has no times, neither temperature nor rain, or a value that cannot be read.
    """
    table = _read_table(path)
    times = _read_times(table)
    is_daily = all(moment.time() == time.min for moment in times)
    units = {quantity: _unit_in_header(quantity, table.headers.get(quantity, "")) for quantity in _HEADERS}
    last_row_by_time = dict(zip(times, table.rows, strict=True))

    states_offset = any(moment.tzinfo for moment in times)
    if is_daily:
        days = {in_zone(moment, zone): _read_values(row, units) for moment, row in last_row_by_time.items()}
        hours = [hour for midnight in sorted(days) for hour in _hours_of_day(midnight, days[midnight])]
        return StationRecord(hours, states_offset)

    readings_by_hour: dict[datetime, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for moment, row in last_row_by_time.items():
        for quantity, value in _read_values(row, units).items():
            readings_by_hour[_end_of_hour(in_zone(moment, zone))][quantity].append(value)
    hours = [_combine(hour_end, readings) for hour_end, readings in sorted(readings_by_hour.items())]
    return StationRecord(hours, states_offset)


def _read_table(path: Path) -> Table:
    columns = {"date": list(_DATE_HEADERS), "time": list(_TIME_HEADERS)}
    for quantity, headers in _HEADERS.items():
        columns[quantity] = [header + unit for header in headers for unit in QUANTITIES[quantity].units]
    try:
        table = read_table(path, columns, ["time"])
    except ConfigError:
        table = read_table(path, columns, ["date"])
    if not table.rows or not any(quantity in table.headers for quantity in ("temperature", "rain", "high")):
        raise ConfigError(f"{path} has no temperature or rain. It needs headers such as: time,temperature,rain,wind")
    return table


def _read_times(table: Table) -> list[datetime]:
    """Return each row's time, from a date column, a time column or both."""
    texts = []
    for row in table.rows:
        text = row.text("time")
        if len(text) <= _MAX_TIME_OF_DAY_CHARACTERS:
            date = row.text("date").removesuffix("T00:00:00")  # A workbook's dates are read with a time.
            text = f"{date} {text}"
        texts.append(text.strip())
    return parse_times(texts, [row.where for row in table.rows])


def _unit_in_header(quantity: str, header: str) -> str:
    """Return the unit in a header such as "Temp (°F)" or "wind_kmh", or an empty string if it has none."""
    if match := _UNIT_IN_BRACKETS.search(unicodedata.normalize("NFKC", header)):
        return match[1]
    name = normalise_header(header)
    for unit in QUANTITIES[quantity].units:
        if name.removesuffix(unit) in _HEADERS[quantity]:
            return unit
    return ""


def _read_values(row: Row, units: Mapping[str, str]) -> dict[str, float]:
    """Return a row's readings under the names of `Hour`'s fields, and half its range of temperature as `swing`."""
    values = {}
    for quantity, unit in units.items():
        value = to_metric(quantity, row.number(quantity), unit, row.where)
        if value is not None:
            values[quantity] = value
    low = values.pop("low", None)
    high = values.pop("high", None)
    if low is not None and high is not None:
        values.setdefault("temperature", (low + high) / 2)
        values["swing"] = (high - low) / 2
    return values


def _hours_of_day(midnight: datetime, values: Mapping[str, float]) -> list[Hour]:
    """Spread a day's row over its hours. A day's mean wind, humidity and cloud say too little about any one hour."""
    start = midnight.astimezone(timezone.utc)
    count = round(((midnight + timedelta(days=1)).astimezone(timezone.utc) - start) / HOUR)
    mean, rain = values.get("temperature"), values.get("rain")
    hours = []
    for number in range(1, count + 1):
        wave = values.get("swing", 0) * math.cos(2 * math.pi * (number - _WARMEST_HOUR) / count)
        temperature = None if mean is None else mean + wave
        share = None if rain is None else rain / count
        hours.append(Hour(start + number * HOUR, temperature, share, rain_is_daily=rain is not None))
    return hours


def _end_of_hour(moment: datetime) -> datetime:
    """Return in UTC the end of the local hour that a reading belongs to. One at 09:00 belongs to the hour before."""
    start = (moment - timedelta(seconds=1)).replace(minute=0, second=0, microsecond=0)
    return start.astimezone(timezone.utc) + HOUR


def _combine(hour_end: datetime, readings: Mapping[str, list[float]]) -> Hour:
    """Sum an hour's rain, and average everything else."""
    combined = {}
    for quantity, values in readings.items():
        combined[quantity] = sum(values) if quantity == "rain" else fmean(values)
    return Hour.of(hour_end, combined)
