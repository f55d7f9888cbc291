"""Add the scenes' tallies up to one row for each visit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gfm_ros.store.scenes import Tallies


@dataclass(frozen=True, eq=False)
class Totals:
    """One row for each visit, by tree and then by day. A view is a scene: one still, or frames that overlap."""

    trees: list[str]
    days: list[str]
    models: list[str]
    """The signature of the detector of each visit's first view."""
    times: NDArray[np.int64]
    """Of each visit's last frame, in microseconds since 1970."""
    frames: NDArray[np.int64]
    views: NDArray[np.int64]
    counts: NDArray[np.float64]
    """(visits, stages): distinct objects."""
    scores: NDArray[np.float64]
    """(visits, stages): the sum of their scores."""
    most: NDArray[np.float64]
    """(visits, stages): the highest count in any one view."""
    crowding: NDArray[np.float64]
    """The number of objects in the frame of the average object."""


def add_up(tallies: Tallies, stages: int) -> Totals:
    """Return the totals of each run of tallies that have the same tree and day."""
    visits = list(zip(tallies.trees, tallies.days, strict=True))
    first_rows = [row for row, visit in enumerate(visits) if row == 0 or visit != visits[row - 1]]
    starts = np.array(first_rows, np.intp)
    sums = np.add.reduceat(tallies.sums, starts)
    counts = sums[:, :stages].round()
    objects = np.maximum(1, counts.sum(axis=1))
    return Totals(
        trees=[tallies.trees[row] for row in first_rows],
        days=[tallies.days[row] for row in first_rows],
        models=[tallies.models[row] for row in first_rows],
        times=np.maximum.reduceat(tallies.times, starts),
        frames=np.add.reduceat(tallies.frames, starts),
        views=np.diff(starts, append=len(visits)),
        counts=counts,
        scores=sums[:, stages:-1],
        most=np.maximum.reduceat(tallies.sums[:, :stages], starts),
        crowding=np.maximum(1, sums[:, -1] / objects),
    )
