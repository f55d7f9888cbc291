"""The likelihood of the time at which a tree's share passes a level, given its visits.

Visit j finds about the share curve((t_j - crossing) / duration), with binomial error, unless it is a misfit: a visit
that shows something else, such as another tree. The duration is summed out over the orchard's distribution.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gfm_ros.maturity import curves, grid
from gfm_ros.maturity.durations import Durations
from gfm_ros.maturity.grid import Array, Mask, Rows
from gfm_ros.maturity.misfits import Rounds, misfit_odds, nearness_to_end
from gfm_ros.maturity.readings import Readings

_MAX_EFFECTIVE_OBJECTS = 600
"""No curve fits a tree more closely than two points of share, however many objects were counted."""
_STEEPNESS_POWER = 0.7
"""The square of a normal curve's slope, over the binomial variance, goes as this power of that variance."""
DORMANT_FRACTION = 0.2
"""A tree whose share is under this fraction of the level has not clearly begun to ripen."""

_BATCH_CELLS = 200_000
"""Likelihoods are worked out this many at a time, to stay in the processor's cache."""
_TINY = 1e-30
"""Keeps a likelihood above nought in single precision."""
_LOG_TINY = math.log(_TINY)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What each tree's own visits say, for each cell of its grid in which the crossing could lie."""

    pivots: Array
    """(trees,), in thermal days."""
    likelihoods: Array
    """(trees, cells), at most one."""
    last_shares: Array
    """(trees, cells): the curve's share at the last visit."""
    misfits: Array
    """(readings, cells): the chance that the visit is a misfit."""


@dataclass(frozen=True, eq=False)
class Crossing:
    """What an orchard's trees have in common, in how their shares rise past one level."""

    level: float
    confusion: float
    shape: Array
    durations: Durations
    """From 20% to 80%."""
    dispersion: float
    """The variance of a visit about its curve, as a multiple of what its effective objects imply."""
    rounds: Rounds

    def have_begun(self, readings: Readings, fraction: float = DORMANT_FRACTION) -> Mask:
        """Mark the trees on which some visit found this fraction of the level, beyond what confusion explains."""
        clear = readings.shares > self.confusion + fraction * self.level
        return np.bincount(readings.trees, clear, len(readings.lengths)) > 0

    def evidence(self, readings: Readings, default_pivots: Array | float = 0.0, odds: Array | None = None) -> Evidence:
        """Weigh each tree's visits. A tree that has none gets a flat likelihood, about its default pivot.

        `odds` are those of each visit being a misfit, if more is known than its size.
        """
        odds = misfit_odds(readings) if odds is None else odds
        pivots = readings.rough_crossings(self.level)
        likelihoods = np.ones((len(pivots), grid.CELLS))
        last_shares = np.zeros((len(pivots), grid.CELLS), np.float32)
        misfits = np.zeros((len(readings.days), grid.CELLS), np.float32)
        curve = self._curve().astype(np.float32)
        as_misfit = (odds * self.rounds.misfit_likelihoods(readings)).astype(np.float32)
        for trees, rows, steps in progress(readings, pivots, self.durations.days):
            by_visit, joint = self._likelihoods(readings, as_misfit, rows, steps, self.durations.days)
            joint *= self.durations.chances[:, None]
            totals = joint.sum(axis=1)
            likelihoods[trees] = totals / totals.max(axis=1, keepdims=True)
            given_cell = (joint / totals[:, None]).astype(np.float32)
            last_shares[trees] = (given_cell * curve.take(steps[:, -1])).sum(axis=1)
            misfits[rows] = as_misfit[rows, None] * np.divide(given_cell[:, None], by_visit, out=by_visit).sum(axis=2)
        return Evidence(np.where(np.isnan(pivots), default_pivots, pivots), likelihoods, last_shares, misfits)

    def _curve(self) -> Array:
        return curves.as_seen(self.shape, self.confusion, self.level)

    def _likelihoods(
        self, readings: Readings, as_misfit: Array, rows: Rows, steps: Rows, durations: Array
    ) -> tuple[Array, Array]:
        """Return the likelihood of each visit, and of each tree's visits together.

        Their shapes are (trees, visits, durations, cells) and (trees, durations, cells). The error is
        Efron's double binomial: a binomial whose deviance is divided by the dispersion.
        """
        shares, objects, effective = (
            column[rows.reshape(-1, 1)].astype(np.float32)
            for column in (readings.shares, readings.objects, readings.effective_objects)
        )
        curve = self._curve().astype(np.float32)
        # Shoots differ in how far on they are, which matters most where the curve is steep.
        steepness = (4 * curve * (1 - curve)) ** _STEEPNESS_POWER
        design_effects = 1 + (self.dispersion * objects / effective - 1) * steepness
        weights = 1 / (design_effects + objects / _MAX_EFFECTIVE_OBJECTS)
        entropy = -shares * np.log(shares + _TINY) - (1 - shares) * np.log(1 - shares + _TINY)
        divergences = -shares * np.log(curve) - (1 - shares) * np.log1p(-curve) - entropy
        table = np.sqrt(weights) * np.exp(np.maximum(-objects * weights * divergences, _LOG_TINY))
        table += as_misfit[rows.reshape(-1, 1)]

        table_rows = len(curve) * np.arange(rows.size).reshape(*rows.shape, 1, 1)
        by_visit = table.take(steps + table_rows)
        joint = by_visit.prod(axis=1, dtype=float) + np.finfo(float).tiny
        # A tree that was ripening when first seen is not likelier to be slow merely because slow trees ripen longer.
        first_visits = slice(None, None, rows.shape[1])
        was_ripening = 1 - nearness_to_end(shares[first_visits], objects[first_visits])
        joint /= durations[:, None] ** was_ripening[..., None]
        return by_visit, joint

    def fits(
        self, readings: Readings, batches: list[tuple[Rows, Rows, Rows]], durations: Array, priors: Array
    ) -> Array:
        """Return the (trees, durations) likelihoods of each tree's visits, given (trees, cells) priors of its crossing.

        `batches` come from `progress`, with the same durations.
        """
        as_misfit = misfit_odds(readings) * self.rounds.misfit_likelihoods(readings)
        fits = np.ones((len(readings.lengths), len(durations)))
        for trees, rows, steps in batches:
            joint = self._likelihoods(readings, as_misfit, rows, steps, durations)[-1]
            fits[trees] = (joint @ priors[trees, :, None])[..., 0]
        return fits


def progress(readings: Readings, pivots: Array, durations: Array) -> Iterator[tuple[Rows, Rows, Rows]]:
    """Yield batches of trees, their rows, and the (trees, visits, durations, cells) indexes into `curves.PROGRESS`."""
    steps_per_day = (1 / (durations[:, None] * curves.PROGRESS_STEP)).astype(np.float32)
    for trees, rows in readings.batches(_BATCH_CELLS // (len(durations) * grid.CELLS)):
        days_since = (readings.days[rows] - pivots[trees, None])[..., None, None] - grid.OFFSETS
        steps = days_since.astype(np.float32) * steps_per_day
        steps += len(curves.PROGRESS) / 2
        yield trees, rows, steps.clip(0, len(curves.PROGRESS) - 1, out=steps).astype(np.intp)
