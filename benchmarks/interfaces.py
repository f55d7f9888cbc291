"""Time every command, start-up included, on a small input and on one ten or more times the usual size."""

import json
import sys
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gfm_ros.core.capture import Position
from gfm_ros.core.tree import Tree
from gfm_ros.simulate.labelled import write_dataset
from gfm_ros.simulate.recordings import write_bag, write_photos
from gfm_ros.simulate.scene import render
from gfm_ros.simulate.season import START, SimulatedSeason
from gfm_ros.trees.coordinates import offset_position
from gfm_ros.trees.tree_lists import write_trees
from harness import GFM, measure, write_video
from simulation.pans import pan


def write_season(folder: Path, trees: int) -> None:
    """Ten visits as a detections file, with a tree list, counts of a tenth of the trees, and weather."""
    rng, season = np.random.default_rng(0), SimulatedSeason(size=trees, visits=10).trees
    places = (offset_position(Position(30.25, 119.72), 5 * complex(*divmod(index, 100))) for index in range(trees))
    write_trees(folder / "trees.csv", {tree.name: Tree(place) for tree, place in zip(season, places, strict=True)})
    counts = ["tree,date,immature,mature,overripe"]
    with (folder / "d.jsonl").open("w", encoding="utf-8") as file:
        for number, tree in enumerate(season):
            for when in (START + timedelta(days=2 * visit) for visit in range(10)):
                shares = -np.diff([1, *tree.reached(when), 0])
                stages = rng.choice(["immature", "mature", "overripe"], 25, p=shares)
                found = [{"box": [0, 0, 9, 9], "stage": stage, "score": 0.9} for stage in stages]
                line = {"source": "a", "time": when.isoformat(), "tree": tree.name, "detections": found}
                print(json.dumps(line), file=file)
                if number % 10 == 0 and when.day == 12:
                    counts.append(f"{tree.name},{when.date()},{','.join(map(str, rng.multinomial(70, shares)))}")
    (folder / "counts.csv").write_text("\n".join(counts))
    hours = (f"{START + timedelta(hours=hour):%F %R},{15 + hour % 9},0" for hour in range(-min(trees, 8760), 500))
    (folder / "weather.csv").write_text("\n".join(["time,temperature,rain", *hours]))


def commands(folder: Path, frames: int, trees: int) -> Iterator[tuple[str, list[object]]]:
    season = SimulatedSeason(seed=5, size=frames // 10, visits=2, views=5)
    photos, bag, labelled, model = folder / "photos", folder / "bag", folder / "labelled", ["--model", "torreya-sim"]
    deque([*write_photos(season, photos), *write_bag(season, bag)], maxlen=0)
    deque(write_dataset(labelled, photos=max(10, frames // 5), seed=1), maxlen=0)
    write_season(folder, trees)
    strip = np.hstack([render(np.random.default_rng(seed), (0.6, 0.2))[0] for seed in range(4)])
    images = (each.picture.decode()[0] for each in pan(strip, 640, tree="T1", step=1920 / frames))
    video = write_video(folder / "a.mp4", images, (640, 480))

    yield "detect, photos", ["detect", photos, *model]
    yield "survey, photos", ["survey", photos, *model, "--store", folder / "a.db"]
    yield "survey, the same again", ["survey", photos, *model, "--store", folder / "a.db"]
    yield "survey, a video", ["survey", video, *model, "--store", folder / "b.db"]
    yield "survey, a bag", ["survey", bag, *model, "--store", folder / "c.db"]
    yield "live --once, that bag", ["live", "--once", "--source", bag, *model]
    yield "doctor, photos", ["doctor", photos, *model]
    yield "dataset --suggest", ["dataset", photos, *model, "--suggest", 20, "--out", folder / "next"]
    yield "dataset, a fifth as many", ["dataset", labelled, "--out", folder / "set"]
    yield "evaluate, its val", ["evaluate", "--data", folder / "set", *model]
    store, at = ["--store", folder / "season.db"], ["--at", "2027-04-22"]
    yield "survey, detections", ["survey", folder / "d.jsonl", "--trees", folder / "trees.csv", *store]
    yield "status", ["status", *store, *at]
    yield "status --json", ["status", "--json", *store, *at]
    yield "calibrate", ["calibrate", folder / "counts.csv", *store]
    yield "weather", ["weather", folder / "weather.csv", *store, *at]
    yield "report", ["report", "--out", folder / "report", *store, *at]
    yield "notify", ["notify", *store, *at]
    yield "correct", ["correct", "--tree", "T1", "--state", "open", *store]


def main() -> None:
    times: dict[str, list[float]] = {}
    with TemporaryDirectory() as scratch:
        for frames, trees in ((10, 20), (500, 10_000)):
            (folder := Path(scratch, str(frames))).mkdir()
            for name, arguments in commands(folder, frames, trees):
                times.setdefault(name, []).append(measure(*GFM, *arguments)[0])
                print(name, times[name], file=sys.stderr)
        one = ["detect", next(folder.rglob("*.jpg")), "--model", "torreya-sim"]
        for name, arguments in (("--help", ["--help"]), ("detect, one photo", one)):
            times[name] = [np.median([measure(*GFM, *arguments)[0] for _ in range(5)])]
        times["demo"] = [measure(*GFM, "demo", "--out", folder / "demo")[0]]
    print("| gfm | 10 frames or 20 trees | 500 frames or 10,000 trees |")
    for name, seconds in times.items():
        print(f"| {name} |", *(f"{each:.2f} |" for each in seconds))


if __name__ == "__main__":
    main()
