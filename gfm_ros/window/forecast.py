"""When a share that rises over a tree's visits crosses a threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gfm_ros.orchard.visit import Visit

MAX_WIDTH_DAYS = 6.0
"""A wider range is no use to a grower, so none is given."""
CONFUSION = 0.02
"""The share of objects taken to be given the wrong stage, so that a few strays bend no curve."""

_DAY = timedelta(days=1)
_OFFSETS = np.linspace(-15, 15, 181)
_RATES = np.geomspace(0.05, 3, 20, dtype=np.float32)
_MAX_VISITS = 8


@dataclass(frozen=True)
class TimeRange:
    """An 80% range."""

    earliest: datetime
    likely: datetime
    latest: datetime


def crossing(visits: Sequence[Visit], stage: int, threshold: float, likeness: float) -> TimeRange | None:
    """Estimate when the share at `stage` or later reaches `threshold`, or None if the visits cannot say.

    The share follows a logistic curve. The posterior over its crossing time and its rate (log-uniform, in logits a
    day) is summed on a grid about the visit that came nearest to the threshold.
    """
    shares = np.array([visit.share_from(stage) for visit in visits])
    if len(visits) < 2 or shares.max() < min(3 * CONFUSION, threshold / 2) or shares.min() > 1 - 3 * CONFUSION:
        return None
    below = np.flatnonzero(shares < threshold)
    pivot = visits[below[-1] if len(below) else 0].time
    days = np.array([(visit.time - pivot) / _DAY for visit in visits])
    weights = np.array([visit.effective_objects(likeness) for visit in visits])
    near = np.argsort(np.abs(days))[:_MAX_VISITS]
    days, shares, weights = days[near], shares[near], weights[near]

    level = float(np.clip(threshold, CONFUSION, 1 - CONFUSION))
    since = (days[:, None] - _OFFSETS).astype(np.float32)
    logits = (since[:, None] * _RATES[:, None]).reshape(len(days), -1) + math.log(level / (1 - level))
    expected = 0.5 + (0.5 - CONFUSION) * np.tanh(logits / 2)
    reached, short = (weights * [shares, 1 - shares]).astype(np.float32)
    fit = reached @ np.log(expected) + short @ np.log(1 - expected)
    posterior = np.exp(np.maximum(fit - fit.max(), -60)).reshape(len(_RATES), -1).sum(axis=0, dtype=float)
    cumulative = (np.cumsum(posterior) - posterior / 2) / posterior.sum()
    earliest, likely, latest = np.interp([0.1, 0.5, 0.9], cumulative, _OFFSETS)
    if latest - earliest > MAX_WIDTH_DAYS or max(-earliest, latest) > _OFFSETS[-1] - 2:
        return None
    start = pivot.replace(second=0, microsecond=0)
    return TimeRange(*(start + timedelta(minutes=round(offset * 1440)) for offset in (earliest, likely, latest)))
