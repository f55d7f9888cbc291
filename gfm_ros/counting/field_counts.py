"""Calibrate a season on counts made by hand in the field."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from gfm_ros.core.errors import ConfigError
from gfm_ros.counting.calibration import Calibration, Score, features, learn
from gfm_ros.counting.count_tables import by_tree_and_day, read_count_rows
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.totals import Totals
from gfm_ros.counting.visits import read_totals, write_calibration

FieldCounts = dict[tuple[str, date], list[float]]
"""Counts by stage, for each tree and day."""

_DAY_OFFSETS = (0, -1, 1)
"""A count is matched with a visit on the same day, or else the day before, or else the day after."""


@dataclass(frozen=True)
class CalibrationResult:
    """What a calibration found.

    Attributes:
        used: Counts that were matched with a visit.
        unmatched: Counts whose tree has no visit within a day.
        applied: A correction gained clearly, and is now applied.
        before: The uncorrected counts' `error`, and their share `within_one` of the truth.
        after: The same when corrected, cross-validated by tree.
    """

    used: int
    unmatched: list[str]
    applied: bool
    before: Score
    after: Score


def read_counts(path: Path, stages: tuple[str, ...]) -> FieldCounts:
    """Read a table of `tree,date,<stage>...`.

    Raises:
        ConfigError: The table cannot be read, or has two different counts for one tree and day.
    """
    rows = read_count_rows(path, stages)
    days = [row.time.date() for row in rows]
    return {visit: list(row.counts) for visit, row in by_tree_and_day(rows, days).items()}


def calibrate(counter: ObjectCounter, path: Path) -> CalibrationResult:
    """Replace the season's calibration with what the counts in a table teach.

    Raises:
        ConfigError: The table cannot be read, or none of its counts matches a visit.
    """
    counts = read_counts(path, counter.store.crop.stages)
    totals = read_totals(counter)
    matched, unmatched = _match_visits(counts, totals)
    if not matched:
        example = f", such as {unmatched[0]}," if unmatched else ""
        raise ConfigError(f"{path}: no count{example} is of a tree that was surveyed within a day of it.")

    rows = sorted(matched)
    truth = np.array([matched[row] for row in rows])
    _, tree_numbers = np.unique([totals.trees[row] for row in rows], return_inverse=True)
    weights, before, after = learn(features(totals)[rows], truth, tree_numbers)
    models = sorted({totals.models[row] for row in rows})
    calibration = None if weights is None else Calibration(weights=weights.tolist(), models=models)
    write_calibration(counter.store, calibration)
    return CalibrationResult(len(rows), unmatched, calibration is not None, before, after)


def _match_visits(counts: FieldCounts, totals: Totals) -> tuple[dict[int, list[float]], list[str]]:
    """Return the counts by their visit's row in `totals`, and a description of each that has no visit."""
    rows = {visit: row for row, visit in enumerate(zip(totals.trees, totals.days, strict=True))}
    matched, unmatched = {}, []
    for (tree, day), values in counts.items():
        candidates = [(tree, (day + timedelta(days=offset)).isoformat()) for offset in _DAY_OFFSETS]
        visits = [visit for visit in candidates if visit in rows]
        if visits:
            matched[rows[visits[0]]] = values
        else:
            unmatched.append(f"{tree} on {day}")
    return matched, unmatched
