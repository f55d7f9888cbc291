"""The forms in which callers may give paths, days, times and amounts, and their conversion to those used inside."""

import math
import os
from collections.abc import Iterable
from datetime import date, datetime, tzinfo
from pathlib import Path

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.times import in_zone, parse_day, parse_time

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
"""One path, or several."""
Day = str | date
"""A date, or its ISO text."""
Time = str | date | datetime
"""A time, or its ISO text. One without an offset is the orchard's, and a day alone means that day's end."""


def as_path(path: PathLike) -> Path:
    """Return a path, with `~` expanded."""
    return Path(path).expanduser()


def as_names(paths: Paths) -> list[str]:
    """Return one path or several as a list of text, in which URLs and device numbers stay as they were written."""
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def as_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list."""
    return [as_path(name) for name in as_names(paths)]


def as_day(day: Day) -> date:
    """Return a day, raising `ConfigError` if the text is not one."""
    if isinstance(day, datetime):
        return day.date()
    return day if isinstance(day, date) else parse_day(day)


def as_stated_time(time: Time) -> datetime:
    """Return a time with an offset only if it was given one, raising `ConfigError` if the text is not a time."""
    if isinstance(time, datetime):
        return time
    return parse_time(time.isoformat() if isinstance(time, date) else time)


def as_time(time: Time, zone: tzinfo) -> datetime:
    """Return a time in `zone`, raising `ConfigError` if the text is not one."""
    try:
        return in_zone(as_stated_time(time), zone)
    except OverflowError as error:
        raise ConfigError(f"'{time}' is not a time: its year is out of range.") from error


def as_amount(amount: float) -> float:
    """Return an amount, raising `ConfigError` unless it is a finite number of at least zero."""
    try:
        number = float(amount)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ConfigError(f"'{amount}' is not an amount: give a number of 0 or more, without its unit.")
    return number


def new_folder(path: PathLike) -> Path:
    """Return a folder that does not exist yet, for the caller to make. An empty one is removed first.

    Raises:
        ConfigError: Something is there already.
    """
    folder = as_path(path)
    if folder.exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise ConfigError(f"{folder} exists already: name a new folder.")
        folder.rmdir()
    return folder
