"""The `corrections`, `verdicts` and `collections` tables: what a grower has said about frames and about trees.

They are kept apart from the frames, so that importing the same photos again does not undo them.
"""

from datetime import datetime, timezone, tzinfo
from typing import NamedTuple

from gfm_ros.core.times import day_bounds, from_microseconds, in_zone, to_timestamp
from gfm_ros.core.visit import Collection
from gfm_ros.store.database import Database


class Correction(NamedTuple):
    """What a frame counts for."""

    tree: str | None
    """None excludes the frame."""


class CorrectionTable:
    """Corrections by frame id, and by tree the states that were set by hand and the collections."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of_frame(self, frame_id: str) -> Correction | None:
        """Return a frame's correction, if it has one."""
        row = self._database.row("SELECT tree FROM corrections WHERE frame = ?", [frame_id])
        return Correction(row["tree"]) if row else None

    def set_frame(self, frame_id: str, correction: Correction | None) -> None:
        """Store a frame's correction; None removes it."""
        if correction is None:
            self._database.write("DELETE FROM corrections WHERE frame = ?", [frame_id])
        else:
            self._database.write("REPLACE INTO corrections VALUES (?, ?)", [frame_id, correction.tree])

    def states(self, until: int) -> dict[str, tuple[int, datetime]]:
        """Return each tree's state that had been set by hand by a time, and when it was set."""
        rows = self._database.rows("SELECT tree, state, time FROM verdicts WHERE time <= ?", [until])
        return {tree: (state, from_microseconds(time)) for tree, state, time in rows}

    def set_state(self, tree: str, state: int, time: datetime, zone: tzinfo = timezone.utc) -> None:
        """Store the state in which a grower found a tree. A time with no offset is in `zone`."""
        self._database.write("REPLACE INTO verdicts VALUES (?, ?, ?, ?)", [tree, int(state), *to_timestamp(time, zone)])

    def clear_state(self, tree: str) -> None:
        """Remove the state that a grower gave a tree."""
        self._database.write("DELETE FROM verdicts WHERE tree = ?", [tree])

    def collections(self, until: int) -> dict[str, list[Collection]]:
        """Return each tree's collections up to a time, oldest first. Their times are in UTC."""
        query = "SELECT tree, time, amount FROM collections WHERE time <= ? ORDER BY tree, time"
        collections: dict[str, list[Collection]] = {}
        for tree, time, amount in self._database.rows(query, [until]):
            collections.setdefault(tree, []).append(Collection(from_microseconds(time), amount))
        return collections

    def was_collected(self, tree: str, after: int, until: int) -> bool:
        """Say whether a tree was collected between two times."""
        query = "SELECT 1 FROM collections WHERE tree = ? AND time > ? AND time <= ? LIMIT 1"
        return self._database.row(query, [tree, after, until]) is not None

    def set_collection(self, tree: str, amount: float | None, time: datetime, zone: tzinfo) -> None:
        """Store a collection in place of the tree's on the same day in `zone`. A time with no offset is in `zone`."""
        start, end = day_bounds(in_zone(time, zone).date(), zone)
        with self._database.transaction(write=True) as sql:
            sql.execute("DELETE FROM collections WHERE tree = ? AND time >= ? AND time < ?", [tree, start, end])
            sql.execute("INSERT INTO collections VALUES (?, ?, ?, ?)", [tree, *to_timestamp(time, zone), amount])

    def clear_collection(self, tree: str) -> datetime | None:
        """Remove a tree's latest collection and return its time, or None if it has none."""
        with self._database.transaction(write=True) as sql:
            query = "SELECT rowid, time FROM collections WHERE tree = ? ORDER BY time DESC LIMIT 1"
            latest = self._database.row(query, [tree])
            if not latest:
                return None
            sql.execute("DELETE FROM collections WHERE rowid = ?", [latest["rowid"]])
        return from_microseconds(latest["time"])
