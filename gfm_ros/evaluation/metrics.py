"""Score detections against labels, by COCO's definitions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections, iou_xyxy

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
"""The IoUs that mAP50-95 averages over. The first is that of mAP50."""
_RECALL_LEVELS = np.linspace(0, 1, 101)
"""The recalls at which average precision samples the curve."""
_RECALL_TOLERANCE = 1e-9
"""Lets a recall reach a level that it equals but for rounding."""


class RankedHits(NamedTuple):
    """One stage's detections over many photos, in order of falling confidence."""

    confidence: NDArray[np.float32]
    """(n,)"""
    hits: NDArray[np.bool_]
    """(n, 10): whether each is a true positive at each of `IOU_THRESHOLDS`."""


def match(found: Detections, truth: Detections) -> NDArray[np.bool_]:
    """Return which detections are true positives at each of `IOU_THRESHOLDS`, as (n, 10).

    In order of falling confidence, each detection takes the unmatched object of its stage that it overlaps most.
    """
    same_stage = found.class_id[:, None] == truth.class_id
    ious = np.where(same_stage, iou_xyxy(found.xyxy, truth.xyxy), 0)
    can_match = ious.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]
    order = _by_falling(found.confidence)

    hits = np.zeros((len(found), len(IOU_THRESHOLDS)), bool)
    unmatched = np.ones((len(IOU_THRESHOLDS), len(truth)), bool)
    for row in order[can_match[order]]:
        available = np.where(unmatched, ious[row], 0)
        hit = available.max(axis=1) >= IOU_THRESHOLDS
        best_object = available.argmax(axis=1)
        unmatched[hit, best_object[hit]] = False
        hits[row] = hit
    return hits


def precision_recall(hits: NDArray[np.bool_], objects: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the (n,) precision and recall after each of (n,) hits, in order of falling confidence."""
    true_positives = np.cumsum(hits)
    detections = np.arange(1, len(hits) + 1)
    return true_positives / detections, true_positives / objects


def average_precision(hits: NDArray[np.bool_], objects: int) -> float:
    """Return COCO's 101-point average precision.

    Args:
        hits: (n,): whether each detection is a true positive, in order of falling confidence.
        objects: The number of labelled objects.
    """
    precision, recall = precision_recall(hits, objects)
    # Each precision is replaced by the best at that recall or beyond. A recall that is never reached scores zero.
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    envelope = np.append(envelope, 0)
    first_reaching = np.searchsorted(recall, _RECALL_LEVELS - _RECALL_TOLERANCE)
    return float(envelope[first_reaching].mean())


def ranked_hits(pairs: Sequence[tuple[Detections, Detections]]) -> dict[str, RankedHits]:
    """Match each photo's (found, truth) pair, and rank each stage's detections over all the photos."""
    everything = Detections.concatenate([found for found, _ in pairs])
    hits = np.concatenate([match(found, truth) for found, truth in pairs])
    order = _by_falling(everything.confidence)
    ranked = {}
    for class_id, stage in enumerate(everything.stages):
        rows = order[everything.class_id[order] == class_id]
        ranked[stage] = RankedHits(everything.confidence[rows], hits[rows])
    return ranked


def confusion(found: Detections, truth: Detections) -> NDArray[np.intp]:
    """Return one photo's confusion matrix at an IoU of 0.5, as (stages + 1, stages + 1).

    Rows are labelled stages and columns are detected ones. The last row is false alarms, and the last column misses.
    """
    background = len(found.stages)
    counts = np.zeros((background + 1, background + 1), np.intp)
    ious = iou_xyxy(found.xyxy, truth.xyxy)
    unmatched = np.ones(len(truth), bool)
    for row in _by_falling(found.confidence):
        available = np.where(unmatched, ious[row], 0)
        true_class = background
        if available.max(initial=0) >= IOU_THRESHOLDS[0]:
            best_object = available.argmax()
            unmatched[best_object] = False
            true_class = truth.class_id[best_object]
        counts[true_class, found.class_id[row]] += 1
    np.add.at(counts[:, background], truth.class_id[unmatched], 1)
    return counts


def _by_falling(confidence: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.argsort(-confidence, kind="stable")
