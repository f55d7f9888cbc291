"""Write a report's files."""

import logging
from datetime import datetime
from pathlib import Path

from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.io.atomic import atomic_write
from gfm_ros.maturity.overview import Overview
from gfm_ros.report import exports, spreadsheet
from gfm_ros.report.page import as_page
from gfm_ros.report.rows import FIRST_COLUMNS, SeasonTables, Table

_LOG = logging.getLogger(__name__)


def write_report(overview: Overview, counter: ObjectCounter, folder: Path, until: datetime | None = None) -> Path:
    """Write the page, the trees' states, and the visits and objects up to `until`. Return the page's path."""
    _write(folder / "report.csv", exports.as_csv(overview))
    _write(folder / "report.geojson", exports.as_geojson(overview))
    _write(folder / "report.kml", exports.as_kml(overview))
    _write(folder / "report.html", as_page(overview, counter.store))
    tables = SeasonTables(counter, until, for_spreadsheet=True)
    _write_table(folder / "visits.csv", tables.visits())
    _write_table(folder / "objects.csv", tables.objects())
    return folder / "report.html"


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)


def _write_table(path: Path, table: Table) -> None:
    if path.exists() and not _is_ours(path):
        # A grower may well keep a visits.csv of their own in the folder.
        other = path.with_name(f"report-{path.name}")
        _LOG.warning("%s is not from an earlier report, so it is left alone. The table is in %s.", path, other)
        path = other
    with (
        atomic_write(path) as scratch,
        scratch.open("w", encoding=spreadsheet.ENCODING, errors="replace", newline="") as file,
    ):
        file.writelines(table.csv_lines())


def _is_ours(path: Path) -> bool:
    """Say whether a file has the header of a table from an earlier report."""
    with path.open("rb") as file:
        header = file.readline()
    return header.startswith(",".join(FIRST_COLUMNS).encode(spreadsheet.ENCODING)) and b",simulated" in header
