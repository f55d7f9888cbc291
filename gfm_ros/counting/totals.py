"""Add the scenes' tallies up to visits."""

from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Totals:
    """One row for each visit, by tree and then by day. A view is a scene: a still, or frames that overlap."""

    trees: list[str]
    days: list[str]
    models: list[str]
    times: NDArray[np.int64]
    frames: NDArray[np.int64]
    views: NDArray[np.int64]
    counts: NDArray[np.float64]
    """(visits, stages), as are `scores` and `most`."""
    scores: NDArray[np.float64]
    most: NDArray[np.float64]
    """The highest count in any one view."""
    crowding: NDArray[np.float64]


def read_totals(sql: Connection, stages: int, *, tree: str | None = None, until: int = 2**62) -> Totals:
    """Of every tree or of one, from the scenes that had ended by `until`."""
    cursor = sql.cursor()
    cursor.row_factory = None
    query = f"""SELECT tree, day, model, time, frames, sums FROM tallies CROSS JOIN scenes USING (scene)
        WHERE tree {"> ''" if tree is None else "= :tree"} AND time <= :until AND frames ORDER BY tree, day"""
    rows = cursor.execute(query, {"tree": tree, "until": until}).fetchall()
    starts = [index for index, row in enumerate(rows) if not index or row[:2] != rows[index - 1][:2]]
    times, frames = (np.array([row[column] for row in rows], np.int64) for column in (3, 4))
    sums = np.frombuffer(b"".join(row[5] for row in rows), "<f4").reshape(-1, 2 * stages + 1).astype(float)
    places = np.array(starts, np.intp)
    added = np.add.reduceat(sums, places)
    counts = added[:, :stages].round()
    trees, days, models = ([rows[index][column] for index in starts] for column in range(3))
    return Totals(
        trees=trees,
        days=days,
        models=models,
        times=np.maximum.reduceat(times, places),
        frames=np.add.reduceat(frames, places),
        views=np.diff(places, append=len(rows)),
        counts=counts,
        scores=added[:, stages:-1],
        most=np.maximum.reduceat(sums[:, :stages], places),
        crowding=np.maximum(1, added[:, -1] / np.maximum(1, counts.sum(axis=1))),
    )
