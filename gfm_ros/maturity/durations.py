"""Learn how a duration, such as the length of a window, varies over an orchard's trees."""

from dataclasses import dataclass

import numpy as np

from gfm_ros.maturity.grid import Array, Rows, bayes, normalised, product

_LOG_STEP = 0.16
"""Durations 17% apart, which is closer than one tree's visits can tell."""
_LOG_DAYS = np.log(0.5) + _LOG_STEP * np.arange(36)
DAYS = np.exp(_LOG_DAYS)
"""The thermal days that a duration may take: from half a day to four months."""

_LOG_MEDIANS = np.linspace(_LOG_DAYS[0], _LOG_DAYS[-1], 3 * len(DAYS))
"""What the orchard's median may be."""
_SPREADS = np.array([0.12, 0.17, 0.24, 0.33, 0.45, 0.62])
"""What the standard deviation of the logarithm between its trees may be."""
_SPREAD_PRIOR = np.array([0.6, 1, 1, 1, 0.6, 0.3])
_ASSUMED_LOG_ERROR = 0.5
"""An assumed median is usually right within a factor of 1.6."""
_ASSUMED_TAILS = 3
"""Degrees of freedom of that error's Student distribution: few, so that a handful of trees overrule a bad guess."""
_TREE_TAILS = 10
"""The same for the trees about their median."""
_NEGLIGIBLE = 0.01
"""Durations that are less likely than this, against the likeliest, are not worth their time to compute."""
_KNOWN_LOG_ERROR = 0.35
"""A median with a smaller standard deviation has been measured, and is no longer just assumed."""


@dataclass(frozen=True, eq=False)
class Durations:
    """The distribution of a duration for one more tree of the orchard."""

    cells: Rows
    """Which of `DAYS` are likely enough to count."""
    chances: Array
    median: float
    """In thermal days."""
    log_spread: float
    """The standard deviation of the logarithm between trees."""
    measured: bool
    """Visits have shown what the median is."""

    @property
    def days(self) -> Array:
        """The durations that `chances` are for."""
        return DAYS[self.cells]


def learn_durations(likelihoods: Array, assumed_days: float) -> Durations:
    """Fit a distribution of about log-normal shape, averaging over its median and its spread.

    Args:
        likelihoods: (trees, `DAYS`): how well each duration fits each tree's visits. There may be no trees.
        assumed_days: The median before any visit.
    """
    scores = (_LOG_DAYS - _LOG_MEDIANS[:, None, None]) / _SPREADS[:, None]
    candidates = normalised(student(scores, _TREE_TAILS))
    log_fits = np.log(product(candidates, normalised(likelihoods).T)).sum(axis=-1)
    prior = student((_LOG_MEDIANS - np.log(assumed_days)) / _ASSUMED_LOG_ERROR, _ASSUMED_TAILS)[:, None] * _SPREAD_PRIOR
    posterior = bayes(prior, log_fits)

    # The distribution is then the prior of these same trees, so on average one tree's evidence is left out of it.
    chances = np.tensordot(bayes(prior, log_fits * share_of_others(len(likelihoods))), candidates, 2)
    found = np.tensordot(posterior, candidates, 2)
    cells = np.flatnonzero(np.maximum(chances / chances.max(), found / found.max()) >= _NEGLIGIBLE)
    medians = posterior.sum(axis=1)
    log_median = medians @ _LOG_MEDIANS
    log_error = np.sqrt(medians @ (_LOG_MEDIANS - log_median) ** 2)
    return Durations(
        cells,
        normalised(chances[cells]),
        median=float(np.exp(log_median)),
        log_spread=float(posterior.sum(axis=0) @ _SPREADS),
        measured=bool(log_error < _KNOWN_LOG_ERROR),
    )


def share_of_others(trees: int) -> float:
    """Return the share of some trees' evidence that is not one tree's own."""
    return 1 - 1 / max(trees, 1)


def student(scores: Array, degrees_of_freedom: float) -> Array:
    """Return the density of Student's distribution, up to a constant factor."""
    return (1 + scores**2 / degrees_of_freedom) ** (-(degrees_of_freedom + 1) / 2)
