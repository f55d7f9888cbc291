"""Time what users call, start-up included, on small and large inputs rendered for the purpose."""

import json
import os
import subprocess
import sys
import time
from collections import deque
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from gfm_ros.ingest.images import encode_jpeg
from gfm_ros.simulate.recordings import write_bag, write_photos
from gfm_ros.simulate.scene import render
from gfm_ros.simulate.season import START, Season

GFM = Path(sys.executable).with_name("gfm")
RUNS = 3


def measure(label: str, *arguments: object, fresh: Path | None = None) -> None:
    """Print the median time of a command; `fresh` is deleted before each run."""
    seconds = []
    for _ in range(RUNS):
        if fresh:
            fresh.unlink(missing_ok=True)
        started = time.perf_counter()
        subprocess.run([GFM, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        seconds.append(time.perf_counter() - started)
    print(f"| {label} | {median(seconds):.2f} |", flush=True)


def write_detections(path: Path, trees: int, visits: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for tree in Season(size=trees, visits=visits).trees:
            for visit in range(visits):
                when = START + timedelta(days=2 * visit)
                stages = rng.choice(["immature", "mature", "overripe"], 25, p=-np.diff([1, *tree.reached(when), 0]))
                found = [{"box": [0, 0, 9, 9], "stage": stage, "score": 0.9} for stage in stages]
                print(
                    json.dumps({"source": "a", "time": when.isoformat(), "tree": tree.name, "detections": found}),
                    file=file,
                )


def main() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    with TemporaryDirectory() as scratch:
        folder, season = Path(scratch), Season(seed=5, size=20, visits=5, views=5)
        photos, bag, large, store = (folder / name for name in ("photos", "bag", "large", "season.db"))
        deque([*write_photos(season, photos), *write_bag(season, bag)], maxlen=0)
        large.mkdir()
        for seed in range(10):
            image = cv2.resize(render(np.random.default_rng(seed), (0.6, 0.2))[0], (8000, 6000))
            (large / f"{seed}.jpg").write_bytes(encode_jpeg(np.asarray(image)))
        write_detections(folder / "d.jsonl", trees=2000, visits=10)

        model = ("--model", "torreya-sim")
        print("| Command | seconds |\n|---|---|")
        measure("`gfm --help`", "--help")
        measure("`gfm detect`, one photo", "detect", next(photos.rglob("*.jpg")), *model)
        measure("`gfm detect`, 500 photos", "detect", photos, *model)
        measure("`gfm detect`, ten 48 MP photos, scaled whole", "detect", large, *model)
        measure("`gfm survey`, 500 photos", "survey", photos, *model, "--store", store, fresh=store)
        measure("`gfm survey`, the same again", "survey", photos, *model, "--store", store)
        measure("`gfm status`, 20 trees", "status", "--store", store)
        measure("`gfm survey`, a bag of 500 frames", "survey", bag, *model, "--store", store, fresh=store)
        measure("`gfm live --once`, that bag", "live", "--once", "--source", bag, *model)
        measure("`gfm survey`, 20,000 lines of detections", "survey", folder / "d.jsonl", "--store", store, fresh=store)
        measure("`gfm status --json`, 2,000 trees, ten visits", "status", "--store", store, "--json")
        measure("`gfm demo`", "demo")


if __name__ == "__main__":
    main()
