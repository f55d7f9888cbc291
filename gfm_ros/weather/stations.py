"""Read a weather station's table, whose rows may be any time apart, in the units that its headers name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from statistics import fmean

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


def read_station(path: Path, zone: tzinfo) -> list[Hour]:
    """Read a station's CSV or Excel table as hours, in order of time.

    A row's rain fell since the row before. In a table with a row for each day, every hour gets the day's mean
    temperature, and the first hour gets the rest, so that no warning of rain comes late.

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

    readings_by_hour: dict[datetime, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for moment, row in last_row_by_time.items():
        hour_end = _end_of_hour(in_zone(moment, zone))
        for quantity, value in _read_values(row, units).items():
            if not is_daily:
                readings_by_hour[hour_end][quantity].append(value)
                continue
            # A day's row is stamped with the midnight at which the day begins.
            hours_covered = 24 if quantity == "temperature" else 1
            for hours_later in range(1, hours_covered + 1):
                readings_by_hour[hour_end + hours_later * HOUR][quantity].append(value)
    return [_combine(hour_end, readings) for hour_end, readings in sorted(readings_by_hour.items())]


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
    """Return the readings that a row has, under the names of `Hour`'s fields and in their units."""
    values = {}
    for quantity, unit in units.items():
        value = to_metric(quantity, row.number(quantity), unit, row.where)
        if value is not None:
            values[quantity] = value
    low = values.pop("low", None)
    high = values.pop("high", None)
    if "temperature" not in values and low is not None and high is not None:
        values["temperature"] = (low + high) / 2
    return values


def _end_of_hour(moment: datetime) -> datetime:
    """Return in UTC the end of the local hour that a reading belongs to. One at 09:00 belongs to the hour before."""
    start = (moment - timedelta(seconds=1)).replace(minute=0, second=0, microsecond=0)
    return start.astimezone(timezone.utc) + HOUR


def _combine(hour_end: datetime, readings: Mapping[str, list[float]]) -> Hour:
    """Sum an hour's rain, and average everything else."""
    combined = {}
    for quantity, values in readings.items():
        combined[quantity] = sum(values) if quantity == "rain" else fmean(values)
    return Hour(hour_end, **combined)
