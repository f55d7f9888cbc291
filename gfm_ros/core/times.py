"""Time zones and timestamps."""

from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gfm_ros.core.errors import ConfigError

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def machine_zone() -> str:
    """Name this machine's time zone."""
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise ConfigError("This machine's time zone has no name: give one, such as Asia/Shanghai.") from error


def parse_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ConfigError(f"'{name}' is not a time zone: use a name such as Asia/Shanghai or UTC.") from error


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise ConfigError(f"'{text}' is not a day: write it as YYYY-MM-DD.") from error


def parse_time(text: str, zone: tzinfo) -> datetime:
    """Read an ISO time. One without an offset is in `zone`, and a bare day means its end."""
    if len(text) <= len("YYYY-MM-DD"):
        return datetime.combine(parse_day(text), time.max, zone)
    try:
        return in_zone(datetime.fromisoformat(text.replace("Z", "+00:00")), zone)
    except (ValueError, OverflowError) as error:
        raise ConfigError(
            f"'{text}' is not a time: write it as 2027-04-08T09:00, with an offset or without."
        ) from error


def in_zone(moment: datetime, zone: tzinfo) -> datetime:
    """Express a time in `zone`; one without a zone is taken to be in it already."""
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def end_of_day(moment: datetime, zone: tzinfo) -> datetime:
    return datetime.combine(moment.astimezone(zone), time.max, zone)


def utc_now() -> datetime:
    return datetime.now(timezone.utc)


def plausible_time(moment: datetime) -> datetime | None:
    """Return None for a time from a clock that was never set, which counts up from 1970, 1980 or 2000."""
    return moment if 2001 <= moment.year <= 2200 else None


def to_microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND


def from_microseconds(count: int) -> datetime:
    return EPOCH + count * _MICROSECOND
