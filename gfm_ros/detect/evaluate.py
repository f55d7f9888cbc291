"""Measure a detector on labelled photos."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from gfm_ros.detect.dataset import LabelledPhoto
from gfm_ros.detect.detections import Detections
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.metrics import average_precision, ranked_hits
from gfm_ros.errors import DatasetError, ModelError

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


def evaluate(detector: Detector, photos: Iterable[LabelledPhoto]) -> Evaluation:
    """Score `detector`, matching its stages to the labels' by name."""
    stages = detector.info.stages
    ranked, reported = [], []
    for photo in photos:
        if unknown := [stage for stage in photo.stages if stage not in stages]:
            raise ModelError(f"The model's stages ({', '.join(stages)}) lack the data set's {', '.join(unknown)}.")
        image, size = photo.read(detector.size)
        truth = Detections.of(stages, photo.boxes * (size * 2), photo.labels_in(stages), np.ones(len(photo.boxes)))
        guesses = detector.rank(image, source_size=size)
        ranked.append((guesses[np.arange(min(len(guesses), MAX_RANKED + len(truth)))], truth))
        reported.append((detector(image, source_size=size), truth))

    objects = [sum(truth.counts()[stage] for _, truth in ranked) for stage in stages]
    if not any(objects):
        raise DatasetError("There is nothing to score: none of the photos has a labelled object.")
    scores = {}
    for stage, count, hits, kept in zip(stages, objects, ranked_hits(ranked), ranked_hits(reported), strict=True):
        if count:
            precisions, true = [average_precision(column, count) for column in hits.T], kept[:, 0].sum()
            scores[stage] = Scores(
                objects=count,
                precision=true / max(len(kept), 1),
                recall=true / count,
                f1=2 * true / (len(kept) + count),
                map50=precisions[0],
                map50_95=float(np.mean(precisions)),
            )
    means = {name: np.mean([getattr(each, name) for each in scores.values()]) for name in Scores.model_fields}
    return Evaluation.model_validate({**means, "objects": sum(objects), "photos": len(ranked), "stages": scores})
