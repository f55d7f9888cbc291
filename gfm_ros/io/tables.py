"""Read a table as a spreadsheet saved it: find its header below any titles, and its columns by their usual names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.cells import clean_cell, parse_number, parse_times
from gfm_ros.io.sheets import MAX_HEADER_ROW, Sheet, read_sheets

Columns = Mapping[str, Sequence[str]]
"""For each column that a reader knows, the headers that it may have, the most preferred first."""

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
"""The headers that a column of tree ids may have."""
_CONVERTED_ID = re.compile(
    r"""
    \d\d?-[A-Z][a-z]{2}         # 3-12 turned into 12-Mar,
    | [A-Z][a-z]{2}-\d\d        # or Mar-12,
    | \d\d?月\d\d?日            # or the same in Chinese,
    | \d{4}-\d\d-\d\dT00:00:00  # or a date cell in a workbook
    | \d\.\d+E\+\d+             # a long number turned into 1.23E+11
    """,
    re.VERBOSE,
)
_UNIT_OR_PUNCTUATION = re.compile(r"[(\[].*|[\W_]")
_COMMENT_STARTS = ("# ", "```")
"""A comment, and the fence around a table that was copied from Markdown."""


@dataclass(frozen=True)
class Row:
    """One row of a table. Its methods raise `ConfigError`, naming the row, for a cell that cannot be read."""

    where: str
    """The file and line, for messages."""
    cells: Mapping[str, str]
    """The text in each known column."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """The text in each of the other columns, even if empty, by header and in the file's order."""

    def text(self, column: str) -> str:
        """Return a cell, which is empty if the table lacks that column."""
        return self.cells.get(column, "")

    def name(self, column: str = "tree") -> str:
        """Return a tree's id, which is text even if it looks like a number."""
        name = self.text(column)
        if not name:
            raise ConfigError(f"{self.where}: this row names no tree.")
        if any(unicodedata.category(character) == "Cc" for character in name):
            raise ConfigError(f"{self.where}: the name {name!r} holds a line break, tab or other control character.")
        if _CONVERTED_ID.fullmatch(name):
            raise ConfigError(
                f"{self.where}: a spreadsheet has turned this tree's id into '{name.removesuffix('T00:00:00')}'. "
                "Format the column as text, and type the id again."
            )
        return name

    def number(self, column: str, *, whole: bool = False) -> float | None:
        """Return a cell's number, or None if it is empty. With `whole`, it must be a count."""
        text = self.text(column)
        try:
            return parse_number(text, whole=whole)
        except ValueError:
            expected = "whole number" if whole else "number"
            raise ConfigError(f"{self.where}: {column.strip()} is '{text}', not a {expected}.") from None


@dataclass(frozen=True)
class Table:
    """The rows below a header."""

    headers: Mapping[str, str]
    """The header of each known column that was found, as the user wrote it."""
    rows: Sequence[Row]

    def times(self, column: str) -> list[datetime]:
        """Return a column's dates or times, as `parse_times` reads them."""
        return parse_times([row.text(column) for row in self.rows], [row.where for row in self.rows])


def read_table(path: Path, columns: Columns, required: Collection[str], *, keep_extras: bool = False) -> Table:
    """Read the first table in a CSV or Excel file that has the required columns.

    Rows with nothing in any known column are skipped, as are comments and repeats of the header.

    Args:
        path: The file.
        columns: The columns to look for.
        required: The keys of `columns` that the header must have.
        keep_extras: Whether to fill in each row's `extras`.

    Raises:
        ConfigError: The file is unreadable, has no such header, or has a row that is longer than its header.
    """
    fewest_missing = list(required)
    for sheet in read_sheets(path):
        for header_row, headers in enumerate(sheet.rows[:MAX_HEADER_ROW]):
            indexes = find_columns(headers, columns, path)
            missing = [column for column in required if column not in indexes]
            if not missing:
                found_headers = {column: headers[index] for column, index in indexes.items()}
                return Table(found_headers, _read_rows(path, sheet, header_row, indexes, keep_extras))
            if len(missing) < len(fewest_missing):
                fewest_missing = missing
    needed = ",".join(column.strip() for column in required)
    raise ConfigError(f"{path} has no column headed '{fewest_missing[0].strip()}'. It needs the headers: {needed}")


def has_columns(path: Path, columns: Columns) -> bool:
    """Say whether a CSV or Excel file has a header with all of these columns."""
    rows = (row for sheet in read_sheets(path) for row in sheet.rows[:MAX_HEADER_ROW])
    return any(len(find_columns(headers, columns, path)) == len(columns) for headers in rows)


def find_columns(headers: Sequence[str], columns: Columns, path: Path) -> dict[str, int]:
    """Return the index among `headers` of each known column that is there.

    Raises:
        ConfigError: The file at `path` has a known column twice.
    """
    present = [normalise_header(header) for header in headers]
    indexes = {}
    for column, accepted in columns.items():
        for name in map(normalise_header, accepted):
            if name and name in present:
                index = present.index(name)
                if present.count(name) > 1:
                    raise ConfigError(f"{path} has two columns headed '{headers[index]}': keep one.")
                indexes[column] = index
                break
    return indexes


def name_extra_columns(headers: Sequence[str], known: Collection[int]) -> dict[int, str]:
    """Return a unique name, by index, for each column that has a header and is not among the `known` indexes.

    The name is the trimmed header. A second column headed "Note" is named "Note 2", or "Note 3" if that is taken.
    """
    headers = [clean_cell(header) for header in headers]
    taken = set(headers)
    last_number: Counter[str] = Counter()
    names = {}
    for index, header in enumerate(headers):
        if not header or index in known:
            continue
        last_number[header] += 1
        if last_number[header] == 1:
            names[index] = header
            continue
        while f"{header} {last_number[header]}" in taken:
            last_number[header] += 1
        names[index] = f"{header} {last_number[header]}"
    return names


def normalise_header(header: str) -> str:
    """Return a header in lower case, without spaces, punctuation or a unit in brackets."""
    return _UNIT_OR_PUNCTUATION.sub("", unicodedata.normalize("NFKC", header).casefold())


def _read_rows(path: Path, sheet: Sheet, header_row: int, indexes: Mapping[str, int], keep_extras: bool) -> list[Row]:
    headers = sheet.rows[header_row]
    extra_names = name_extra_columns(sheet.displayed_rows[header_row], indexes.values()) if keep_extras else {}
    rows = []
    for row_index in range(header_row + 1, len(sheet.rows)):
        cells = sheet.rows[row_index]
        where = f"{path}:{row_index + 1}"
        if any(cell.strip() for cell in cells[len(headers) :]):
            raise ConfigError(f"{where}: this row has more cells than the header. Is a comma unquoted?")
        known = {column: clean_cell(cells[index]) for column, index in indexes.items() if index < len(cells)}
        if not any(known.values()) or cells == headers or cells[0].startswith(_COMMENT_STARTS):
            continue
        displayed = sheet.displayed_rows[row_index]
        extras = {extra_names[index]: clean_cell(cell) for index, cell in enumerate(displayed) if index in extra_names}
        rows.append(Row(where, known, extras))
    return rows
