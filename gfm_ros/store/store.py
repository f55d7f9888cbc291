"""The season store: every frame's detections, with the crop, trees and time zone that give them meaning."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from gfm_ros.core.capture import Capture, Position
from gfm_ros.core.crop import Crop
from gfm_ros.core.errors import StoreError
from gfm_ros.core.observation import Observation
from gfm_ros.core.times import from_microseconds, machine_zone, parse_zone, to_microseconds
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.core.visit import Visit
from gfm_ros.counting.calibration import Calibration
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.scene import View
from gfm_ros.counting.totals import Totals, read_totals
from gfm_ros.io.config import load_crop, shipped_crop_with
from gfm_ros.store.database import Database
from gfm_ros.store.frames import from_row, to_row
from gfm_ros.trees.assignment import TreeAssigner


@dataclass(frozen=True)
class Placement:
    """Where a stored frame stands in the season, and which detector saw it."""

    tree: str | None
    time: datetime
    model: str


class Store:
    """Close it when done, with `contextlib.closing`."""

    def __init__(
        self,
        path: Path,
        *,
        crop: Crop | None = None,
        timezone: str = "",
        trees: TreeList | None = None,
        simulated: bool = False,
        write: bool = False,
    ) -> None:
        """Open an existing store; with `crop`, start one if need be. `simulated` says that such data is coming."""
        if timezone:
            parse_zone(timezone)
        self.database = Database(path, create=crop is not None, write=write)
        try:
            if crop:
                with self.database.transaction(write=True):
                    self._configure(crop, timezone, trees)
                    if simulated:
                        self._claim("simulated")
            stored_crop, zone = _stored_crop(self.database), self.database.setting("timezone")
            if not (stored_crop and zone):
                raise StoreError(f"{path} holds no season yet.")
        except Exception:
            self.close()
            raise
        self.crop, self.zone = stored_crop, parse_zone(zone)
        self._locator: TreeAssigner | None = None
        self._ledger = ObjectCounter(self.crop, self.locator)

    def close(self) -> None:
        self.database.close()

    def _configure(self, crop: Crop, timezone: str, trees: TreeList | None) -> None:
        """Thresholds and the tree list may change in mid-season; the stages and the zone may not."""
        with self.database.transaction(write=True) as sql:
            zone, known = self.database.setting("timezone"), _stored_crop(self.database)
            if known and sql.execute("SELECT 1 FROM frames").fetchone():
                if known.stages != crop.stages:
                    raise StoreError(
                        f"{self.database.path} holds a season of {known.name} ({', '.join(known.stages)}), "
                        f"not of {crop.name} ({', '.join(crop.stages)}). Name another store."
                    )
                if timezone and timezone != zone:
                    raise StoreError(f"{self.database.path} keeps its days in {zone}, not {timezone}.")
            settings = {"crop": crop.model_dump_json(), "timezone": timezone or zone or machine_zone()}
            sql.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())
            relisted = trees is not None and trees != self.tree_list()
            if trees is not None and relisted:
                sql.execute("DELETE FROM trees")
                for name, tree in trees.items():
                    place = vars(tree.position).values() if tree.position else (None, None, None)
                    row = [name, *place, tree.radius, tree.height, tree.block]
                    sql.execute("INSERT INTO trees VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            if relisted or (known and known.object_mm != crop.object_mm):
                sql.execute(
                    "UPDATE scenes SET version = 0 WHERE scene IN (SELECT scene FROM frames WHERE tree IS NULL)"
                )

    def _claim(self, origin: str) -> None:
        with self.database.transaction(write=True) as sql:
            if (held := self.database.setting("origin")) == origin:
                return
            if sql.execute("SELECT 1 FROM frames").fetchone():
                raise StoreError(
                    f"{self.database.path} holds {held} data, and this is {origin}. The two never share a store: name "
                    "another. All that a model of rendered cones sees counts as simulated."
                )
            sql.execute("REPLACE INTO settings VALUES ('origin', ?)", [origin])

    @property
    def simulated(self) -> bool:
        return self.database.setting("origin") == "simulated"

    def tree_list(self) -> TreeList:
        with self.database.transaction() as sql:
            rows = sql.execute("SELECT tree, lat, lon, elevation, block, radius, height FROM trees").fetchall()
        return {
            name: Tree(None if lat is None else Position(lat, lon, alt), *rest) for name, lat, lon, alt, *rest in rows
        }

    def locator(self) -> TreeAssigner:
        self._locator = self._locator or TreeAssigner(self.tree_list(), self.crop.object_mm)
        return self._locator

    def refresh(self) -> None:
        """Take up a profile or tree list that another process may have stored."""
        self._locator, self.crop = None, _stored_crop(self.database) or self.crop

    def calibration(self) -> Calibration | None:
        return Calibration.model_validate_json(text) if (text := self.database.setting("calibration")) else None

    def set_calibration(self, calibration: Calibration | None) -> None:
        self.database.remember("calibration", calibration.model_dump_json() if calibration else "")

    def placement(self, frame_id: str) -> Placement | None:
        with self.database.transaction() as sql:
            row = sql.execute("SELECT tree, time, model FROM frames WHERE id = ?", [frame_id]).fetchone()
        return Placement(row[0], self._local(row[1]), row[2]) if row else None

    def holds(self, observation: Observation) -> bool:
        """Say whether the stored frame with this id has the same objects, to a pixel."""
        with self.database.transaction() as sql:
            row = sql.execute("SELECT * FROM frames WHERE id = ?", [observation.capture.id]).fetchone()
        old, new = (from_row(each, self.crop.stages).detections for each in (row, to_row(observation, self.crop)))
        return np.array_equal(old.class_id, new.class_id) and np.allclose(old.xyxy, new.xyxy, atol=1)

    def put(self, observation: Observation, tree: str | None, time: datetime) -> View:
        """Store a frame, in place of any with the same id, and return what it showed."""
        row = to_row(observation, self.crop) | dict(zip(("time", "day"), self._when(time), strict=True), tree=tree)
        with self.database.transaction(write=True) as sql:
            self._claim("simulated" if observation.capture.simulated else "real")
            return self._ledger.enter(sql, row, observation.features)

    def move(self, frame_id: str, tree: str | None, time: datetime) -> None:
        with self.database.transaction(write=True) as sql:
            sql.execute(
                "UPDATE frames SET (tree, time, day) = (?, ?, ?) WHERE id = ?", [tree, *self._when(time), frame_id]
            )
            self.recount(frame_id)

    def geometry(self, capture: Capture) -> None:
        """Give a stored frame the pose that it has now been read with, as after a change of mount."""
        with self.database.transaction(write=True) as sql:
            row = sql.execute("SELECT * FROM frames WHERE id = ?", [capture.id]).fetchone()
            seen = from_row(row, self.crop.stages)
            if capture.geometry.intrinsics and (capture.position, capture.heading, capture.geometry) != (
                seen.capture.position,
                seen.capture.heading,
                seen.capture.geometry,
            ):
                changes = "(lat, lon, alt, heading, about) = (:lat, :lon, :alt, :heading, :about)"
                sql.execute(
                    f"UPDATE frames SET {changes} WHERE id = :id", to_row(replace(seen, capture=capture), self.crop)
                )
                self.recount(capture.id)

    def recount(self, frame_id: str) -> None:
        """Have a frame's scene counted again before the tallies are next read."""
        with self.database.transaction(write=True) as sql:
            sql.execute(
                "UPDATE scenes SET version = 0 WHERE scene = (SELECT scene FROM frames WHERE id = ?)", [frame_id]
            )

    def catch_up(self) -> None:
        with self.database.transaction() as sql:
            behind = sql.execute("SELECT 1 FROM scenes WHERE version = 0").fetchone()
        if behind:
            with self.database.transaction(write=True) as sql:
                self._ledger.catch_up(sql)

    def totals(self, *, tree: str | None = None, until: datetime | None = None) -> Totals:
        self.catch_up()
        with self.database.transaction() as sql:
            return read_totals(sql, len(self.crop.stages), tree=tree, until=_limit(until))

    def visits(self, *, tree: str | None = None, until: datetime | None = None) -> dict[str, list[Visit]]:
        """Each surveyed tree's visits, oldest first; or those of one `tree`; from what was seen by `until`."""
        totals, calibration = self.totals(tree=tree, until=until), self.calibration()
        counts = (calibration.counts(totals) if calibration else totals.counts).astype(int).tolist()
        found = totals.counts.sum(axis=1).astype(int).tolist() if calibration else [None] * len(counts)
        times = map(self._local, totals.times.tolist())
        made = map(Visit, times, totals.frames.tolist(), map(tuple, counts), totals.crowding.tolist(), found)
        visits: dict[str, list[Visit]] = {}
        for name, visit in zip(totals.trees, made, strict=True):
            visits.setdefault(name, []).append(visit)
        return visits

    def surveyed(self) -> list[str]:
        """The trees that there is evidence of."""
        with self.database.transaction() as sql:
            return [name for (name,) in sql.execute("SELECT DISTINCT tree FROM tallies WHERE tree > '' AND frames")]

    def photographed(self, until: datetime | None = None) -> set[str]:
        """The trees that frames were named for, usable or not."""
        query = "SELECT DISTINCT tree FROM frames WHERE tree IS NOT NULL AND time <= ?"
        with self.database.transaction() as sql:
            return {name for (name,) in sql.execute(query, [_limit(until)])}

    def latest_time(self) -> datetime | None:
        with self.database.transaction() as sql:
            (time,) = sql.execute("SELECT max(time) FROM frames").fetchone()
        return self._local(time) if time else None

    def unassigned(self) -> tuple[int, int]:
        """Count the frames, and the objects, that belong to no tree."""
        self.catch_up()
        with self.database.transaction() as sql:
            rows = sql.execute("SELECT frames, sums FROM tallies WHERE tree = ''").fetchall()
        objects = sum(np.frombuffer(sums, "<f4")[: len(self.crop.stages)].sum() for _, sums in rows)
        return sum(frames for frames, _ in rows), round(float(objects))

    def _when(self, time: datetime) -> tuple[int, str]:
        return to_microseconds(time), time.astimezone(self.zone).date().isoformat()

    def _local(self, microseconds: int) -> datetime:
        return from_microseconds(microseconds).astimezone(self.zone)


def choose_crop(named: str | None, store: Path | None, stages: Collection[str]) -> Crop:
    """The crop that was named; else the store's; else the shipped one that has `stages`."""
    if named:
        return load_crop(named)
    if store and store.is_file() and store.stat().st_size:
        with closing(Database(store, create=False)) as database:
            if stored := _stored_crop(database):
                return stored
    return shipped_crop_with(stages)


def _stored_crop(database: Database) -> Crop | None:
    try:
        return Crop.model_validate_json(text) if (text := database.setting("crop")) else None
    except ValidationError as error:
        raise StoreError(f"The season store {database.path} is damaged: its crop cannot be read.") from error


def _limit(until: datetime | None) -> int:
    return to_microseconds(until) if until else 2**62
