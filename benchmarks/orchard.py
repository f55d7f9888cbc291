"""Measure the right tree, count and day: on simulations, and on the public data in the folder that is given."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from gfm_ros.core.frame import Pixels
from gfm_ros.core.observation import Observation
from gfm_ros.counting.calibration import Score
from gfm_ros.counting.field_counts import calibrate, read_counts
from gfm_ros.counting.visits import read_totals, read_visits
from gfm_ros.datasets.yolo import Dataset
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.heads import pad_to_stride
from gfm_ros.io.config import load_crop, shipped_crop_with
from gfm_ros.io.detections_file import read_observations
from gfm_ros.io.images import scale_to
from gfm_ros.observe.pipeline import observe_all
from gfm_ros.simulate.scene import render
from simulation.flights import Flight
from simulation.pans import pan
from simulation.ripening import CURVES, ripen
from simulation.trials import count_pass, score_forecasts, score_trees, surveyed


def trees(seeds: range) -> Iterator[str]:
    for focal, slope, (reach, sized) in product((24, 70), (0, 0.4), ((6.5, True), (6.5, False), (9, True), (9, False))):
        flights = [Flight(seed=seed, focal_mm=focal, slope=slope, reach=reach) for seed in seeds]
        right, assigned = score_trees(flights, shaped=bool(slope), sized=sized)
        case = f"{focal} mm, slope {slope:.0%}, objects found to {reach} m, their size {'known' if sized else 'not'}"
        yield f"{case}: {right:.1%} right, {assigned:.1%} assigned"


def days(seeds: range) -> Iterator[str]:
    for shape, options in [
        *((each, {}) for each in (*CURVES, None)),
        (None, {"objects": 40}),
        (None, {"objects": 400}),
        (None, {"trees": 6}),
    ]:
        many = [100 * seed + each for seed in seeds for each in range(8 if "trees" in options else 1)]
        score = score_forecasts([ripen(shape, seed=seed, **options) for seed in many], load_crop("torreya"))
        yield (
            f"{shape or 'mixed'} {options or ''}: off by {score.error:.2f} days, {score.covered:.0%} covered, "
            f"{score.given:.0%} given; a line is off by {score.linear_error:.2f}"
        )


def count_pan(picture: Pixels, width: int, detector: Detector, hover: int = 0) -> int:
    seen = (
        each
        for each in observe_all(pan(picture, width, tree="T1", step=20, hover=hover), detector)
        if isinstance(each, Observation)
    )
    with surveyed(seen, shipped_crop_with(detector.info.stages)) as counter:
        return int(read_totals(counter).counts.sum())


def counts(seeds: range) -> Iterator[str]:
    for focal in (70, 24):
        flights = [Flight(seed=seed, trees=3, step=0.04, seconds=0.05, missed=0.1, focal_mm=focal) for seed in seeds]
        yield f"passes at {focal} mm, by boxes alone (counted, true): {[count_pass(each) for each in flights]}"
    detector = Detector.load("torreya-sim", throughput=True)
    for seed in seeds[:2]:
        images, truths = zip(
            *(render(np.random.default_rng([seed, each]), (0.6, 0.2)) for each in range(3)), strict=True
        )
        found = [count_pan(np.hstack(images), 640, detector, hover) for hover in (15, 150)]
        yield f"a pan across renders, hovering 1 s and 10 s: {found}, true {sum(map(len, truths))}"


def photo_counts(data: Path, split: str) -> Iterator[str]:
    detector, results = Detector.load("strawberry", throughput=True), []
    photos = Dataset(data / "strawberry").photos("val" if split == "val" else "train")
    shaped = [(pad_to_stride(scale_to(each.read(640)[0], 640), (640, 640)), each) for each in photos[:88]]
    for start in range(0, len(shaped) - 7, 8):
        images, group = zip(*shaped[start : start + 8], strict=True)
        singly = sum(len(detector(image)) for image in images)
        print(counted := count_pan(np.hstack(images), 640, detector), sum(len(each.labels) for each in group), singly)
        results.append((counted, sum(len(each.labels) for each in group), singly))
    counted, true, singly = np.array(results).T
    yield (
        f"{len(results)} pans across eight strawberry photos each: {counted.sum()} counted, {true.sum()} labelled, "
        f"{singly.sum()} found in the stills; a pan is off by {np.abs(counted / true - 1).mean():.1%} on average, "
        f"and the stills by {np.abs(singly / true - 1).mean():.1%}"
    )


def calibration(data: Path) -> Iterator[str]:
    folder = data / "oil_palm"
    crop = load_crop(folder / "crop.yaml")
    truth = read_counts(folder / "val_counts.csv", crop.stages)
    with surveyed(
        (each for name in ("train", "val") for each in read_observations(folder / f"{name}.jsonl")), crop
    ) as counter:

        def score() -> Score:
            visits = read_visits(counter)
            return Score.of(np.array([visits[tree][-1].counts for tree, _ in truth]), np.array(list(truth.values())))

        before, outcome = score(), calibrate(counter, folder / "train_counts.csv")
        yield f"oil palm val: {before} before, {score()} after; cross-validated on train: {outcome.after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["trees", "counts", "days", "photos", "calibration"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--first-seed", type=int, default=10)
    parser.add_argument("--split", default="val")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + 4)
    parts = {"trees": trees(seeds), "counts": counts(seeds), "days": days(seeds)}
    parts |= {"photos": photo_counts(options.data, options.split), "calibration": calibration(options.data)}
    for name in options.parts:
        for line in parts[name]:
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
