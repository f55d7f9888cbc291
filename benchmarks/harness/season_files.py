"""Write a simulated season of any size as the files that `gfm` reads, without rendering a frame."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from gfm_ros.core.capture import Position
from gfm_ros.core.tree import Tree
from gfm_ros.simulate.season import START, SimulatedSeason, SimulatedTree
from gfm_ros.simulate.shoots import STAGES
from gfm_ros.trees.coordinates import offset_position
from gfm_ros.trees.tree_lists import write_trees

_VISITS = 10
_DAYS_APART = 2
LAST_DAY = (START + timedelta(days=_DAYS_APART * (_VISITS - 1))).date()
"""Of the last visit."""

_ORIGIN = Position(30.25, 119.72)
_TREES_PER_ROW = 100
"""It makes the largest orchard, of 10,000 trees, square."""
_SPACING_M = 5
"""Between trees, and between rows."""

_DETECTIONS_PER_VISIT = 25
"""All are in one frame, which keeps the file to a line for each visit."""
_BOX_PX = (0, 0, 9, 9)
"""The same for every detection, as is `_SCORE`: only their stages matter here."""
_SCORE = 0.9

_TREES_PER_FIELD_COUNT = 10
"""One tree in this many is also counted by hand."""
_FIELD_COUNT_VISIT = 4
"""The visit on which that is done, counting from 0. It is in mid-season, when trees hold a mix of stages."""
_OBJECTS_PER_FIELD_COUNT = 70
"""More than are detected, so that calibration has something to correct."""

_MAX_WEATHER_HISTORY_H = 365 * 24
"""The weather starts an hour earlier for each tree, so that its file grows with the others, up to a year."""
_WEATHER_AFTER_START_H = 500
"""It ends a few days after the last visit."""
_LOWEST_TEMPERATURE_C = 15
_TEMPERATURE_STEPS = 9
"""The temperature rises by a degree an hour through this many values, then starts again. The values do not matter."""


def write_season(folder: Path, tree_count: int) -> None:
    """Write `trees.csv`, `detections.jsonl` with ten visits, `counts.csv` as if counted by hand, and `weather.csv`."""
    trees = SimulatedSeason(size=tree_count, visits=_VISITS, days_apart=_DAYS_APART).trees
    _write_tree_list(folder / "trees.csv", trees)
    _write_visits(folder / "detections.jsonl", folder / "counts.csv", trees)
    _write_weather(folder / "weather.csv", history_h=min(tree_count, _MAX_WEATHER_HISTORY_H))


def _write_tree_list(path: Path, trees: Sequence[SimulatedTree]) -> None:
    tree_list = {}
    for index, tree in enumerate(trees):
        row, column = divmod(index, _TREES_PER_ROW)
        tree_list[tree.name] = Tree(offset_position(_ORIGIN, _SPACING_M * complex(row, column)))
    write_trees(path, tree_list)


def _write_visits(detections_path: Path, counts_path: Path, trees: Sequence[SimulatedTree]) -> None:
    rng = np.random.default_rng(0)
    count_lines = [",".join(["tree", "date", *STAGES])]
    with detections_path.open("w", encoding="utf-8") as detections_file:
        for index, tree in enumerate(trees):
            for visit in range(_VISITS):
                time = START + timedelta(days=_DAYS_APART * visit)
                at_least_mature, overripe = tree.reached(time)
                shares = [1 - at_least_mature, at_least_mature - overripe, overripe]
                stages = rng.choice(STAGES, _DETECTIONS_PER_VISIT, p=shares)
                print(_detections_line(tree.name, time, stages.tolist()), file=detections_file)
                if index % _TREES_PER_FIELD_COUNT == 0 and visit == _FIELD_COUNT_VISIT:
                    counts = rng.multinomial(_OBJECTS_PER_FIELD_COUNT, shares)
                    count_lines.append(",".join(map(str, [tree.name, time.date(), *counts])))
    counts_path.write_text("\n".join(count_lines))


def _detections_line(tree: str, time: datetime, stages: Sequence[str]) -> str:
    detections = [{"box": _BOX_PX, "stage": stage, "score": _SCORE} for stage in stages]
    return json.dumps({"source": "a", "time": time.isoformat(), "tree": tree, "detections": detections})


def _write_weather(path: Path, history_h: int) -> None:
    lines = ["time,temperature,rain"]
    for hour in range(-history_h, _WEATHER_AFTER_START_H):
        time = START + timedelta(hours=hour)
        temperature_c = _LOWEST_TEMPERATURE_C + hour % _TEMPERATURE_STEPS
        lines.append(f"{time:%Y-%m-%d %H:%M},{temperature_c},0")
    path.write_text("\n".join(lines))
