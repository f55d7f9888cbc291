"""Turn the raw outputs of a detection head into boxes. To save time, only those above the threshold are decoded."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.detect.info import STRIDES

Floats = NDArray[np.float32]

MAX_CANDIDATES = 30_000
"""The most boxes that one image passes on to non-maximum suppression, whose time grows with their square."""
_MAX_LOGIT = 60
"""Logits are clipped to plus or minus this, so that their exponentials stay finite and positive in 32-bit floats."""
_CACHED_SHAPES = 16
"""How many input shapes keep their anchors. One camera needs only a few, one for each level of tiles."""


@lru_cache(maxsize=_CACHED_SHAPES)
def anchors(height: int, width: int) -> Floats:
    """Return the centre x, centre y and stride of each output cell for an input of this size, as (cells, 3).

    They are in pixels, and in the head's order: the finest grid first, and each grid row by row.
    """
    grids = []
    for stride in STRIDES:
        rows, columns = np.mgrid[: height // stride, : width // stride].reshape(2, -1)
        x = (columns + 0.5) * stride
        y = (rows + 0.5) * stride
        grids.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(grids).astype(np.float32)


def candidates(logits: Floats, confidence: float) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Find the entries of (cells, stages) class logits whose score exceeds `confidence`.

    Returns:
        The cell, class id and score of each, as three (n,) arrays. Of too many, the best `MAX_CANDIDATES` are kept.
    """
    flat_logits = logits.ravel()
    min_logit = math.log(confidence / (1 - confidence))  # Comparing logits saves a sigmoid for every cell.
    indices = np.flatnonzero(flat_logits > min_logit)
    if len(indices) > MAX_CANDIDATES:
        best = np.argpartition(flat_logits[indices], -MAX_CANDIDATES)[-MAX_CANDIDATES:]
        indices = indices[best]
    cells, class_ids = np.divmod(indices, logits.shape[1])
    scores = 1 / (1 + np.exp(-flat_logits[indices]))
    return cells, class_ids, scores


def sides_to_xyxy(sides: Floats, cells: Floats) -> Floats:
    """Decode the head's box outputs into (n, 4) boxes, in pixels of its input.

    Args:
        sides: (n, 4 * bins): the distances, in strides, from each anchor to its box's left, top, right and bottom.
            With one bin, each is the distance itself. With more, each is given as logits over the distances 0, 1, 2
            and so on, as in distribution focal loss, and the mean of that distribution is used.
        cells: (n, 3): the matching rows of `anchors`.
    """
    bins = sides.shape[1] // 4
    if bins > 1:
        weights = np.exp(sides.reshape(-1, bins).clip(-_MAX_LOGIT, _MAX_LOGIT))
        weighted_sums = weights @ np.arange(bins, dtype=np.float32)
        total_weights = weights @ np.ones(bins, np.float32)
        sides = weighted_sums / total_weights
    centres = cells[:, :2]
    strides = cells[:, 2:]
    distances = sides.reshape(-1, 4) * strides
    return np.hstack([centres - distances[:, :2], centres + distances[:, 2:]])


def suppress_xyxy(boxes: Floats, scores: Floats, groups: NDArray[np.intp], overlap: float) -> NDArray[np.intp]:
    """Run non-maximum suppression, and return the rows to keep, best first.

    Args:
        boxes: (n, 4).
        scores: (n,).
        groups: (n,): a box suppresses only boxes of its own group.
        overlap: The IoU above which the box with the lower score is suppressed.
    """
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = cv2.dnn.NMSBoxesBatched(xywh, scores, groups.astype(np.int32), 0.0, overlap)  # type: ignore[arg-type]
    return np.asarray(kept, np.intp)
