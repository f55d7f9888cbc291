"""Read a CSV or Excel file as rows of text, without interpreting them."""

import csv
import io
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.text import MAX_TEXT_BYTES, read_text

_WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm"})
_UNREADABLE_SUFFIXES = frozenset({".xls", ".ods", ".et", ".numbers"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv"}) | _WORKBOOK_SUFFIXES | _UNREADABLE_SUFFIXES
"""Of files that are taken for tables. Those that cannot be read are included, so that the user is told what to do."""
MAX_HEADER_ROW = 30
"""The header is sought in this many rows, which leaves room for titles and notes above it."""
_DELIMITERS = ",;\t|，"
_DELIMITER_SAMPLE_CHARACTERS = 20_000
"""Delimiters are counted only in the start of a file, so that a large one is not split into lines for that."""
_MAX_EXCEL_ROWS = 1_000_000
"""With `_MAX_EXCEL_COLUMNS`, this bounds the work for a workbook that has a stray cell far from its table."""
_MAX_EXCEL_COLUMNS = 256
"""Far more than a tree list or a weather station's record has."""
_MAX_UNPACKED_BYTES = 4 * MAX_TEXT_BYTES
"""A workbook is zipped XML, which takes more room than the same table as text."""
_EXCEL_DIGITS = 15
"""The significant digits that Excel shows of a number. Any more are rounding noise from a formula."""


class Sheet(NamedTuple):
    """The same rows of cells in two forms, which differ only for a workbook's dates, numbers and truth values."""

    rows: list[list[str]]
    """For parsing."""
    displayed_rows: list[list[str]]
    """For showing to the user again."""


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Yield each way of reading a file: a workbook's sheets, or a CSV split at each delimiter, the likeliest first.

    Raises:
        ConfigError: The file is damaged, too large, or in another spreadsheet format.
    """
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE_SUFFIXES:
        raise ConfigError(f"{path} is in a format that cannot be read: save it as .xlsx or CSV.")
    if suffix in _WORKBOOK_SUFFIXES:
        yield from _read_workbook(path)
    else:
        yield from _read_csv(path)


def _read_csv(path: Path) -> Iterator[Sheet]:
    text = read_text(path)
    first_lines = text[:_DELIMITER_SAMPLE_CHARACTERS].splitlines()[:MAX_HEADER_ROW]

    def lines_with(delimiter: str) -> int:
        return sum(delimiter in line for line in first_lines)

    for delimiter in sorted(_DELIMITERS, key=lines_with, reverse=True):
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ConfigError(f"{path} cannot be read as CSV: {error}") from error
        yield Sheet(rows, displayed_rows=rows)


def _read_workbook(path: Path) -> list[Sheet]:
    import openpyxl  # Slow to import, and most tables are CSV.

    try:
        with ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > _MAX_UNPACKED_BYTES:
            raise ConfigError(f"{path} unpacks to more than the limit of {_MAX_UNPACKED_BYTES >> 20} MiB.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            return [_read_worksheet(worksheet) for worksheet in workbook.worksheets]
    except ConfigError:
        raise
    except Exception as error:  # A damaged workbook raises from zipfile and XML as well as from openpyxl.
        raise ConfigError(f"{path} is not a readable Excel workbook: {error}") from error


def _read_worksheet(worksheet: Any) -> Sheet:
    """Return an openpyxl worksheet's rows, padded to equal length."""
    worksheet.reset_dimensions()  # Some programs write the wrong size.
    rows, displayed_rows = [], []
    for whole_row in worksheet.iter_rows(max_row=_MAX_EXCEL_ROWS):
        cells = whole_row[:_MAX_EXCEL_COLUMNS]
        rows.append([_cell_text(cell) for cell in cells])
        displayed_rows.append([_displayed_text(cell) for cell in cells])
    return Sheet(_pad(rows), _pad(displayed_rows))


def _pad(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _cell_text(cell: Any) -> str:
    """Return an openpyxl cell as text to be parsed. A date is in ISO form, and 7 in the format 000 is 007."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, int | float) and value % 1 == 0:
        digits = str(int(value))
        is_zero_padded = set(cell.number_format) == {"0"}
        return digits.zfill(len(cell.number_format)) if is_zero_padded else digits
    return str(value)


def _displayed_text(cell: Any) -> str:
    """Return an openpyxl cell much as Excel shows it, but with dates as 2027-04-08 and with no decimals rounded off."""
    value = cell.value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time.min else value.isoformat(" ", "seconds")
    if isinstance(value, int | float) and cell.number_format.endswith(("0%", "#%")):
        return f"{100 * value:.{_EXCEL_DIGITS}g}%"
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.{_EXCEL_DIGITS}g}"
    return _cell_text(cell)
