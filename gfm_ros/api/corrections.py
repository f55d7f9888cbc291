"""A grower's corrections to photos. They are kept apart from the frames, so importing again does not undo them."""

import sqlite3
from pathlib import Path

from gfm_ros.core.capture import camera_named_in
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.frame import Frame
from gfm_ros.core.times import utc_now
from gfm_ros.ingest.sources import open_source
from gfm_ros.store.store import Store

_SHORT_ID = 8


def find_frames(store: Store, name: str) -> list[str]:
    """The ids of the stored frames that a file, a source's name or an id from the report stands for."""
    with store.database.transaction() as sql:
        if Path(name).expanduser().is_file():
            ids = (each.capture.id for each in open_source(name, utc_now).frames if isinstance(each, Frame))
            if found := [each for each in ids if store.placement(each)]:
                return found
        query = "SELECT id, source, day FROM frames WHERE instr(source, :name) OR substr(id, 1, :length) = :name"
        rows = sql.execute(query, {"name": name, "length": max(_SHORT_ID, len(name))}).fetchall()
    rows = [row for row in rows if row["id"].startswith(name) or _is_named(row, name)]
    if not rows:
        raise ConfigError(f"No stored photo is '{name}'. Give the file itself, or the id that the report shows.")
    if len({(camera_named_in(row["source"]) or row["id"], row["day"]) for row in rows}) > 1:
        choices = "; ".join(f"{row['id'][:_SHORT_ID]} ({row['source']}, {row['day']})" for row in rows[:5])
        raise ConfigError(f"{len(rows)} stored frames are called '{name}'. Give the file itself, or an id: {choices}.")
    return [row["id"] for row in rows]


def correct(store: Store, frames: list[str], tree: str | None, *, undo: bool = False) -> None:
    """Count frames for `tree`, or with None for nothing at all."""
    with store.database.transaction(write=True) as sql:
        for frame in frames:
            sql.execute("DELETE FROM corrections WHERE frame = ?", [frame])
            if not undo:
                sql.execute("INSERT INTO corrections VALUES (?, ?)", [frame, tree])
            store.recount(frame)
        store.catch_up()


def _is_named(row: sqlite3.Row, name: str) -> bool:
    return any(f"/{each}".endswith(f"/{name}") for each in (row["source"], camera_named_in(row["source"])))
