"""The `frames` and `pictures` tables: what each frame showed, and where it lies in its scene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from operator import itemgetter
from sqlite3 import Row
from typing import Any, NamedTuple

from gfm_ros.core.observation import Observation
from gfm_ros.store.database import Database
from gfm_ros.store.frame_rows import from_columns, to_columns

Pose = tuple[complex, complex]
"""The rotation and scale, then the translation, that take a frame's points to its scene's plane."""


class DateCheck(IntEnum):
    """What is known of whether a frame's date is right. The values are stored."""

    UNCHECKED = 0
    """Its batch has not ended."""
    ACCEPTED = 1
    """It fitted its batch, and no later batch can set it aside."""
    STRAY = 2
    """It is far from the rest of its batch, and is not evidence."""
    CONFIRMED = 3
    """It was a stray, but has since come alone or in a batch that it fits."""
    REDATED = 4
    """It was a stray, and has the day that the user gave in place of its camera's."""


_NOT_STRAY = f"date_check != {DateCheck.STRAY.value}"
_LOOK_BACK_FRAMES = 32
"""How many frames are searched for the one before: a second of video. It bounds the cost when many share a time."""
_POSE_COLUMNS = "turn_x, turn_y, shift_x, shift_y"
_REGISTERED = f"SELECT seq, scene, keyframe, thumbnail, {_POSE_COLUMNS} FROM frames LEFT JOIN pictures USING (seq)"
_SAME_VISIT = "tree IS :tree AND day = :day AND model = :model"
_MOVED = "frames INDEXED BY moved_frames WHERE moved_from IS NOT NULL"
"""Frames whose day has changed since their scenes were last regrouped. `moved_from` is the day that they had then."""
_USABLE = f"""SELECT frames.*, corrections.tree AS corrected_tree FROM frames LEFT JOIN corrections ON frame = id
    WHERE NOT blurred AND {_NOT_STRAY} AND (frame IS NULL OR corrected_tree IS NOT NULL)"""


@dataclass(frozen=True)
class StoredFrame:
    """An observation with its place in the season."""

    observation: Observation
    """With the crop's stages, in the crop's order."""
    tree: str | None
    """The tree that it was named for. None leaves that to its tags and its pose."""
    time: int
    """Microseconds since 1970."""
    day: str
    """Of its visit: the local day on which its pass began."""
    scene: int = 0
    pose: Pose = (1, 0)
    follows: bool = False
    """It is the next frame of a video."""
    keyframe: bool = False
    """Later frames of its visit are matched against it."""
    wall_clock: int | None = None
    """As in `Timestamp`."""
    date_check: DateCheck = DateCheck.UNCHECKED


class RegisteredFrame(NamedTuple):
    """What it takes to register a new frame against a stored one."""

    number: int
    scene: int
    pose: Pose
    keyframe: bool
    thumbnail: bytes


class FrameName(NamedTuple):
    """What a user may know a stored frame by."""

    id: str
    source: str
    camera: str
    day: str


class FrameTable:
    """Frames by id, and in the order in which they were stored."""

    def __init__(self, database: Database, stages: Sequence[str]) -> None:
        self._database = database
        self._stages = stages

    def get(self, frame_id: str) -> StoredFrame | None:
        """Return the frame with this id, without its pictures."""
        row = self._database.row("SELECT * FROM frames WHERE id = ?", [frame_id])
        return self._stored_frame(row, row["tree"]) if row else None

    def insert(self, frame: StoredFrame) -> None:
        """Store a new frame, and its pictures unless it is blurred."""
        columns = _columns(frame)
        placeholders = ", ".join("?" * len(columns))
        statement = f"INSERT INTO frames ({', '.join(columns)}) VALUES ({placeholders})"
        features = frame.observation.features
        with self._database.transaction(write=True) as sql:
            number = sql.execute(statement, list(columns.values())).lastrowid
            if features.thumbnail and not features.blurred:
                sql.execute("INSERT INTO pictures VALUES (?, ?, ?)", [number, features.thumbnail, features.close_ups])

    def update(self, frame: StoredFrame) -> None:
        """Overwrite the frame with the same id. It keeps its pictures, and its place in the order."""
        columns = _columns(frame)
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        self._database.write(f"UPDATE frames SET {changes} WHERE id = :id", columns)

    def delete(self, frame_id: str) -> None:
        """Remove a frame and its pictures."""
        with self._database.transaction(write=True) as sql:
            sql.execute("DELETE FROM pictures WHERE seq = (SELECT seq FROM frames WHERE id = ?)", [frame_id])
            sql.execute("DELETE FROM frames WHERE id = ?", [frame_id])

    def delete_pictures(self, number: int) -> None:
        """Remove the pictures of a frame, which stays."""
        self._database.write("DELETE FROM pictures WHERE seq = ?", [number])

    def move_to_scene(self, number: int, scene: int, pose: Pose) -> None:
        """Give a frame another scene, and its pose there."""
        statement = f"UPDATE frames SET (scene, {_POSE_COLUMNS}) = (?, ?, ?, ?, ?) WHERE seq = ?"
        self._database.write(statement, [scene, *_pose_columns(pose).values(), number])

    def accept_dates(self, first: int, last: int) -> None:
        """Mark the unchecked frames between two times as accepted."""
        statement = "UPDATE frames SET date_check = ? WHERE date_check = ? AND time BETWEEN ? AND ?"
        self._database.write(statement, [DateCheck.ACCEPTED.value, DateCheck.UNCHECKED.value, first, last])

    def move_to_day(self, frame_id: str, day: str) -> bool:
        """Give a frame another visit's day, and mark it as moved. Return False if it has that day already."""
        statement = """UPDATE frames SET moved_from = coalesce(moved_from, day), day = :day
            WHERE id = :id AND day != :day"""
        with self._database.transaction(write=True) as sql:
            return sql.execute(statement, {"id": frame_id, "day": day}).rowcount > 0

    def any_moved(self) -> bool:
        """Say whether any frame is marked as moved."""
        return self._database.row(f"SELECT 1 FROM {_MOVED} LIMIT 1") is not None

    def scenes_with_moved(self) -> list[tuple[int, str]]:
        """Return each scene that has a moved frame, and its detector."""
        return [(scene, model) for scene, model in self._database.rows(f"SELECT DISTINCT scene, model FROM {_MOVED}")]

    def moved_keyframes(self) -> list[str]:
        """Return the ids of the moved keyframes, oldest first."""
        return [frame_id for (frame_id,) in self._database.rows(f"SELECT id FROM {_MOVED} AND keyframe ORDER BY time")]

    def first_of_scenes_beside_moved(self) -> list[str]:
        """Return the id of the first sharp frame of each scene in the visits that frames moved to, oldest first."""
        query = f"""SELECT id, min(time) AS start FROM (SELECT DISTINCT tree, day FROM {_MOVED}) AS visits
            CROSS JOIN frames ON frames.tree IS visits.tree AND frames.day = visits.day
            WHERE NOT blurred GROUP BY scene ORDER BY start"""
        return [frame_id for frame_id, _ in self._database.rows(query)]

    def keyframes_new_to(self, frame: StoredFrame, count: int) -> list[RegisteredFrame]:
        """Return the keyframes nearest in time to a moved frame that share its visit now, and did not before."""
        query = f"""{_REGISTERED} WHERE {_SAME_VISIT} AND keyframe AND scene != :scene
            AND coalesce(moved_from, day) != (SELECT moved_from FROM frames WHERE id = :id)
            ORDER BY abs(time - :time) LIMIT :count"""
        wanted = {"id": frame.observation.capture.id, "scene": frame.scene, "time": frame.time, "count": count}
        return [_registered_frame(row) for row in self._database.rows(query, _visit_of(frame) | wanted)]

    def clear_moved(self) -> None:
        """Record that the scenes have been regrouped."""
        self._database.write(f"UPDATE frames SET moved_from = NULL WHERE seq IN (SELECT seq FROM {_MOVED})")

    def days_of(self, scene: int) -> list[str]:
        """Return the days of a scene's frames, in order."""
        query = "SELECT DISTINCT day FROM frames WHERE scene = ? ORDER BY day"
        return [day for (day,) in self._database.rows(query, [scene])]

    def split_scene(self, scene: int, day: str, new_scene: int) -> None:
        """Move a scene's frames of one day to a new scene, with the poses that they have."""
        self._database.write("UPDATE frames SET scene = ? WHERE scene = ? AND day = ?", [new_scene, scene, day])

    def thumbnail(self, frame_id: str) -> bytes:
        """Return a frame's thumbnail, which is empty if none is kept."""
        query = "SELECT thumbnail FROM frames JOIN pictures USING (seq) WHERE id = ?"
        return self._database.value(query, [frame_id]) or b""

    def previous(self, frame: StoredFrame, earliest: int, latest: int) -> RegisteredFrame | None:
        """Return the last sharp frame between two times from the same visit, camera and detector as `frame`."""
        query = f"""{_REGISTERED} WHERE seq = (
            SELECT seq FROM (
                SELECT seq, camera, blurred FROM frames WHERE {_SAME_VISIT} AND time BETWEEN :earliest AND :latest
                ORDER BY time DESC, seq DESC LIMIT {_LOOK_BACK_FRAMES})
            WHERE camera = :camera AND NOT blurred LIMIT 1)"""
        wanted = {"camera": frame.observation.capture.camera, "earliest": earliest, "latest": latest}
        row = self._database.row(query, _visit_of(frame) | wanted)
        return _registered_frame(row) if row else None

    def keyframes(self, frame: StoredFrame, count: int) -> list[RegisteredFrame]:
        """Return the last `count` keyframes from the same visit and detector as `frame`, newest first."""
        query = f"{_REGISTERED} WHERE {_SAME_VISIT} AND keyframe ORDER BY seq DESC LIMIT :count"
        return [_registered_frame(row) for row in self._database.rows(query, _visit_of(frame) | {"count": count})]

    def last_keyframe(self, scene: int) -> RegisteredFrame | None:
        """Return a scene's newest keyframe."""
        row = self._database.row(f"{_REGISTERED} WHERE scene = ? AND keyframe ORDER BY seq DESC LIMIT 1", [scene])
        return _registered_frame(row) if row else None

    def registered_to(self, scene: int) -> list[RegisteredFrame]:
        """Return all of a scene's frames."""
        return [_registered_frame(row) for row in self._database.rows(f"{_REGISTERED} WHERE scene = ?", [scene])]

    def usable_in(self, scene: int) -> Iterator[StoredFrame]:
        """Yield a scene's frames in order, as corrected, leaving out the blurred, the excluded and strays."""
        for row in self._database.rows(f"{_USABLE} AND scene = ? ORDER BY seq", [scene]):
            yield self._corrected_frame(row)

    def usable_by_scene(self) -> Iterator[list[StoredFrame]]:
        """Yield what `usable_in` does, as one list for each scene."""
        for _, rows in groupby(self._database.rows(f"{_USABLE} ORDER BY scene, seq"), itemgetter("scene")):
            yield [self._corrected_frame(row) for row in rows]

    def example_of(self, tree: str, seen: int) -> Observation | None:
        """Return a frame, with its pictures, of the tree's visit whose last frame was taken at the time `seen`.

        It is the last that pose or a tag assigned, or else the fullest.
        """
        query = """SELECT frames.*, thumbnail, close_ups FROM tallies
            JOIN frames USING (scene) JOIN pictures USING (seq) LEFT JOIN corrections ON frame = id
            WHERE tallies.tree = :tree AND frames.time <= min(tallies.time, :seen)
            AND tallies.day = (SELECT day FROM tallies WHERE tree = :tree AND time = :seen)
            AND iif(frame IS NULL, coalesce(frames.tree, :tree), corrections.tree) = :tree
            ORDER BY iif(frames.tree IS NULL, frames.time, length(detections)) DESC LIMIT 1"""
        row = self._database.row(query, {"tree": tree, "seen": seen})
        if not row:
            return None
        return from_columns(row, self._stages, thumbnail=row["thumbnail"], close_ups=row["close_ups"])

    def search(self, text: str) -> list[FrameName]:
        """Return the frames whose source holds this text, or whose id starts with it."""
        query = "SELECT id, source, camera, day FROM frames WHERE instr(source, :text) OR instr(id, :text) = 1"
        return [FrameName(*row) for row in self._database.rows(query, {"text": text})]

    def named_trees(self, until: int) -> set[str]:
        """Return the trees that frames up to a time were named for, whether those frames were usable or not."""
        query = "SELECT DISTINCT tree FROM frames WHERE tree IS NOT NULL AND time <= ?"
        return {tree for (tree,) in self._database.rows(query, [until])}

    def any_unnamed(self) -> bool:
        """Say whether any frame was named for no tree."""
        return self._database.row("SELECT 1 FROM frames WHERE tree IS NULL LIMIT 1") is not None

    def times(self) -> list[tuple[str, int, str]]:
        """Return every frame's id, time and day, oldest first."""
        return [tuple(row) for row in self._database.rows("SELECT id, time, day FROM frames ORDER BY time")]

    def latest_time(self) -> int | None:
        """Return the time of the latest frame that is not a stray."""
        return self._database.value(f"SELECT max(time) FROM frames WHERE {_NOT_STRAY}")

    def _corrected_frame(self, row: Row) -> StoredFrame:
        return self._stored_frame(row, row["corrected_tree"] or row["tree"])

    def _stored_frame(self, row: Row, tree: str | None) -> StoredFrame:
        return StoredFrame(
            from_columns(row, self._stages),
            tree,
            row["time"],
            row["day"],
            row["scene"],
            _pose(row),
            bool(row["follows"]),
            bool(row["keyframe"]),
            row["wall_clock"],
            DateCheck(row["date_check"]),
        )


def _columns(frame: StoredFrame) -> dict[str, Any]:
    return {
        **to_columns(frame.observation),
        **_pose_columns(frame.pose),
        "tree": frame.tree,
        "time": frame.time,
        "wall_clock": frame.wall_clock,
        "date_check": frame.date_check.value,
        "day": frame.day,
        "scene": frame.scene,
        "follows": frame.follows,
        "keyframe": frame.keyframe,
    }


def _visit_of(frame: StoredFrame) -> dict[str, Any]:
    return {"tree": frame.tree, "day": frame.day, "model": frame.observation.model}


def _registered_frame(row: Row) -> RegisteredFrame:
    return RegisteredFrame(row["seq"], row["scene"], _pose(row), bool(row["keyframe"]), row["thumbnail"] or b"")


def _pose(row: Row) -> Pose:
    return complex(row["turn_x"], row["turn_y"]), complex(row["shift_x"], row["shift_y"])


def _pose_columns(pose: Pose) -> dict[str, float]:
    rotation_scale, translation = pose
    return {
        "turn_x": rotation_scale.real,
        "turn_y": rotation_scale.imag,
        "shift_x": translation.real,
        "shift_y": translation.imag,
    }
