"""Measure a detector on labelled photos."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel

from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import DatasetError, ModelError
from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.conditions import Condition
from gfm_ros.evaluation.metrics import average_precision, confusion, precision_recall, ranked_hits

MAX_RANKED = 300
"""Candidates that mAP ranks for each tile of a photo, besides one for each labelled object. Weaker ones would take
time to match and add little."""


class Scores(BaseModel):
    """Precision, recall and F1 are those of the detector at its own threshold; mAP ranks every candidate."""

    objects: int
    """The number of labelled objects."""
    precision: float
    recall: float
    f1: float
    map50: float
    map50_95: float


class Evaluation(Scores):
    """A model's scores, as means over the stages that have labelled objects, and its cost."""

    photos: int
    stages: dict[str, Scores]
    """The scores of each of those stages."""
    parameters: int | None
    gflops: float | None
    number_format: str
    """`fp32` or `int8`."""
    megabytes: float | None = None
    """The size of the model's file."""
    latency_ms: float
    """The median time from a decoded photo to its boxes."""
    conditions: dict[str, float] = {}
    """mAP50 under each simulated condition."""


class Curve(NamedTuple):
    """Precision and recall at each confidence threshold, from the highest down. Each array is (n,)."""

    confidence: NDArray[np.float32]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]


class Evaluator:
    """Runs a detector on labelled photos, and keeps its output for scoring. Stages are matched by name.

    Args:
        detector: The detector to score.
        photos: They are all read as the evaluator is made.
        condition: A hard condition to simulate on each photo, the same way in every run.

    Raises:
        ModelError: The photos have a stage that the model lacks.
        DatasetError: A photo is damaged, or none has a labelled object.
    """

    def __init__(self, detector: Detector, photos: Iterable[LabelledPhoto], condition: Condition | None = None) -> None:
        self.info = detector.info
        runtime = detector.head.runtime
        self._megabytes = len(runtime.file.data) / 1e6 if runtime else None
        self._candidates: list[tuple[Detections, Detections]] = []
        """For each photo, every plausible box however weak, and the labels."""
        self._detections: list[tuple[Detections, Detections]] = []
        """For each photo, what the detector reports at its own threshold, and the labels."""
        self._latencies_s: list[float] = []
        rng = np.random.default_rng(0)
        for photo in photos:
            self._add_photo(detector, photo, condition, rng)

        self._object_counts: dict[str, int] = {}
        """The number of labelled objects of each stage that has any."""
        for stage in self.info.stages:
            if count := sum(truth.counts()[stage] for _, truth in self._candidates):
                self._object_counts[stage] = count
        if not self._object_counts:
            raise DatasetError("There is nothing to score: none of the photos has a labelled object.")

    def _add_photo(self, detector: Detector, photo: LabelledPhoto, condition: Condition | None, rng: Generator) -> None:
        stages = self.info.stages
        if unknown := [stage for stage in photo.stages if stage not in stages]:
            raise ModelError(f"The model's stages ({', '.join(stages)}) lack the data set's {', '.join(unknown)}.")
        image, full_size = photo.read(detector.side_for)
        if condition:
            height, width = image.shape[:2]
            image = condition(image.copy(), photo.boxes * (width, height, width, height), rng)
        true_boxes = photo.boxes * (*full_size, *full_size)
        truth = Detections.of(stages, true_boxes, photo.labels_in(stages), np.ones(len(true_boxes)))

        candidates = detector.rank(image, source_size=full_size)
        tiles = math.ceil(detector.side_for(full_size) / self.info.size) ** 2
        limit = MAX_RANKED * tiles + len(truth)
        # Indexing by row numbers makes a copy, where a slice would keep every candidate in memory.
        strongest = candidates[np.arange(min(len(candidates), limit))]
        self._candidates.append((strongest, truth))

        started = time.perf_counter()
        detections = detector(image, source_size=full_size)
        self._latencies_s.append(time.perf_counter() - started)
        self._detections.append((detections, truth))

    def curves(self) -> dict[str, Curve]:
        """Return the precision-recall curve of each stage that has labelled objects, at an IoU of 0.5."""
        ranked = ranked_hits(self._candidates)
        curves = {}
        for stage, objects in self._object_counts.items():
            precision, recall = precision_recall(ranked[stage].hits[:, 0], objects)
            curves[stage] = Curve(ranked[stage].confidence, precision, recall)
        return curves

    def confusion(self) -> NDArray[np.intp]:
        """Return the confusion matrix of all the photos, laid out as `metrics.confusion` does."""
        return np.sum([confusion(found, truth) for found, truth in self._detections], axis=0)

    def evaluation(self) -> Evaluation:
        """Return the scores. `conditions` is left for the caller to fill in."""
        candidates = ranked_hits(self._candidates)
        detections = ranked_hits(self._detections)
        by_stage = {
            stage: _stage_scores(candidates[stage].hits, detections[stage].hits, objects)
            for stage, objects in self._object_counts.items()
        }
        scores = by_stage.values()
        return Evaluation(
            objects=sum(self._object_counts.values()),
            precision=_mean(stage.precision for stage in scores),
            recall=_mean(stage.recall for stage in scores),
            f1=_mean(stage.f1 for stage in scores),
            map50=_mean(stage.map50 for stage in scores),
            map50_95=_mean(stage.map50_95 for stage in scores),
            photos=len(self._candidates),
            stages=by_stage,
            parameters=self.info.parameters,
            gflops=self.info.gflops,
            number_format=self.info.precision,
            megabytes=self._megabytes,
            latency_ms=1000 * float(np.median(self._latencies_s)),
        )


def evaluate(detector: Detector, photos: Iterable[LabelledPhoto], condition: Condition | None = None) -> Evaluation:
    """Score a detector on labelled photos. See `Evaluator`, which also gives curves and the confusion matrix."""
    return Evaluator(detector, photos, condition).evaluation()


def _stage_scores(candidate_hits: NDArray[np.bool_], detection_hits: NDArray[np.bool_], objects: int) -> Scores:
    """Score one stage. Both arrays of hits have a row for each box and a column for each IoU threshold."""
    average_precisions = [average_precision(hits, objects) for hits in candidate_hits.T]
    detected = len(detection_hits)
    true_positives = int(detection_hits[:, 0].sum())
    return Scores(
        objects=objects,
        precision=true_positives / max(detected, 1),
        recall=true_positives / objects,
        f1=2 * true_positives / (detected + objects),
        map50=average_precisions[0],
        map50_95=_mean(average_precisions),
    )


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))
