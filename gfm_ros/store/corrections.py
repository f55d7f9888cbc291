"""The `corrections` and `verdicts` tables: what a grower has said about frames and about trees.

They are kept apart from the frames, so that importing the same photos again does not undo them.
"""

from datetime import datetime
from typing import NamedTuple

from gfm_ros.core.times import from_microseconds, to_microseconds
from gfm_ros.store.database import Database


class Correction(NamedTuple):
    """What a frame counts for."""

    tree: str | None
    """None excludes the frame."""


class CorrectionTable:
    """Corrections by frame id, and states set by hand by tree."""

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

    def set_state(self, tree: str, state: int, time: datetime) -> None:
        """Store the state in which a grower found a tree."""
        self._database.write("REPLACE INTO verdicts VALUES (?, ?, ?)", [tree, int(state), to_microseconds(time)])

    def clear_state(self, tree: str) -> None:
        """Remove the state that a grower gave a tree."""
        self._database.write("DELETE FROM verdicts WHERE tree = ?", [tree])
