"""Time zones and timestamps."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gfm_ros.core.errors import ConfigError

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
DAY_S = 86_400
YEAR = timedelta(days=365.2425)
"""The calendar's mean, so that a date comes round again to within a day."""
NOON = time(12)
"""The time of day given to evidence of which only the day is known."""
_MICROSECOND = timedelta(microseconds=1)
_OFFSET = re.compile(r"(UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?)(:?(?P<minutes>[0-5]\d))?", re.ASCII)
"""Such as +08:00, +0530 or UTC+8."""
_MAX_OFFSET = timedelta(hours=14)
"""No place's clocks are farther from UTC."""
_MIN_YEAR = 2001
"""A clock that was never set counts up from 1970, 1980 or 2000."""
MAX_YEAR = 2200
"""A later year comes from damaged data. The limit also keeps date arithmetic from overflowing."""


class Timestamp(NamedTuple):
    """A time as the season store keeps it."""

    instant: int
    """Microseconds since 1970 UTC."""
    wall_clock: int | None = None
    """What the clock read, in microseconds since it read 1970, if the time came without an offset. The instant then
    depends on the season's zone."""


def machine_zone() -> str:
    """Return the IANA name of this machine's time zone, or raise `ConfigError` if it has none."""
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise ConfigError("This machine's time zone has no name: give one, such as Asia/Shanghai.") from error


def parse_zone(name: str) -> tzinfo:
    """Return the zone with this IANA name or UTC offset, or raise `ConfigError`. Its `str` can be parsed again."""
    if match := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        if zone := _offset_zone(-size if match["sign"] == "-" else size):
            return zone
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ConfigError(
            f"'{name}' is not a time zone: use a name such as Asia/Shanghai or UTC, or an offset such as +08:00."
        ) from error


def stated_zone(moment: datetime) -> tzinfo | None:
    """Return the offset that a time states, as a zone. UTC gives None, since bags and videos use it everywhere."""
    offset = moment.utcoffset()
    return _offset_zone(offset) if offset else None


def _offset_zone(offset: timedelta) -> tzinfo | None:
    """Return a zone with a name like +08:00, or None if no place has such an offset."""
    total_minutes, rest = divmod(abs(offset), timedelta(minutes=1))
    if rest or abs(offset) > _MAX_OFFSET:
        return None
    hours, minutes = divmod(total_minutes, 60)
    sign = "-" if offset < timedelta(0) else "+"
    return timezone(offset, f"{sign}{hours:02}:{minutes:02}")


def parse_day(text: str) -> date:
    """Read a day written as YYYY-MM-DD, or raise `ConfigError`."""
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise ConfigError(f"'{text}' is not a day: write it as YYYY-MM-DD.") from error


def from_iso(text: str) -> datetime:
    """Do as `datetime.fromisoformat` does, but read a "Z" on Python 3.10 too."""
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def parse_time(text: str) -> datetime:
    """Read an ISO 8601 time, with an offset or without, or raise `ConfigError`. A day alone means its end."""
    if len(text) <= len("YYYY-MM-DD"):
        return datetime.combine(parse_day(text), time.max)
    try:
        return from_iso(text)
    except ValueError as error:
        raise ConfigError(
            f"'{text}' is not a time: write it as 2027-04-08T09:00, with an offset or without."
        ) from error


def in_zone(moment: datetime, zone: tzinfo) -> datetime:
    """Express a time in `zone`; one without a zone is taken to be in it already."""
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def end_of_day(moment: datetime, zone: tzinfo) -> datetime:
    """Return the last microsecond of the day, in `zone`, on which a time falls."""
    return datetime.combine(moment.astimezone(zone), time.max, zone)


@lru_cache
def day_bounds(day: date, zone: tzinfo) -> tuple[int, int]:
    """Return when a local day begins and when the next one does, in microseconds since the Unix epoch."""
    start = datetime.combine(day, time.min, zone)
    return to_microseconds(start), to_microseconds(start + timedelta(days=1))


def utc_now() -> datetime:
    """Return the present time, in UTC."""
    return datetime.now(timezone.utc)


def plausible_time(moment: datetime) -> datetime | None:
    """Return the time itself, or None if its year shows that the clock was never set or the data is damaged."""
    return moment if _MIN_YEAR <= moment.year <= MAX_YEAR else None


def to_microseconds(moment: datetime) -> int:
    """Return the microseconds since the Unix epoch of a time that has a zone."""
    return (moment - EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    """Return the time, in UTC, that is this many microseconds after the Unix epoch."""
    return EPOCH + count * _MICROSECOND


def to_timestamp(moment: datetime, zone: tzinfo) -> Timestamp:
    """Return a time as it is stored. One without an offset is a reading of a clock in `zone`."""
    if moment.tzinfo:
        return Timestamp(to_microseconds(moment))
    instant = to_microseconds(moment.replace(tzinfo=zone))
    return Timestamp(instant, wall_clock=to_microseconds(moment.replace(tzinfo=timezone.utc)))
