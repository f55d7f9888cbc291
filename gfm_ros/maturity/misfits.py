"""What a visit is likely to show if it does not show its tree: mostly, some other tree as it was that day."""

import numpy as np

from gfm_ros.maturity.grid import Array
from gfm_ros.maturity.readings import Readings

_ANGLES = np.linspace(0, np.pi / 2, 41, dtype=np.float32)
"""Bins of the arcsine of a share's square root, on which scale sampling error is the same at any share."""
_LOG_NEGLIGIBLE = -30
"""Smaller exponents are raised to this, since numbers that underflow are slow to compute."""
_SAME_ROUND_DAYS = 1
"""Visits whose thermal days differ by no more are taken to be of one round."""
_USUAL_ODDS = 0.06
"""For a visit as large as its tree's others. Most misfits look right, so an orchard's own rate cannot be measured."""
_ANYTHING = 0.17
"""The share of misfits that may show anything, such as a photo from another week or one odd shoot."""
_SIZE_POWER = 1.5
"""The odds fall with this power of a visit's size against its tree's others: one shoot may well be odd, and many photos
are seldom all misfiled."""
_SMALLNESS_LIMITS = (0.002, 50)
"""No visit is beyond doubt, and none is taken for a misfit before it is compared."""
_OWN_VISITS = 2 * _SAME_ROUND_DAYS + 1
"""This many of a round's visits may be the tree's own, so only those beyond it count. That also keeps the first few
trees to ripen from being explained as photos of each other."""
_FEW_OTHERS = 3
"""With this many, the round counts for half. A tree that is visited alone is seldom taken for another."""
_MAX_ALIKE = 0.2
"""A reading that most trees share is no sign of a mix-up, or a uniform orchard would seem to be all misfits."""
_AT_END = 0.3
"""The chance that one that may show anything has none of its objects at the stage, and likewise all of them."""
_BETWEEN = 0.6
"""Its likelihood between those ends, against a perfect fit's, times the square root of its objects."""
_OBJECTS_TO_LEAVE_END = 2.0
"""A share counts as between the ends once about this many objects differ from the rest."""


class Rounds:
    """How the shares that an orchard's visits found were spread, day by day."""

    def __init__(self, readings: Readings) -> None:
        days = readings.days.round()
        nearby = range(-_SAME_ROUND_DAYS, _SAME_ROUND_DAYS + 1)
        # A last row, which stays empty, is for the days that have no round.
        self._days = np.append(np.unique([np.unique(days) + shift for shift in nearby]), np.inf)
        bins = (_angles(readings) / _ANGLES[1]).round().astype(np.intp)
        self._counts = np.zeros((len(self._days), len(_ANGLES)), np.float32)
        for shift in nearby:
            cells = np.searchsorted(self._days, days + shift) * len(_ANGLES) + bins
            self._counts += np.bincount(cells, minlength=self._counts.size).reshape(self._counts.shape)

    def misfit_likelihoods(self, readings: Readings) -> Array:
        """Return the likelihood of each reading if it is a misfit, against that of a perfect fit."""
        days = readings.days.round()
        rows = np.searchsorted(self._days, days)
        counts = self._counts[np.where(self._days[rows] == days, rows, -1)]
        # The angle's sampling variance is 1 / (4 objects).
        kernels = np.square(_angles(readings).astype(np.float32)[:, None] - _ANGLES)
        kernels *= -2 * readings.objects.astype(np.float32)[:, None]
        np.exp(np.maximum(kernels, _LOG_NEGLIGIBLE, out=kernels), out=kernels)
        alike = np.maximum(np.einsum("rb,rb->r", counts, kernels) - _OWN_VISITS, 0)
        visits = counts.sum(axis=1)
        others = np.maximum(visits - _OWN_VISITS, 0)
        another_tree = np.minimum(alike / (others + _FEW_OTHERS), _MAX_ALIKE)

        at_end = nearness_to_end(readings.shares, readings.objects)
        anything = _AT_END * at_end + _BETWEEN * (1 - at_end) / np.sqrt(readings.objects)
        odd, misfiled = _weights(readings)
        return (odd * anything + misfiled * another_tree) / (odd + misfiled)


def misfit_odds(readings: Readings) -> Array:
    """Return each visit's odds before it is compared. A tree's only visit has nothing to disagree with."""
    return np.where(readings.lengths[readings.trees] > 1, _USUAL_ODDS * np.add(*_weights(readings)), 0)


def nearness_to_end(shares: Array, objects: Array) -> Array:
    """Return one for a reading of none or all, falling to nought for one that is clearly in between."""
    return np.exp(-objects * np.minimum(shares, 1 - shares) / _OBJECTS_TO_LEAVE_END)


def _weights(readings: Readings) -> tuple[Array, Array]:
    """Return how prone each visit is to show anything at all, and to show another tree."""
    others = np.maximum(readings.lengths[readings.trees] - 1, 1)
    usual_objects = (np.bincount(readings.trees, readings.objects)[readings.trees] - readings.objects) / others
    smallness = ((usual_objects / readings.objects) ** _SIZE_POWER).clip(*_SMALLNESS_LIMITS)
    return _ANYTHING * smallness, (1 - _ANYTHING) * np.minimum(smallness, 1)


def _angles(readings: Readings) -> Array:
    return np.arcsin(np.sqrt(readings.shares))
