"""Turn the head's raw outputs into boxes. Only candidates above the threshold are decoded."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.detect.info import STRIDES

Floats = NDArray[np.float32]

MAX_CANDIDATES = 30_000


@lru_cache(maxsize=16)
def anchors(height: int, width: int) -> Floats:
    """The x, y and stride of every cell of the pyramid, in the head's order, as (cells, 3)."""
    levels = []
    for stride in STRIDES:
        y, x = (np.mgrid[: height // stride, : width // stride].reshape(2, -1) + 0.5) * stride
        levels.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(levels).astype(np.float32)


def candidates(logits: Floats, confidence: float) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return the cell, label and score of each entry of (cells, stages) `logits` that exceeds `confidence`."""
    flat = logits.ravel()
    hits = np.flatnonzero(flat > math.log(confidence / (1 - confidence)))
    if len(hits) > MAX_CANDIDATES:
        hits = hits[np.argpartition(flat[hits], -MAX_CANDIDATES)[-MAX_CANDIDATES:]]
    cells, labels = np.divmod(hits, logits.shape[1])
    return cells, labels, 1 / (1 + np.exp(-flat[hits]))


def sides_to_xyxy(sides: Floats, cells: Floats) -> Floats:
    """Decode (n, 4 * bins) logits over each side's distance from the (n, 3) anchors `cells`."""
    if (bins := sides.shape[1] // 4) > 1:
        weights = np.exp(sides.reshape(-1, bins).clip(-60, 60))
        sides = (weights @ np.arange(bins, dtype=np.float32)) / (weights @ np.ones(bins, np.float32))
    distances = sides.reshape(-1, 4) * cells[:, 2:]
    return np.hstack([cells[:, :2] - distances[:, :2], cells[:, :2] + distances[:, 2:]])


def suppress_xyxy(boxes: Floats, scores: Floats, groups: NDArray[np.intp], overlap: float) -> NDArray[np.intp]:
    """Non-maximum suppression within each group: the rows to keep, best first."""
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = cv2.dnn.NMSBoxesBatched(xywh, scores, groups.astype(np.int32), 0.0, overlap)  # type: ignore[arg-type]
    return np.asarray(kept, np.intp)
