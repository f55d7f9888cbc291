"""Read text, numbers and dates from a table's cells, in the forms that people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta

from gfm_ros.core.errors import ConfigError

_FORCED_TEXT = re.compile(r"""^="(.*)"$|^'(?=[\d=+@-])""")
_NO_VALUE = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"})
_MINUS_SIGN = "\u2212"
_ZERO_WIDTH_SPACE = "\u200b"
_SEPARATOR = re.compile(r"[,.]")
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([,.]\d{3})+")
"""Such as 1,234 or 1.234.567."""
_GROUPED_DECIMAL = re.compile(r"-?\d{1,3}([,.]\d{3})+[,.]\d+")
"""Such as 1,234.5 or 1.234,5."""

_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)(?P=separator)(\d{4}|\d\d)\b")
_EXCEL_SERIAL_DATE = re.compile(r"[3-7]\d{4}(\.\d+)?")
"""Days since `_EXCEL_EPOCH`, for the years 1982 to 2119."""
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MINUTES_PER_DAY = 24 * 60


def clean_cell(text: str) -> str:
    """Trim a cell, and remove the marks that make a spreadsheet keep it as text: ="007" and '007 both give 007."""
    text = unicodedata.normalize("NFC", text).replace(_ZERO_WIDTH_SPACE, "").strip()
    return _FORCED_TEXT.sub(r"\1", text)


def parse_number(text: str, *, whole: bool = False) -> float | None:
    """Return a cell's number, or None if it is empty or says so, as N/A does.

    Args:
        text: A single comma or point in it is the decimal sign. With several, the last is, and the rest mark thousands.
        whole: Accept only a count. Then 1,234 and 1.234 both mean 1234.

    Raises:
        ValueError: It is not such a number.
    """
    text = unicodedata.normalize("NFKC", text).replace(_MINUS_SIGN, "-")
    text = re.sub(r"[\s']", "", text)
    if text.lower() in _NO_VALUE:
        return None
    if whole and _GROUPED_INTEGER.fullmatch(text):
        text = _SEPARATOR.sub("", text)

    *integer_groups, fraction = _SEPARATOR.split(text)
    if len(integer_groups) > 1 and not _GROUPED_DECIMAL.fullmatch(text):
        raise ValueError(f"'{text}' has separators in the wrong places")
    if integer_groups:
        text = "".join(integer_groups) + "." + fraction
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"'{text}' is not finite")
    if whole and (value < 0 or not value.is_integer()):
        raise ValueError(f"'{text}' is not a count")
    return value


def parse_times(texts: Sequence[str], locations: Sequence[str]) -> list[datetime]:
    """Read a column of dates or times.

    Args:
        texts: The cells. A date such as 4/8/2027 is read only if the column shows whether days or months come first.
        locations: Where each cell is, for messages.

    Raises:
        ConfigError: A date is ambiguous, incomplete or unreadable.
    """
    texts = [unicodedata.normalize("NFKC", text) for text in texts]
    day_first = _is_day_first(texts)
    times = []
    for text, location in zip(texts, locations, strict=True):
        year_last = _YEAR_LAST.match(text)
        if year_last and day_first is None and int(year_last["first"]) != int(year_last["second"]):
            raise ConfigError(f"{location}: '{text}' could be day or month first. Write dates as 2027-04-08.")
        try:
            times.append(_parse_time(text, day_first=bool(year_last and day_first)))
        except (ValueError, ArithmeticError) as error:
            raise ConfigError(f"{location}: '{text}' is not a full date. Write it as 2027-04-08.") from error
    return times


def _is_day_first(texts: Sequence[str]) -> bool | None:
    """Return whether the dates that end in a year start with the day, or None if none of them tells."""
    dates = [match for match in map(_YEAR_LAST.match, texts) if match]
    # Countries that write dates with points put the day first.
    if any(int(date["first"]) > 12 or date["separator"] == "." for date in dates):
        return True
    if any(int(date["second"]) > 12 for date in dates):
        return False
    return None


def _parse_time(text: str, *, day_first: bool) -> datetime:
    from dateutil import parser  # Slow to import, and tree lists have no dates.

    if _EXCEL_SERIAL_DATE.fullmatch(text):
        return _EXCEL_EPOCH + timedelta(minutes=round(float(text) * _MINUTES_PER_DAY))
    text = _YEAR_FIRST.sub(r"\1-\2-\3", text)
    # dateutil takes a missing year, month or day from its default. Two different defaults reveal that.
    time = parser.parse(text, default=datetime(2005, 1, 1), dayfirst=day_first)
    if time != parser.parse(text, default=datetime(2007, 3, 3), dayfirst=day_first):
        raise ValueError(f"'{text}' lacks a year, month or day")
    time.utcoffset()  # dateutil lets an offset of a day or more through, and this raises ValueError for it.
    return time
