"""The `hand_counts` table: visits that a person counted, with no camera."""

import json
from datetime import date, tzinfo
from typing import NamedTuple

from gfm_ros.core.times import Timestamp, day_bounds
from gfm_ros.store.database import Database

_ON_DAY = "tree = ? AND time >= ? AND time < ?"


class HandCount(NamedTuple):
    """One tree's objects at one time."""

    tree: str
    time: Timestamp
    counts: tuple[int, ...]
    """By stage, in the crop's order."""


class HandCountTable:
    """Hand counts by tree and time."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, count: HandCount) -> None:
        """Store a count."""
        row = [count.tree, *count.time, json.dumps(count.counts)]
        self._database.write("INSERT INTO hand_counts (tree, time, wall_clock, counts) VALUES (?, ?, ?, ?)", row)

    def on_day(self, tree: str, day: date, zone: tzinfo) -> list[HandCount]:
        """Return a tree's counts on a local day. There are several only if a change of zone brought them together."""
        return self._select(_ON_DAY, [tree, *day_bounds(day, zone)])

    def delete(self, tree: str, day: date, zone: tzinfo) -> None:
        """Remove a tree's counts on a local day."""
        self._database.write(f"DELETE FROM hand_counts WHERE {_ON_DAY}", [tree, *day_bounds(day, zone)])

    def until(self, until: int, tree: str | None = None) -> list[HandCount]:
        """Return the counts that had been made by a time, of every tree or of one, ordered by tree and time."""
        if tree is None:
            return self._select("time <= ?", [until])
        return self._select("time <= ? AND tree = ?", [until, tree])

    def trees(self) -> set[str]:
        """Return the trees that were ever counted."""
        return {tree for (tree,) in self._database.rows("SELECT DISTINCT tree FROM hand_counts")}

    def latest_time(self) -> int | None:
        """Return the time of the latest count."""
        return self._database.value("SELECT max(time) FROM hand_counts")

    def _select(self, condition: str, parameters: list[str | int]) -> list[HandCount]:
        query = f"SELECT tree, time, wall_clock, counts FROM hand_counts WHERE {condition} ORDER BY tree, time"
        return [
            HandCount(tree, Timestamp(time, wall_clock), tuple(json.loads(counts)))
            for tree, time, wall_clock, counts in self._database.rows(query, parameters)
        ]
