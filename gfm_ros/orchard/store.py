"""The season store: every frame's detections, with the crop, trees and time zone that give them meaning."""

import json
from collections.abc import Collection
from contextlib import closing
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from gfm_ros.detect.observation import Observation
from gfm_ros.errors import ModelError, StoreError
from gfm_ros.ingest.frame import Position
from gfm_ros.orchard.crop import Crop, load_crop, shipped_crop_with
from gfm_ros.orchard.database import Database
from gfm_ros.orchard.trees import TreeList
from gfm_ros.orchard.visit import Visit
from gfm_ros.times import from_microseconds, machine_zone, parse_zone, to_microseconds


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
    ) -> None:
        """Open an existing store; with `crop`, start one if need be. `simulated` says that such data is coming."""
        if timezone:
            parse_zone(timezone)
        self.database = Database(path, create=crop is not None)
        try:
            if crop:
                with self.database.transaction(write=True):
                    self._configure(crop, timezone, trees)
                    if simulated:
                        self._claim("simulated")
            stored_crop, zone = self.database.setting("crop"), self.database.setting("timezone")
            if not (stored_crop and zone):
                raise StoreError(f"{path} holds no season yet.")
        except Exception:
            self.close()
            raise
        self.crop, self.zone = Crop.model_validate_json(stored_crop), parse_zone(zone)

    def close(self) -> None:
        self.database.close()

    def _configure(self, crop: Crop, timezone: str, trees: TreeList | None) -> None:
        """Thresholds and the tree list may change in mid-season; the stages and the zone may not."""
        with self.database.transaction(write=True) as sql:
            zone = self.database.setting("timezone")
            if sql.execute("SELECT 1 FROM frames").fetchone():
                known = Crop.model_validate_json(self.database.setting("crop") or "")
                if known.stages != crop.stages:
                    raise StoreError(
                        f"{self.database.path} holds a season of {known.name} ({', '.join(known.stages)}), "
                        f"not of {crop.name} ({', '.join(crop.stages)}). Name another store."
                    )
                if timezone and timezone != zone:
                    raise StoreError(f"{self.database.path} keeps its days in {zone}, not {timezone}.")
            settings = {"crop": crop.model_dump_json(), "timezone": timezone or zone or machine_zone()}
            sql.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())
            if trees is not None:
                sql.execute("DELETE FROM trees")
                rows = ((name, at and at.lat, at and at.lon) for name, at in trees.items())
                sql.executemany("INSERT INTO trees VALUES (?, ?, ?)", rows)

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
            rows = sql.execute("SELECT tree, lat, lon FROM trees").fetchall()
        return {name: None if lat is None else Position(lat, lon) for name, lat, lon in rows}

    def placement(self, frame_id: str) -> Placement | None:
        with self.database.transaction() as sql:
            row = sql.execute("SELECT tree, time, model FROM frames WHERE id = ?", [frame_id]).fetchone()
        return Placement(row[0], self._local(row[1]), row[2]) if row else None

    def put(self, observation: Observation, tree: str | None, time: datetime) -> None:
        """Store a frame, in place of any with the same id."""
        capture, found, stages = observation.capture, observation.detections, self.crop.stages
        if unknown := [stage for stage in found.stages if stage not in stages]:
            raise ModelError(
                f"{capture.source}: the stage '{unknown[0]}' is not one of {self.crop.name}'s ({', '.join(stages)})."
            )
        labels = np.array([stages.index(stage) for stage in found.stages], np.intp)[found.labels]
        row = (
            *(capture.id, capture.source, tree, *self._when(time)),
            *(observation.size or (None, None)),
            *(astuple(capture.position) if capture.position else (None, None, None)),
            *(capture.heading, observation.model, len(found)),
            json.dumps(np.bincount(labels, minlength=len(stages)).tolist()),
            np.column_stack([found.boxes, labels, found.scores]).astype("<f4").tobytes(),
        )
        with self.database.transaction(write=True) as sql:
            self._claim("simulated" if capture.simulated else "real")
            sql.execute(f"REPLACE INTO frames VALUES ({', '.join('?' * len(row))})", row)

    def move(self, frame_id: str, tree: str | None, time: datetime) -> None:
        with self.database.transaction(write=True) as sql:
            sql.execute(
                "UPDATE frames SET tree = ?, time = ?, day = ? WHERE id = ?", [tree, *self._when(time), frame_id]
            )

    def visits(self, *, tree: str | None = None, until: datetime | None = None) -> dict[str, list[Visit]]:
        """Each surveyed tree's visits, oldest first; or those of one `tree`; from frames up to `until`."""
        sums = ", ".join(f"sum(json_extract(counts, '$[{index}]'))" for index in range(len(self.crop.stages)))
        query = f"""
            SELECT tree, max(time), count(*), sum(objects * objects), {sums} FROM frames
            WHERE tree {"IS NOT NULL" if tree is None else "= :tree"} AND time <= :until GROUP BY tree, day
            ORDER BY tree, day"""
        visits: dict[str, list[Visit]] = {}
        with self.database.transaction() as sql:
            rows = sql.execute(query, {"tree": tree, "until": to_microseconds(until) if until else 2**62})
            for name, time, frames, squares, *counts in rows:
                visit = Visit(self._local(time), frames, tuple(counts), squares / max(1, sum(counts)))
                visits.setdefault(name, []).append(visit)
        return visits

    def surveyed(self) -> list[str]:
        with self.database.transaction() as sql:
            return [name for (name,) in sql.execute("SELECT DISTINCT tree FROM frames WHERE tree IS NOT NULL")]

    def unassigned(self) -> int:
        """Count the frames that belong to no tree."""
        with self.database.transaction() as sql:
            return int(sql.execute("SELECT count(*) FROM frames WHERE tree IS NULL").fetchone()[0])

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
            if stored := database.setting("crop"):
                return Crop.model_validate_json(stored)
    return shipped_crop_with(stages)
