"""Read a table of counts that were made by hand: `tree,date,<stage>...`, as CSV or Excel."""

from collections.abc import Iterable
from datetime import date, datetime, time
from pathlib import Path
from typing import NamedTuple

from gfm_ros.core.crop import Crop
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.times import EPOCH, MAX_YEAR, NOON
from gfm_ros.io.config import shipped_crops
from gfm_ros.io.tables import TREE_HEADERS, Columns, Row, has_columns, read_table
from gfm_ros.io.translations import Translator

_DATE_HEADERS = ("date", "day", "日期", "调查日期")
_MAX_OBJECTS = 10**7
"""More of one stage than anyone counts on a tree, so a larger number is a mistake, such as a pasted id."""


class CountRow(NamedTuple):
    """One row of the table."""

    where: str
    """The file and line, for messages."""
    tree: str
    time: datetime
    """Without a zone, unless the table gave an offset."""
    counts: tuple[int, ...]
    """By stage."""


def read_count_rows(path: Path, stages: tuple[str, ...]) -> list[CountRow]:
    """Return a table's rows. A date alone means noon.

    Raises:
        ConfigError: The table cannot be read. An empty cell is an error too, as it may mean none or not counted.
    """
    stage_columns = _stage_columns(stages)
    columns = {"tree": TREE_HEADERS, "date": _DATE_HEADERS, **stage_columns}
    table = read_table(path, columns, list(columns))
    return [
        CountRow(row.where, row.name(), _time_of_count(row, moment), _counts(row, stage_columns))
        for row, moment in zip(table.rows, table.times("date"), strict=True)
    ]


def by_tree_and_day(rows: Iterable[CountRow], days: Iterable[date]) -> dict[tuple[str, date], CountRow]:
    """Return one row for each tree and day, given the day of each row.

    Raises:
        ConfigError: Two rows for the same tree and day disagree.
    """
    distinct: dict[tuple[str, date], CountRow] = {}
    for row, day in zip(rows, days, strict=True):
        if distinct.setdefault((row.tree, day), row).counts != row.counts:
            raise ConfigError(f"{row.where}: tree '{row.tree}' is counted twice that day, differently.")
    return distinct


def shipped_crop_in(path: Path) -> Crop:
    """Return the shipped crop whose stages head a table's columns: the one with the most, if several do.

    Raises:
        ConfigError: None does.
    """
    crops = shipped_crops()
    fitting = [crop for crop in crops if has_columns(path, _stage_columns(crop.stages))]
    if not fitting:
        choices = "; ".join(f"{crop.name}: {', '.join(crop.stages)}" for crop in crops)
        raise ConfigError(
            f"{path} does not have a column for each stage of a shipped crop ({choices}). "
            "Head its columns tree, date and the stages, or name a profile with --crop."
        )
    return max(fitting, key=lambda crop: len(crop.stages))


def _stage_columns(stages: tuple[str, ...]) -> Columns:
    chinese = Translator("zh")
    # The space keeps a stage that is called "date" apart from that column.
    return {f"{stage} ": (stage, chinese.term(stage)) for stage in stages}


def _time_of_count(row: Row, moment: datetime) -> datetime:
    if not EPOCH.year <= moment.year <= MAX_YEAR:
        raise ConfigError(f"{row.where}: the year of '{row.text('date')}' is not from {EPOCH.year} to {MAX_YEAR}.")
    # Spreadsheets keep a date alone as midnight, so the two cannot be told apart.
    is_date_alone = moment.time() == time.min and not moment.tzinfo
    return datetime.combine(moment, NOON) if is_date_alone else moment


def _counts(row: Row, stage_columns: Columns) -> tuple[int, ...]:
    counts = []
    for column in stage_columns:
        count = row.number(column, whole=True)
        if count is None:
            raise ConfigError(f"{row.where}: a stage has no count. Write 0 for none.")
        if count > _MAX_OBJECTS:
            raise ConfigError(f"{row.where}: '{row.text(column)}' is too large to be a count.")
        counts.append(int(count))
    return tuple(counts)
