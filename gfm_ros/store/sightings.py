"""The `sightings` table: what each frame near midnight shows. It is derived from the frames."""

from collections.abc import Iterable
from typing import NamedTuple

from gfm_ros.store.database import Database


class Sighting(NamedTuple):
    """A frame's part in a pass."""

    subject: str
    """What the pass is of: a tree, or a camera's flight."""
    time: int
    decides: bool
    """The frame belongs to this pass. If not, it only tells later frames that the pass was going on."""


class SightingTable:
    """Sightings by subject and time, and by frame id."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, frame_id: str, sightings: Iterable[Sighting]) -> None:
        """Store a frame's sightings."""
        for sighting in sightings:
            self._database.write("INSERT INTO sightings VALUES (?, ?, ?, ?)", [*sighting, frame_id])

    def of_frame(self, frame_id: str) -> list[Sighting]:
        """Return a frame's sightings."""
        rows = self._database.rows("SELECT subject, time, decides FROM sightings WHERE frame = ?", [frame_id])
        return [Sighting(subject, time, bool(decides)) for subject, time, decides in rows]

    def delete(self, frame_id: str) -> None:
        """Remove a frame's sightings."""
        self._database.write("DELETE FROM sightings WHERE frame = ?", [frame_id])

    def clear(self) -> None:
        """Remove all sightings."""
        self._database.write("DELETE FROM sightings")

    def last(self, subject: str, start: int, end: int) -> tuple[int, str] | None:
        """Return the time and the visit's day of a subject's last frame from `start` to just before `end`."""
        query = """SELECT sightings.time, day FROM sightings CROSS JOIN frames ON id = frame
            WHERE subject = ? AND sightings.time >= ? AND sightings.time < ? ORDER BY sightings.time DESC LIMIT 1"""
        row = self._database.row(query, [subject, start, end])
        return (row["time"], row["day"]) if row else None

    def first(self, subject: str, start: int, end: int) -> list[tuple[int, str]]:
        """Return the time and id of a subject's first frame in such a period, and of any taken at the same time."""
        query = """SELECT time, frame FROM sightings WHERE subject = :subject AND time = (
            SELECT min(time) FROM sightings WHERE subject = :subject AND time >= :start AND time < :end)"""
        rows = self._database.rows(query, {"subject": subject, "start": start, "end": end})
        return [(time, frame_id) for time, frame_id in rows]
