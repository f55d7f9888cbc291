"""Score finished training runs on a data set's val photos: accuracy.py DATA.yaml RUN...

A run's checkpoint gives the FP32 scores, and its model.onnx the score as exported. Each ± is a standard deviation over
bootstrap resamples of the photos: first of mAP50, then of its difference from the first run's.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

import gfm_ros
from gfm_ros.datasets.yolo import Dataset, LabelledPhoto
from gfm_ros.evaluation.evaluator import MAX_RANKED
from gfm_ros.evaluation.evaluator import evaluate as evaluate_photos
from gfm_ros.evaluation.metrics import IOU_THRESHOLDS, average_precision, match
from gfm_ros.training.checkpoint import load_checkpoint
from gfm_ros.training.deploy import TorchHead
from harness.tables import print_row
from simulation.mosaics import write_mosaics

_RESAMPLES = 200
"""They give a standard deviation to within about 5%."""
_RESAMPLING_SEED = 0
"""Every run gets the same resamples, so that the differences between runs are paired."""
_MOSAIC_PHOTOS_ACROSS = 4
"""A grid of 4 by 4 photos is several times a model's input, so it has to be tiled."""


@dataclass(frozen=True)
class MatchedPhoto:
    """One photo's detections, matched with its labels."""

    found: gfm_ros.Detections
    truth: gfm_ros.Detections
    hits: NDArray[np.bool_]
    """(detections, 10): whether each is a true positive at each IoU threshold."""


@dataclass(frozen=True)
class Scores:
    """One detector's mean average precisions."""

    map50: float
    map50_95: float
    resampled_map50: NDArray[np.float64]
    """(resamples,)."""


def match_photo(detector: gfm_ros.Detector, photo: LabelledPhoto) -> MatchedPhoto:
    """Rank the boxes in a photo, keep as many as `gfm evaluate` does without tiles, and mark the true ones."""
    image, (width, height) = photo.read(detector.side_for)
    boxes_px = photo.boxes * (width, height, width, height)
    truth = gfm_ros.Detections.of(detector.stages, boxes_px, photo.labels_in(detector.stages), np.ones(len(boxes_px)))
    ranked = detector.rank(image, source_size=(width, height))
    found = ranked[: MAX_RANKED + len(truth)]
    return MatchedPhoto(found, truth, match(found, truth))


def mean_average_precision(photos: Sequence[MatchedPhoto], iou_index: int = 0) -> float:
    """Average over the stages that are labelled in these photos, at one IoU threshold. The first is 0.5."""
    confidence = np.concatenate([photo.found.confidence for photo in photos])
    order = np.argsort(-confidence, kind="stable")
    hits = np.concatenate([photo.hits[:, iou_index] for photo in photos])[order]
    found_stages = np.concatenate([photo.found.class_id for photo in photos])[order]
    true_stages = np.concatenate([photo.truth.class_id for photo in photos])

    precisions = []
    for stage, objects in zip(*np.unique(true_stages, return_counts=True), strict=True):
        precisions.append(average_precision(hits[found_stages == stage], objects))
    return float(np.mean(precisions))


def score(detector: gfm_ros.Detector, photos: Sequence[LabelledPhoto]) -> Scores:
    """Score a detector on the photos, and on bootstrap resamples of them."""
    matched = [match_photo(detector, photo) for photo in photos]
    map_by_iou = [mean_average_precision(matched, iou_index) for iou_index in range(len(IOU_THRESHOLDS))]

    rng = np.random.default_rng(_RESAMPLING_SEED)
    resampled_map50 = []
    for indexes in rng.integers(len(matched), size=(_RESAMPLES, len(matched))):
        resample = [matched[index] for index in indexes]
        resampled_map50.append(mean_average_precision(resample))
    return Scores(map_by_iou[0], float(np.mean(map_by_iou)), np.array(resampled_map50))


def map50_in_mosaics(detector: gfm_ros.Detector, photos: Sequence[LabelledPhoto]) -> float:
    """Score tiled detection, on the same photos laid out in large grids."""
    with TemporaryDirectory() as folder:
        mosaics = write_mosaics(photos, _MOSAIC_PHOTOS_ACROSS, Path(folder))
        return evaluate_photos(detector, mosaics).map50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A data set's data.yaml.")
    parser.add_argument("runs", type=Path, nargs="+", help="Folders from gfm train. Only the first is also tiled.")
    options = parser.parse_args()

    photos = Dataset(options.data).photos("val")
    print_row(
        "Run", "GFLOPs", "Parameters", "mAP50", "±", "± of the difference", "mAP50-95", "As exported", "In mosaics"
    )
    first_scores = None
    for run in options.runs:
        network, info = load_checkpoint(run / "model.safetensors")
        scores = score(gfm_ros.Detector(TorchHead(network, info)), photos)
        exported = gfm_ros.Detector.load(run / "model.onnx")
        exported_map50 = gfm_ros.evaluate(exported, options.data).map50
        in_mosaics = ""
        if first_scores is None:
            first_scores = scores
            in_mosaics = f"{map50_in_mosaics(exported, photos):.3f}"
        differences = scores.resampled_map50 - first_scores.resampled_map50
        print_row(
            run.name,
            f"{info.gflops:.1f}",
            f"{info.parameters:,}",
            f"{scores.map50:.3f}",
            f"{scores.resampled_map50.std():.3f}",
            f"{differences.std():.3f}",
            f"{scores.map50_95:.3f}",
            f"{exported_map50:.3f} {exported.info.precision}",
            in_mosaics,
        )


if __name__ == "__main__":
    main()
