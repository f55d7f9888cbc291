"""Score detections against labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections, iou_xyxy

OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


def match(found: Detections, truth: Detections) -> NDArray[np.bool_]:
    """Mark the true positives at each of `OVERLAPS`, as (n, 10). As in COCO, higher scores choose first."""
    overlaps = iou_xyxy(found.xyxy, truth.xyxy) * (found.class_id[:, None] == truth.class_id)
    hits = np.zeros((len(found), len(OVERLAPS)), bool)
    free = np.ones((len(OVERLAPS), len(truth)), bool)
    order = np.argsort(-found.confidence, kind="stable")
    for row in order[overlaps.max(axis=1, initial=0)[order] >= OVERLAPS[0]]:
        available = overlaps[row] * free
        hits[row] = available.max(axis=1) >= OVERLAPS
        free[hits[row], available.argmax(axis=1)[hits[row]]] = False
    return hits


def average_precision(hits: NDArray[np.bool_], objects: int) -> float:
    """COCO's 101-point average precision, from (n,) hits in order of falling score."""
    true = np.cumsum(hits)
    envelope = np.maximum.accumulate((true / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return float(np.append(envelope, 0)[np.searchsorted(true / objects, _RECALLS - 1e-9)].mean())


def ranked_hits(
    pairs: Sequence[tuple[Detections, Detections]],
) -> dict[str, tuple[NDArray[np.float32], NDArray[np.bool_]]]:
    """For each stage, the (n,) scores and (n, 10) hits over all (found, truth) `pairs`, in order of falling score."""
    scores = np.concatenate([found.confidence for found, _ in pairs])
    order = np.argsort(-scores, kind="stable")
    labels = np.concatenate([found.class_id for found, _ in pairs])[order]
    hits = np.concatenate([match(found, truth) for found, truth in pairs])[order]
    return {
        stage: (scores[order][labels == label], hits[labels == label]) for label, stage in enumerate(pairs[0][0].stages)
    }


def confusion(found: Detections, truth: Detections) -> NDArray[np.intp]:
    """Count true stages (rows) against given ones (columns) at an IoU of 0.5. The last of each is "nothing"."""
    nothing = len(found.stages)
    counts = np.zeros((nothing + 1, nothing + 1), np.intp)
    overlaps, free = iou_xyxy(found.xyxy, truth.xyxy), np.ones(len(truth), bool)
    for row in np.argsort(-found.confidence, kind="stable"):
        available, label = overlaps[row] * free, nothing
        if available.max(initial=0) >= OVERLAPS[0]:
            free[available.argmax()], label = False, truth.class_id[available.argmax()]
        counts[label, found.class_id[row]] += 1
    np.add.at(counts[:, nothing], truth.class_id[free], 1)
    return counts
