"""Calibrate a store on counts made in the field."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from gfm_ros.core.errors import ConfigError
from gfm_ros.counting.calibration import Calibration, Score, features, learn
from gfm_ros.io.tables import TREE_HEADERS, read_table
from gfm_ros.io.translations import Translator
from gfm_ros.store.store import Store


@dataclass(frozen=True)
class Outcome:
    used: int
    unmatched: list[str]
    """Rows whose tree has no visit on that day or the next to it."""
    applied: bool
    before: Score
    after: Score


def read_counts(path: Path, stages: tuple[str, ...]) -> dict[tuple[str, date], list[float]]:
    """Read `tree,date,<stage>...`. An empty cell is an error, since it may mean none or not counted."""
    chinese = Translator("zh")
    # The space keeps a stage called "date" apart from that column.
    columns = {f"{stage} ": (stage, chinese.term(stage)) for stage in stages}
    table = read_table(
        path, {"tree": TREE_HEADERS, "date": ("date", "day", "日期", "调查日期"), **columns}, ["tree", "date", *columns]
    )
    counts: dict[tuple[str, date], list[float]] = {}
    for row, time in zip(table.rows, table.times("date"), strict=True):
        values = [value for column in columns if (value := row.number(column, whole=True)) is not None]
        if len(values) < len(columns):
            raise ConfigError(f"{row.where}: a stage has no count. Write 0 for none.")
        if counts.setdefault((row.name(), time.date()), values) != values:
            raise ConfigError(f"{row.where}: tree '{row.name()}' is counted twice that day, differently.")
    return counts


def calibrate(store: Store, path: Path) -> Outcome:
    """Replace the store's calibration with what these counts teach."""
    counts, totals = read_counts(path, store.crop.stages), store.totals()
    visits = {key: row for row, key in enumerate(zip(totals.trees, totals.days, strict=True))}
    matched, unmatched = {}, []
    for (tree, day), values in counts.items():
        keys = [(tree, (day + timedelta(days=step)).isoformat()) for step in (0, -1, 1)]
        if key := next((each for each in keys if each in visits), None):
            matched[visits[key]] = values
        else:
            unmatched.append(f"{tree} on {day}")
    if not matched:
        example = f", such as {unmatched[0]}," if unmatched else ""
        raise ConfigError(f"{path}: no count{example} is of a tree that was surveyed within a day of it.")

    rows = sorted(matched)
    trees = np.unique([totals.trees[row] for row in rows], return_inverse=True)[1]
    weights, before, after = learn(features(totals)[rows], np.array([matched[row] for row in rows]), trees)
    models = sorted({totals.models[row] for row in rows})
    store.set_calibration(None if weights is None else Calibration(weights=weights.tolist(), models=models))
    return Outcome(len(rows), unmatched, weights is not None, before, after)
