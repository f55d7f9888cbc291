"""Read a table as a spreadsheet saved it: CSV with any delimiter, or Excel, with titles above its header."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.text import MAX_TEXT_BYTES, read_text

TREE_HEADERS = (
    "tree",
    "treeid",
    "treeno",
    "treenumber",
    "树号",
    "树木编号",
    "树编号",
    "株号",
    "编号",
    "id",
    "name",
    "名称",
    "树",
)
MAX_ROWS, MAX_COLUMNS = 1_000_000, 256
_HEADER_WITHIN = 30
_MADE_OVER = re.compile(r"\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d\d?月\d\d?日|\d\.\d+E\+\d+|\d{4}-\d\d-\d\dT00:00:00")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def name(self, column: str = "tree") -> str:
        """A tree's id, which is text even if it looks like a number."""
        if not (name := self.text(column)):
            raise ConfigError(f"{self.where}: this row names no tree.")
        if any(unicodedata.category(letter) == "Cc" for letter in name):
            raise ConfigError(f"{self.where}: the name {name!r} holds a line break, tab or other control character.")
        if _MADE_OVER.fullmatch(name):
            raise ConfigError(
                f"{self.where}: a spreadsheet has turned this tree's id into '{name.removesuffix('T00:00:00')}'. "
                "Format the column as text, and type the id again."
            )
        return name

    def number(self, column: str, *, whole: bool = False) -> float | None:
        """None for an empty cell. A lone comma or point is a decimal sign, unless it parts a count's thousands."""
        text = re.sub(r"[\s']", "", unicodedata.normalize("NFKC", self.text(column))).replace("\u2212", "-")
        if text.lower() in {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}:
            return None
        if whole and re.fullmatch(r"[1-9]\d{0,2}([,.]\d{3})+", text):
            text = re.sub(r"[,.]", "", text)
        *thousands, last = re.split(r"[,.]", text)
        with suppress(ValueError):
            value = float(f"{''.join(thousands)}.{last}" if thousands else last)
            plain = len(thousands) < 2 or re.fullmatch(r"-?\d{1,3}([,.]\d{3})+[,.]\d+", text)
            if plain and math.isfinite(value) and not (whole and (value < 0 or value % 1)):
                return value
        raise ConfigError(f"{self.where}: {column} is '{self.text(column)}', not a {'whole ' * whole}number.")


@dataclass(frozen=True)
class Table:
    headers: Mapping[str, str]
    """What each column that was found is headed."""
    rows: Sequence[Row]

    def times(self, column: str) -> list[datetime]:
        """Read a column of dates or times. Whether the day or the month comes first must show somewhere in it."""
        from dateutil import parser

        texts = [unicodedata.normalize("NFKC", row.text(column)) for row in self.rows]
        pairs = [found for text in texts if (found := _YEAR_LAST.match(text))]
        day_first = any(int(found[1]) > 12 or found[2] == "." for found in pairs)
        settled = day_first or any(int(found[3]) > 12 for found in pairs)
        times = []
        for row, text in zip(self.rows, texts, strict=True):
            if (found := _YEAR_LAST.match(text)) and not settled and int(found[1]) != int(found[3]):
                raise ConfigError(f"{row.where}: '{text}' could be day or month first. Write dates as 2027-04-08.")
            try:
                if re.fullmatch(r"[3-7]\d{4}(\.\d+)?", text):  # Excel counts days.
                    times.append(datetime(1899, 12, 30) + timedelta(minutes=round(float(text) * 1440)))
                    continue
                plain = _YEAR_FIRST.sub(r"\1-\2-\3", text)
                one, other = (
                    parser.parse(
                        plain, default=datetime(year, year % 12, year % 12), dayfirst=bool(found) and day_first
                    )
                    for year in (2005, 2007)
                )
                if one != other:
                    raise ValueError("incomplete")
            except (ValueError, ArithmeticError) as error:
                raise ConfigError(f"{row.where}: '{text}' is not a full date. Write it as 2027-04-08.") from error
            times.append(one)
        return times


def heading(text: str) -> str:
    """A header without its case, spacing, punctuation and unit."""
    return re.sub(r"[(\[].*|[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]) -> Table:
    """`columns` gives the headers that each may have, best first. Others, and empty rows, are passed over."""
    nearest: list[str] = list(required)
    for grid in _grids(path):
        for start, cells in enumerate(grid[:_HEADER_WITHIN]):
            found = find_columns(cells, columns, path)
            if missing := [key for key in required if key not in found]:
                nearest = min(nearest, missing, key=len)
                continue
            rows = []
            for number, row in enumerate(grid[start + 1 :], start + 2):
                if any(cell.strip() for cell in row[len(cells) :]):
                    raise ConfigError(f"{path}:{number}: this row has more cells than the header. Is a comma unquoted?")
                values = {key: tidy(row[place]) for key, place in found.items() if place < len(row)}
                if any(values.values()) and row != cells and not row[0].startswith(("# ", "```")):
                    rows.append(Row(f"{path}:{number}", values))
            return Table({key: cells[place] for key, place in found.items()}, rows)
    wanted = ",".join(map(str.strip, required))
    raise ConfigError(f"{path} has no column headed '{nearest[0].strip()}'. It needs the headers: {wanted}")


def find_columns(cells: Sequence[str], columns: Mapping[str, Sequence[str]], origin: object) -> dict[str, int]:
    names, found = [heading(cell) for cell in cells], {}
    for key, known in columns.items():
        if name := next((each for each in map(heading, known) if each and each in names), None):
            if names.count(name) > 1:
                raise ConfigError(f"{origin} has two columns headed '{cells[names.index(name)]}': keep one.")
            found[key] = names.index(name)
    return found


def tidy(cell: str) -> str:
    """Undo the ways in which a cell is kept as text: ="007" and '007."""
    cell = unicodedata.normalize("NFC", cell).replace("\u200b", "").strip()
    return re.sub(r"""^="(.*)"$|^'(?=[\d=+@-])""", r"\1", cell)


def _grids(path: Path) -> Iterator[list[list[str]]]:
    """Each way of reading the file as rows of cells."""
    if path.suffix.lower() in {".xls", ".ods", ".et", ".numbers"}:
        raise ConfigError(f"{path} is in a format that cannot be read: save it as .xlsx or CSV.")
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        yield from _sheets(path)
        return
    text = read_text(path)
    start = text[:20_000].splitlines()[:_HEADER_WITHIN]
    for delimiter in sorted(",;\t|，", key=lambda each: -sum(each in line for line in start)):
        try:
            yield list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ConfigError(f"{path} cannot be read as CSV: {error}") from error


def _sheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > 4 * MAX_TEXT_BYTES:
                raise ConfigError(f"{path} unpacks to more than the limit of {4 * MAX_TEXT_BYTES >> 20} MiB.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Writers misstate them.
                rows = [[_shown(cell) for cell in row[:MAX_COLUMNS]] for row in sheet.iter_rows(max_row=MAX_ROWS)]
                width = max(map(len, rows), default=0)
                sheets.append([row + [""] * (width - len(row)) for row in rows])
            return sheets
    except ConfigError:
        raise
    except Exception as error:  # A damaged workbook raises from zipfile and XML as well as from openpyxl.
        raise ConfigError(f"{path} is not a readable Excel workbook: {error}") from error


def _shown(cell: Any) -> str:
    """A cell as the user sees it: 7 in the format 000 is 007."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, int | float) and value % 1 == 0:
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)
