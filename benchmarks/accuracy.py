"""Score finished runs on a data set's val photos: accuracy.py DATA.yaml RUN...

The checkpoint gives the FP32 scores, and model.onnx the score as exported. The spread is over resampled photos, and so
is that of each run's difference from the first.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gfm_ros.core.detections import Detections
from gfm_ros.datasets.yolo import Dataset, LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.evaluator import MAX_RANKED, evaluate
from gfm_ros.evaluation.metrics import average_precision, match
from gfm_ros.training.checkpoint import load_checkpoint
from gfm_ros.training.deploy import TorchHead
from simulation.mosaics import write_mosaics

DRAWS = 200


def scores(detector: Detector, photos: list[LabelledPhoto]) -> tuple[np.ndarray, float]:
    """mAP50 on the photos and on `DRAWS` resamplings of them, and mAP50-95."""
    rows = []
    for photo in photos:
        image, size = photo.read(detector.side_for)
        stages, found = detector.info.stages, detector.rank(image, source_size=size)
        truth = Detections.of(stages, photo.boxes * (size * 2), photo.labels_in(stages), np.ones(len(photo.boxes)))
        found = found[np.arange(min(len(found), MAX_RANKED + len(truth)))]
        rows.append((found.confidence, found.class_id, match(found, truth), truth.class_id))

    def mean_precision(chosen: np.ndarray, overlap: int = 0) -> float:
        score, label, hit, true = (np.concatenate([rows[index][column] for index in chosen]) for column in range(4))
        order = np.argsort(-score, kind="stable")
        return np.mean([average_precision(hit[order, overlap][label[order] == k], sum(true == k)) for k in set(true)])

    everything, draws = np.arange(len(rows)), np.random.default_rng(0).integers(len(rows), size=(DRAWS, len(rows)))
    return np.array([*map(mean_precision, [everything, *draws])]), np.mean(
        [mean_precision(everything, n) for n in range(10)]
    )


def main(data: str, *runs: str) -> None:
    photos, first = Dataset(Path(data)).photos("val"), None
    print("| Run | GFLOPs | Parameters | mAP50 | ± | ± of the difference | mAP50-95 | As exported | In mosaics |")
    with TemporaryDirectory() as scratch:
        mosaics = write_mosaics(photos, 4, Path(scratch))
        for run in map(Path, runs):
            network, info = load_checkpoint(run / "model.safetensors")
            draws, strict = scores(Detector(TorchHead(network, info)), photos)
            first, exported = draws if first is None else first, Detector.load(run / "model.onnx")
            spreads = f"{draws[1:].std():.3f} | {(draws - first)[1:].std():.3f}"
            final = f"{evaluate(exported, photos).map50:.3f} {exported.info.precision}"
            tiled = f"{evaluate(exported, mosaics).map50:.3f}" if draws is first else ""
            cost = f"{info.gflops:.1f} | {info.parameters:,}"
            print(
                f"| {run.name} | {cost} | {draws[0]:.3f} | {spreads} | {strict:.3f} | {final} | {tiled} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
