"""Keep the times that came without an offset at the same reading of the clock when the season's zone changes."""

from datetime import tzinfo

from gfm_ros.core.times import from_microseconds, to_microseconds
from gfm_ros.store.database import Database

_TABLES = ("frames", "hand_counts", "collections", "verdicts")
"""Those with a `wall_clock` beside their `time`, apart from the weather."""


def reinterpret_wall_clocks(database: Database, zone: tzinfo) -> None:
    """Give each such time the instant at which a clock in `zone` reads it."""
    with database.transaction(write=True) as sql:
        for table in _TABLES:
            rows = database.rows(f"SELECT rowid, wall_clock FROM {table} WHERE wall_clock IS NOT NULL")
            changes = [(_instant(wall_clock, zone), row) for row, wall_clock in rows]
            sql.executemany(f"UPDATE {table} SET time = ? WHERE rowid = ?", changes)
        # Hours are keyed by their time, so all must leave their places before any takes its new one.
        hours = database.rows("SELECT * FROM weather WHERE wall_clock IS NOT NULL")
        sql.execute("DELETE FROM weather WHERE wall_clock IS NOT NULL")
        for hour in hours:
            _, *values = hour
            sql.execute(
                f"REPLACE INTO weather VALUES (?{', ?' * len(values)})", [_instant(hour["wall_clock"], zone), *values]
            )


def _instant(wall_clock: int, zone: tzinfo) -> int:
    return to_microseconds(from_microseconds(wall_clock).replace(tzinfo=zone))
