"""Keep the store's tallies in step with its frames: lay each new frame on a scene, and rebuild scenes that change."""

import secrets
from collections.abc import Callable, Iterable
from sqlite3 import Connection, Row
from typing import Any

from gfm_ros.core.capture import camera_named_in
from gfm_ros.core.crop import Crop
from gfm_ros.core.observation import FrameFeatures
from gfm_ros.counting.keypoints import landmarks
from gfm_ros.counting.scene import Key, Scene, View, moved
from gfm_ros.counting.transform import Similarity2D
from gfm_ros.store.frames import from_row
from gfm_ros.trees.assignment import TreeAssigner

KEYFRAMES = 24
"""A still is compared with this many earlier ones of its visit."""
_CLIP_GAP_US, _BURST_GAP_US = 1_000_000, 500_000
_KEYFRAME_APART, _NUDGE, _SEARCH = 0.3, 0.03, 0.15
_CACHED_SCENES = 16
_PEERS = "FROM frames LEFT JOIN pictures USING (seq) WHERE tree IS :tree AND day = :day AND model = :model"
_POSE = ("turn_x", "turn_y", "shift_x", "shift_y")


class ObjectCounter:
    """Call its methods inside a write transaction."""

    def __init__(self, crop: Crop, locator: Callable[[], TreeAssigner]) -> None:
        self._crop, self._locator = crop, locator
        self._scenes: dict[int, tuple[int, Scene]] = {}
        """Recent scenes with their versions, which tell if the store has changed or rolled back since."""

    def enter(self, sql: Connection, row: dict[str, Any], features: FrameFeatures) -> View:
        """Store a frame, in place of any with its id."""
        if old := sql.execute("SELECT seq, scene FROM frames WHERE id = :id", row).fetchone():
            sql.execute("DELETE FROM frames WHERE seq = ?", [old["seq"]])
            sql.execute("DELETE FROM pictures WHERE seq = ?", [old["seq"]])
            sql.execute("UPDATE scenes SET version = 0 WHERE scene = ?", [old["scene"]])
        correction = sql.execute("SELECT tree FROM corrections WHERE frame = :id", row).fetchone()
        usable = not features.blurred and not (correction and correction[0] is None)
        previous = self._previous(sql, row) if usable else None
        view = self._view(row | {"follows": bool(previous)}, correction and correction[0])

        number, pose, keyframe = (
            self._place(sql, row, view, features, previous) if usable else (None, Similarity2D(), False)
        )
        scene = self._scene(sql, number) if number else Scene(len(self._crop.stages))
        number = number or sql.execute("INSERT INTO scenes (model) VALUES (:model)", row).lastrowid
        assert number
        self._scenes.pop(number, None)  # Until it is saved, since saving may fail.
        row = row | {"scene": number, "follows": view.follows, "keyframe": keyframe} | _columns(pose)
        seq = sql.execute(f"INSERT INTO frames ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid
        if features.thumbnail and not features.blurred:
            sql.execute("INSERT INTO pictures VALUES (?, ?, ?)", [seq, features.thumbnail, features.close_ups])
        self._save(sql, number, scene, scene.add(view, pose) if usable else ())
        return view

    def catch_up(self, sql: Connection) -> None:
        """Rebuild the scenes that were marked as out of date."""
        for (number,) in sql.execute("SELECT scene FROM scenes WHERE version = 0").fetchall():
            self._scene(sql, number)

    def _previous(self, sql: Connection, row: dict[str, Any]) -> Row | None:
        """The frame before this one in its video. A burst of frames with no pictures passes for a video too."""
        query = f"SELECT * {_PEERS} AND time BETWEEN :time - {_CLIP_GAP_US} AND :time ORDER BY time DESC, seq DESC"
        clip = camera_named_in(row["source"])
        for each in sql.execute(f"{query} LIMIT 32", row):
            burst = 0 < row["time"] - each["time"] <= _BURST_GAP_US
            if clip == camera_named_in(each["source"]) and (clip or burst) and not each["blurred"]:
                return each
        return None

    def _place(
        self, sql: Connection, row: dict[str, Any], view: View, features: FrameFeatures, previous: Row | None
    ) -> tuple[int | None, Similarity2D, bool]:
        """Find the scene that a frame belongs to, its pose there, and whether later stills are compared with it."""
        number, pose = None, Similarity2D()
        if previous and (followed := self._follow(sql, view, features, previous)):
            number, pose = previous["scene"], followed
            if not previous["keyframe"]:
                sql.execute("DELETE FROM pictures WHERE seq = ?", [previous["seq"]])
            query = "SELECT * FROM frames WHERE scene = ? AND keyframe ORDER BY seq DESC LIMIT 1"
            last = sql.execute(query, [number]).fetchone()
            if not features.thumbnail or (last and moved(_pose(last), pose, view.extent) < _KEYFRAME_APART):
                return number, pose, False
        if not features.thumbnail:
            return None, pose, False

        joined = {number}
        for each in sql.execute(f"SELECT * {_PEERS} AND keyframe ORDER BY seq DESC LIMIT {KEYFRAMES}", row).fetchall():
            if each["scene"] in joined:
                continue
            if step := landmarks(features.thumbnail).onto(landmarks(each["thumbnail"] or b"")):
                there = _pose(each).compose(step)
                there = self._scene(sql, each["scene"]).align(view, there, _NUDGE) or there
                if number:
                    self._merge(sql, each["scene"], number, pose.compose(there.inverse()))
                else:
                    number, pose = each["scene"], there
                joined.add(each["scene"])
        return number, pose, True

    def _follow(self, sql: Connection, view: View, features: FrameFeatures, previous: Row) -> Similarity2D | None:
        """Go by the pixels where both frames have texture, and else by the boxes. None at a cut."""
        mine, theirs = landmarks(features.thumbnail), landmarks(previous["thumbnail"] or b"")
        if not (mine and theirs):
            scene = self._scene(sql, previous["scene"])
            return scene.align(view, scene.predict_pose(), _SEARCH)
        if not (step := mine.onto(theirs) or mine.slid_onto(theirs)):
            return None
        pose = _pose(previous).compose(step)
        return self._scene(sql, previous["scene"]).align(view, pose, _NUDGE) or pose

    @staticmethod
    def _merge(sql: Connection, source: int, target: int, onto: Similarity2D) -> None:
        for each in sql.execute("SELECT * FROM frames WHERE scene = ?", [source]).fetchall():
            values = [target, *_columns(onto.compose(_pose(each))).values(), each["seq"]]
            sql.execute(f"UPDATE frames SET (scene, {', '.join(_POSE)}) = (?, ?, ?, ?, ?) WHERE seq = ?", values)
        sql.execute("UPDATE scenes SET version = 0 WHERE scene IN (?, ?)", [source, target])

    def _view(self, row: Row | dict[str, Any], corrected: str | None) -> View:
        seen, tree = from_row(row, self._crop.stages), corrected or row["tree"]
        return self._locator().view(seen, tree, row["time"], row["day"], follows=bool(row["follows"]))

    def _scene(self, sql: Connection, number: int) -> Scene:
        (version,) = sql.execute("SELECT version FROM scenes WHERE scene = ?", [number]).fetchone()
        if (cached := self._scenes.get(number)) and cached[0] == version:
            return cached[1]
        scene = Scene(len(self._crop.stages))
        query = """SELECT frames.*, corrections.tree AS corrected FROM frames LEFT JOIN corrections ON frame = id
            WHERE scene = ? AND NOT blurred AND (frame IS NULL OR corrected IS NOT NULL) ORDER BY seq"""
        for row in sql.execute(query, [number]):
            scene.add(self._view(row, row["corrected"]), _pose(row))
        sql.execute("DELETE FROM tallies WHERE scene = ?", [number])
        self._save(sql, number, scene, [key for key, each in scene.tallies.items() if each.frames or each.sums.any()])
        return scene

    def _save(self, sql: Connection, number: int, scene: Scene, changed: Iterable[Key]) -> None:
        for tree, day in changed:
            tally = scene.tallies[tree, day]
            row = [tree, day, number, tally.time, tally.frames, tally.sums.astype("<f4").tobytes()]
            sql.execute("REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?)", row)
        version = 1 + secrets.randbits(62)
        sql.execute("UPDATE scenes SET version = ? WHERE scene = ?", [version, number])
        self._scenes.pop(number, None)
        self._scenes[number] = version, scene
        if len(self._scenes) > _CACHED_SCENES:
            del self._scenes[next(iter(self._scenes))]


def _pose(row: Row) -> Similarity2D:
    return Similarity2D(complex(row["turn_x"], row["turn_y"]), complex(row["shift_x"], row["shift_y"]))


def _columns(pose: Similarity2D) -> dict[str, float]:
    return dict(
        zip(
            _POSE,
            (pose.rotation_scale.real, pose.rotation_scale.imag, pose.translation.real, pose.translation.imag),
            strict=True,
        )
    )
