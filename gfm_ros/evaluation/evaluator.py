"""Measure a detector on labelled photos."""

import math
import time
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import DatasetError, ModelError
from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.conditions import Condition
from gfm_ros.evaluation.metrics import average_precision, confusion, ranked_hits

MAX_RANKED = 300


class Scores(BaseModel):
    """Precision, recall and F1 are those of the detector as it runs; mAP ranks every candidate."""

    objects: int
    precision: float
    recall: float
    f1: float
    map50: float
    map50_95: float


class Evaluation(Scores):
    """Means over the stages that have labelled objects, and each of them."""

    photos: int
    stages: dict[str, Scores]
    parameters: int | None
    gflops: float | None
    number_format: str
    megabytes: float | None = None
    latency_ms: float
    """The median time from a decoded photo to its boxes."""
    conditions: dict[str, float] = {}
    """mAP50 under each simulated condition."""


class Evaluator:
    """A detector's output on labelled photos, beside their labels. Stages are matched by name."""

    def __init__(self, detector: Detector, photos: Iterable[LabelledPhoto], condition: Condition | None = None) -> None:
        self.info, stages = detector.info, detector.info.stages
        self._ranked: list[tuple[Detections, Detections]] = []
        self._reported: list[tuple[Detections, Detections]] = []
        self._seconds = []
        rng = np.random.default_rng(0)
        for photo in photos:
            if unknown := [stage for stage in photo.stages if stage not in stages]:
                raise ModelError(f"The model's stages ({', '.join(stages)}) lack the data set's {', '.join(unknown)}.")
            image, size = photo.read(detector.side_for)
            if condition:
                image = condition(image.copy(), photo.boxes * (image.shape[1::-1] * 2), rng)
            truth = Detections.of(stages, photo.boxes * (size * 2), photo.labels_in(stages), np.ones(len(photo.boxes)))
            guesses = detector.rank(image, source_size=size)
            tiles = math.ceil(detector.side_for(size) / self.info.size) ** 2
            self._ranked.append((guesses[np.arange(min(len(guesses), MAX_RANKED * tiles + len(truth)))], truth))
            started = time.perf_counter()
            self._reported.append((detector(image, source_size=size), truth))
            self._seconds.append(time.perf_counter() - started)
        totals = {stage: sum(truth.counts()[stage] for _, truth in self._ranked) for stage in stages}
        self.objects = {stage: total for stage, total in totals.items() if total}
        if not self.objects:
            raise DatasetError("There is nothing to score: none of the photos has a labelled object.")

    def curves(self) -> dict[str, tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.float64]]]:
        """For each stage, falling scores with the precision and recall that each gives, at an IoU of 0.5."""
        ranked, curves = ranked_hits(self._ranked), {}
        for stage, objects in self.objects.items():
            scores, hits = ranked[stage]
            true = np.cumsum(hits[:, 0])
            curves[stage] = (scores, true / np.arange(1, len(true) + 1), true / objects)
        return curves

    def confusion(self) -> NDArray[np.intp]:
        return np.sum([confusion(found, truth) for found, truth in self._reported], axis=0)

    def evaluation(self) -> Evaluation:
        ranked, reported, scores = ranked_hits(self._ranked), ranked_hits(self._reported), {}
        for stage, objects in self.objects.items():
            precisions = [average_precision(column, objects) for column in ranked[stage][1].T]
            kept = reported[stage][1][:, 0]
            scores[stage] = Scores(
                objects=objects,
                precision=kept.sum() / max(len(kept), 1),
                recall=kept.sum() / objects,
                f1=2 * kept.sum() / (len(kept) + objects),
                map50=precisions[0],
                map50_95=float(np.mean(precisions)),
            )
        means = {name: np.mean([getattr(each, name) for each in scores.values()]) for name in Scores.model_fields}
        totals = {"objects": sum(self.objects.values()), "photos": len(self._ranked), "stages": scores}
        cost = {"parameters": self.info.parameters, "gflops": self.info.gflops, "number_format": self.info.precision}
        return Evaluation.model_validate(means | totals | cost | {"latency_ms": 1000 * np.median(self._seconds)})


def evaluate(detector: Detector, photos: Iterable[LabelledPhoto], condition: Condition | None = None) -> Evaluation:
    return Evaluator(detector, photos, condition).evaluation()
