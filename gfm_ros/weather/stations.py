"""Read a weather station's table: rows of any interval, in the units that its headers name."""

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
from gfm_ros.io.tables import Row, Table, heading, read_table

_TEMPERATURE = {"": (1, 0), "c": (1, 0), "f": (5 / 9, -160 / 9)}
_UNITS: Mapping[str, Mapping[str, tuple[float, float]]] = {
    **dict.fromkeys(("temperature", "low", "high"), _TEMPERATURE),
    "rain": {"": (1, 0), "mm": (1, 0), "毫米": (1, 0), "in": (25.4, 0), "inch": (25.4, 0)},
    "wind": {"": (1, 0), "ms": (1, 0), "米秒": (1, 0), "kmh": (1 / 3.6, 0), "mph": (0.44704, 0), "kn": (0.51444, 0)},
    **{name: {"": (1, 0), "pct": (1, 0)} for name in ("humidity", "cloud")},
}
_NAMES = {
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
_LIMITS = {"rain": (0, 1000), "wind": (0, 120), "humidity": (0, 105), "cloud": (0, 100)}
_MISSING = {-99.0, -99.9, -999.0, -9999.0, 9999.0, 32766.0, 999999.0}
_COLUMNS = {
    "date": ("date", "day", "日期"),
    "time": ("time", "datetime", "timestamp", "时间", "观测时间", "日期时间"),
    **{key: [name + unit for name in names for unit in _UNITS[key]] for key, names in _NAMES.items()},
}


def metric(quantity: str, value: float | None, unit: str, where: str) -> float | None:
    """Convert to °C, mm or m/s, and refuse what cannot be weather."""
    if (plain := heading(unit)) not in _UNITS[quantity]:
        raise ConfigError(f"{where}: '{unit}' is not a unit of {quantity} that is known here.")
    if value is None or value in _MISSING:
        return None
    (factor, offset), (low, high) = _UNITS[quantity][plain], _LIMITS.get(quantity, (-70, 55))
    if not low <= (converted := value * factor + offset) <= high:
        raise ConfigError(
            f"{where}: {value:g} is no {quantity}. Name the unit in the header, as in 'temperature (°F)'."
        )
    return converted


def read_station(path: Path, zone: tzinfo) -> list[Hour]:
    """A row's rain fell since the row before. A table of days gives each hour its mean temperature."""
    try:
        table = read_table(path, _COLUMNS, ["time"])
    except ConfigError:
        table = read_table(path, _COLUMNS, ["date"])
    if not table.rows or not {"temperature", "rain", "high"} & table.headers.keys():
        raise ConfigError(f"{path} has no temperature or rain. It needs headers such as: time,temperature,rain,wind")
    clocks = [row.text("time") for row in table.rows]
    stamps = [
        Row(row.where, {"time": f"{row.text('date').removesuffix('T00:00:00')} {clock}" if len(clock) < 12 else clock})
        for row, clock in zip(table.rows, clocks, strict=True)
    ]
    times = Table({}, [Row(each.where, {"time": each.text("time").strip()}) for each in stamps]).times("time")
    daily = all(each.time() == time() for each in times)
    units = {key: _unit(key, table.headers.get(key, "")) for key in _NAMES}

    gathered: dict[datetime, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for moment, row in dict(zip(times, table.rows, strict=True)).items():
        values = {key: metric(key, row.number(key), unit, row.where) for key, unit in units.items()}
        low, high = values.pop("low"), values.pop("high")
        if values["temperature"] is None and low is not None and high is not None:
            values["temperature"] = (low + high) / 2
        local = in_zone(moment, zone)
        end = (local - timedelta(seconds=1)).replace(minute=0, second=0, microsecond=0).astimezone(timezone.utc) + HOUR
        for step in range(1, 25) if daily else [0]:
            for key, value in values.items():
                # A day's rain is put in its first hour, so that no warning comes late.
                if value is not None and (step < 2 or key == "temperature"):
                    gathered[end + step * HOUR][key].append(value)
    return [
        Hour(end, **{key: (sum if key == "rain" else fmean)(each) for key, each in values.items()})
        for end, values in sorted(gathered.items())
    ]


def _unit(quantity: str, header: str) -> str:
    if found := re.search(r"[(\[](.*?)[)\]]", unicodedata.normalize("NFKC", header)):
        return found[1]
    plain = heading(header)
    return next((unit for unit in _UNITS[quantity] if plain.removesuffix(unit) in _NAMES[quantity]), "")
