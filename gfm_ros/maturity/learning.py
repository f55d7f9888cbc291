"""Learn what an orchard's ripening curves have in common, by empirical Bayes: each part in turn, given the others."""

from dataclasses import dataclass, replace

import numpy as np

from gfm_ros.maturity import curves, grid, timing
from gfm_ros.maturity.crossing import DORMANT_FRACTION, Crossing, progress
from gfm_ros.maturity.durations import DAYS, learn_durations, share_of_others, student
from gfm_ros.maturity.grid import Array, Mask, Rows, normalised
from gfm_ros.maturity.misfits import Rounds
from gfm_ros.maturity.readings import Readings

_LEVEL_LIMITS = (0.03, 0.97)
"""A curve only tends to 0 and to 1, so a level beyond these has no crossing that could be measured."""
_DISPERSIONS = np.array([0.3, 0.45, 0.67, 1.0, 1.7, 3.0, 5.0])
"""What `Crossing.dispersion` may be."""
_DISPERSION_PRIOR = np.array([0.2, 0.4, 0.7, 1.0, 0.6, 0.2, 0.05])
_ASSUMED_CONFUSION = 0.01
"""The share of objects on the wrong side of a stage, before any is measured: that of a good detector."""
_ASSUMED_CONFUSION_OBJECTS = 300
"""That assumption weighs as much as this many objects."""
_MIN_CONFUSION = 0.002
"""Even counts by hand must allow for an odd object."""
_FREE_DAYS = 8
"""A tree that has begun crosses within about this of its visits. With no limit, misfits would explain anything."""
_SAMPLE_TREES = 150
"""At most this many are learnt from, which fixes what they share better than any one tree can be known."""


@dataclass(frozen=True, eq=False)
class _Sample:
    """The trees that are learnt from."""

    readings: Readings
    pivots: Array
    present: Rows
    """Those that are of the present season."""


def learn_crossing(readings: Readings, present: int, level: float, assumed_days: float) -> Crossing:
    """Fit the curves' shape and duration, and how visits scatter about them.

    Args:
        readings: Of the present season's trees, and then of any earlier seasons'.
        present: How many of the trees are of the present season.
        level: The share whose crossing is wanted.
        assumed_days: From 20% to 80%, until visits show otherwise.
    """
    level = float(np.clip(level, *_LEVEL_LIMITS))
    crossing = Crossing(
        level,
        confusion=_confusion(readings, level),
        shape=curves.shapes().mean(axis=0),
        durations=learn_durations(np.empty((0, len(DAYS))), assumed_days),
        dispersion=1.0,
        rounds=Rounds(readings),
    )
    seen_twice = readings.lengths > 1
    have_begun = seen_twice & crossing.have_begun(readings)
    if not have_begun.any():
        return crossing
    any_trees = _sample(readings, seen_twice, present, level)
    ripening = _sample(readings, have_begun, present, level)
    every_duration = list(progress(ripening.readings, ripening.pivots, DAYS))
    # A tree's time can be traded against its curve, so curves are compared with each free to choose that time.
    any_time = np.tile(grid.WIDTHS * student(grid.OFFSETS / _FREE_DAYS, 1), (len(ripening.pivots), 1))

    def with_durations(crossing: Crossing) -> Crossing:
        fits = crossing.fits(ripening.readings, every_duration, DAYS, any_time)
        return replace(crossing, durations=learn_durations(fits, assumed_days))

    # One round of these is enough: a second did not lower the error in simulated seasons.
    crossing = _with_shape(with_durations(crossing), ripening, any_time)
    return with_durations(_with_dispersion(crossing, any_trees, _pooled_priors(crossing, any_trees)))


def _sample(readings: Readings, wanted: Mask, present: int, level: float) -> _Sample:
    trees = np.flatnonzero(wanted)
    trees = trees[:: -(-len(trees) // _SAMPLE_TREES)]
    chosen = readings.of(trees)
    return _Sample(chosen, chosen.rough_crossings(level), np.flatnonzero(trees < present))


def _pooled_priors(crossing: Crossing, sample: _Sample) -> Array:
    """Return (trees, cells) priors of the crossings."""
    evidence = crossing.evidence(sample.readings)
    # With a flat prior, any first sign of ripening would look like noise on a tree that is months from it.
    priors = timing.prior_on_grid(timing.lone_priors(len(sample.pivots)), sample.pivots, sample.pivots)
    if len(trees := sample.present):
        pivots = sample.pivots[trees]
        expected = timing.expect_near(pivots)
        delays = timing.pool_timing(evidence.likelihoods[trees], pivots, expected, np.zeros_like(trees))
        priors[trees] = timing.prior_on_grid(delays, expected.days, pivots)
    return priors


def _with_shape(crossing: Crossing, sample: _Sample, priors: Array) -> Crossing:
    """Blend the shapes by how well each fits."""
    fits = _compare([replace(crossing, shape=shape) for shape in curves.shapes()], sample, priors)
    return replace(crossing, shape=normalised(fits) @ curves.shapes())


def _with_dispersion(crossing: Crossing, sample: _Sample, priors: Array) -> Crossing:
    fits = _compare([replace(crossing, dispersion=dispersion) for dispersion in _DISPERSIONS], sample, priors)
    return replace(crossing, dispersion=float(np.exp(normalised(_DISPERSION_PRIOR * fits) @ np.log(_DISPERSIONS))))


def _compare(candidates: list[Crossing], sample: _Sample, priors: Array) -> Array:
    """Return each candidate's marginal likelihood, against the best one's. They must have the same durations."""
    durations = candidates[0].durations
    batches = list(progress(sample.readings, sample.pivots, durations.days))
    fits = np.array([candidate.fits(sample.readings, batches, durations.days, priors) for candidate in candidates])
    log_fits = np.log(fits @ durations.chances).sum(axis=1) * share_of_others(len(priors))
    return np.exp(log_fits - log_fits.max())


def _confusion(readings: Readings, level: float) -> float:
    """Return the share found at the stage on trees that had still not begun to ripen two visits later."""
    low = readings.shares < DORMANT_FRACTION * level
    same_tree = readings.trees[:-2] == readings.trees[2:]
    dormant = np.flatnonzero(low[:-2] & low[1:-1] & low[2:] & same_tree)
    objects = readings.objects[dormant]
    confused = objects @ readings.shares[dormant] + _ASSUMED_CONFUSION * _ASSUMED_CONFUSION_OBJECTS
    confusion = confused / (objects.sum() + _ASSUMED_CONFUSION_OBJECTS)
    return float(np.clip(confusion, _MIN_CONFUSION, min(level, 1 - level) / 2))
