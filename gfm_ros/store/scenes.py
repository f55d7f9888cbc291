"""The `scenes` and `tallies` tables: groups of overlapping frames, and what each adds to each visit.

Both are derived from the frames. A scene that is marked as stale is counted again before its tallies are next read.
"""

import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gfm_ros.store.database import Database

STALE = 0
"""The version of a scene whose tallies are out of date."""
_VERSION_BITS = 62
"""Versions are random, so that one from a transaction that was rolled back is never given again. This fits SQLite."""
_FLOAT = "<f4"


@dataclass(frozen=True, eq=False)
class Tallies:
    """Rows of the `tallies` table, as columns, ordered by tree and then by day."""

    trees: list[str]
    days: list[str]
    models: list[str]
    times: NDArray[np.int64]
    """Of the last frame, in microseconds since 1970."""
    frames: NDArray[np.int64]
    sums: NDArray[np.float64]
    """(rows, 2 * stages + 1): objects by stage, their scores by stage, and their crowding."""


class SceneTable:
    """Scenes by number."""

    def __init__(self, database: Database, stages: int) -> None:
        self._database = database
        self._sums_per_tally = 2 * stages + 1

    def create(self, model: str) -> int:
        """Start a scene for a detector's frames, and return its number."""
        return self._database.write("INSERT INTO scenes (model) VALUES (?)", [model])

    def version(self, scene: int) -> int:
        """Return a number that changes whenever the scene does."""
        return int(self._database.value("SELECT version FROM scenes WHERE scene = ?", [scene]))

    def mark_current(self, scene: int) -> int:
        """Record that a scene's tallies match its frames, and return its new version."""
        version = 1 + secrets.randbits(_VERSION_BITS)
        self._database.write("UPDATE scenes SET version = ? WHERE scene = ?", [version, scene])
        return version

    def mark_stale(self, scene: int) -> None:
        """Record that a scene's frames have changed."""
        self._database.write(f"UPDATE scenes SET version = {STALE} WHERE scene = ?", [scene])

    def mark_unnamed_stale(self) -> None:
        """Mark every scene with a frame whose tree depends on the tree list."""
        unnamed = "SELECT scene FROM frames WHERE tree IS NULL"
        self._database.write(f"UPDATE scenes SET version = {STALE} WHERE scene IN ({unnamed})")

    def mark_wall_clock_stale(self) -> None:
        """Mark every scene with a frame whose time depends on the season's zone."""
        zoneless = "SELECT scene FROM frames WHERE wall_clock IS NOT NULL"
        self._database.write(f"UPDATE scenes SET version = {STALE} WHERE scene IN ({zoneless})")

    def stale(self) -> list[int]:
        """Return the scenes that must be counted again."""
        return [scene for (scene,) in self._database.rows(f"SELECT scene FROM scenes WHERE version = {STALE}")]

    def save_tally(self, scene: int, tree: str, day: str, time: int, frames: int, sums: NDArray[np.float64]) -> None:
        """Store what a scene adds to one visit. An empty `tree` is for objects that are on none."""
        row = [tree, day, scene, time, frames, sums.astype(_FLOAT).tobytes()]
        self._database.write("REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?)", row)

    def delete_tallies(self, scene: int) -> None:
        """Remove all that a scene adds to any visit."""
        self._database.write("DELETE FROM tallies WHERE scene = ?", [scene])

    def tallies(self, until: int, tree: str | None = None) -> Tallies:
        """Return the tallies that had ended by a time: of every tree, or of one."""
        which = "tree > ''" if tree is None else "tree = :tree"
        return self._select(f"{which} AND frames AND time <= :until", {"tree": tree, "until": until})

    def unassigned_tallies(self) -> Tallies:
        """Return the tallies of frames and objects that are on no tree."""
        return self._select("tree = ''", {})

    def surveyed_trees(self) -> list[str]:
        """Return the trees that there is evidence of."""
        return [tree for (tree,) in self._database.rows("SELECT DISTINCT tree FROM tallies WHERE tree > '' AND frames")]

    def _select(self, condition: str, parameters: dict[str, object]) -> Tallies:
        # CROSS JOIN makes SQLite read the tallies first, in the order of their key, so that nothing is sorted.
        query = f"""SELECT tree, day, model, time, frames, sums FROM tallies CROSS JOIN scenes USING (scene)
            WHERE {condition} ORDER BY tree, day"""
        rows = self._database.rows(query, parameters)
        trees, days, models, times, frames, blobs = ([row[column] for row in rows] for column in range(6))
        sums = np.frombuffer(b"".join(blobs), _FLOAT).reshape(-1, self._sums_per_tally).astype(float)
        return Tallies(trees, days, models, np.array(times, np.int64), np.array(frames, np.int64), sums)
