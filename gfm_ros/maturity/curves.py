"""The shapes that a ripening curve may have: the share of a tree's objects that have got to a stage, over time.

Curves are tabulated over progress, which is time in units of a tree's duration: the time from 20% to 80%.
"""

import math
from functools import cache

import numpy as np

from gfm_ros.maturity.grid import Array

PROGRESS_STEP = 0.03
"""A share rises by two points a step at most, which is less than any visit can tell apart."""
PROGRESS = PROGRESS_STEP * np.arange(-120, 121)
"""Every shape is flat beyond this."""

_SKEWS = (-0.6, -0.3, 0.0, 0.3, 0.6, 0.9)
"""Of log-normal curves. A negative one starts slowly and ends abruptly; nought is the normal curve."""
_TIMES = np.linspace(-12, 12, 1201)
"""In standard deviations, for drawing the shapes before they are scaled."""


@cache
def shapes() -> Array:
    """Return (shapes, `PROGRESS`) curves from 0 to 1, each of which passes a half at nought."""
    curves = [_log_normal(skew) for skew in _SKEWS]
    curves.append(1 / (1 + np.exp(-_TIMES)))  # Logistic, with long tails.
    curves.append(np.clip(0.5 + _TIMES / 4, 0, 1))  # Straight, with none.
    table = []
    for curve in curves:
        start, end = np.interp([0.2, 0.8], curve, _TIMES)
        table.append(np.interp(PROGRESS * (end - start), _TIMES, curve))
    return np.array(table)


def as_seen(shape: Array, confusion: float, level: float) -> Array:
    """Return the shares that visits find along a shape, shifted to pass `level` at nought.

    Args:
        shape: (`PROGRESS`,).
        confusion: The share of objects that are put on the wrong side of the stage.
        level: Between `confusion` and one less that.
    """
    shares = confusion + (1 - 2 * confusion) * shape
    shares = np.interp(PROGRESS + np.interp(level, shares, PROGRESS), PROGRESS, shares)
    shares[0], shares[-1] = confusion, 1 - confusion
    return shares


def _log_normal(skew: float) -> Array:
    scores = np.log(np.maximum(1 + skew * _TIMES, 1e-9)) / skew if skew else _TIMES
    return np.array([(1 + math.erf(score / math.sqrt(2))) / 2 for score in scores])
