"""When earlier seasons' openings say that each tree will open in this one.

This is the spring-warming model, with a start for each tree: a tree opens once it has had its usual thermal time since
a month before its usual date. Its need is fitted with a delay for each season, and shrunk towards its block's.
"""

import numpy as np

from gfm_ros.core.times import DAY_S, YEAR
from gfm_ros.maturity.grid import Array, Rows
from gfm_ros.maturity.timing import FIRST_SEASON, Expectation, Spreads
from gfm_ros.weather.thermal_time import ThermalTime

_WARMING_S = 30 * DAY_S
"""Warmth counts from this long before a tree's usual date. Earlier warmth told little in real budbreak records."""
_FITTING_ROUNDS = 5
"""Of alternating means, which are exact in one if every tree was seen in every season."""
_ASSUMED_SPREADS = Spreads(season=3.0, block=1.0, tree=1.5, log_error=0.25)
"""From season to season, until there are enough seasons to show them."""
_SEASON_SPREAD_WITHOUT_WEATHER = 6.0
"""In days. Without temperatures, an early spring cannot be foreseen."""
_ASSUMED_SEASONS = 2
"""The assumed spread of seasons weighs as much as this many."""
_ASSUMED_TREES = 10
"""Each other assumed spread weighs as much as this many blocks or trees."""
_MIN_TREE_VARIANCE = 1.0
"""In days squared. Trees of one block are never taken to be quite alike."""


def expect_from_seasons(openings: Array, years_ago: Rows, blocks: Rows, clock: ThermalTime) -> Expectation:
    """Return what is expected of each tree in this season.

    Args:
        openings: (seasons, trees): the thermal time of each opening, or NaN. Every season must have some.
        years_ago: (seasons,).
        blocks: (trees,), as numbers from nought.
        clock: Of all the seasons.
    """
    known = np.isfinite(openings)
    seasons_seen = known.sum(axis=0)
    shifts_s = YEAR.total_seconds() * years_ago[:, None]
    own_dates = _mean(clock.seconds(openings) + shifts_s, axis=0)
    starts = np.where(known.any(axis=0), own_dates, _block_means(own_dates, blocks)) - _WARMING_S
    needs = openings - clock.days(starts - shifts_s)

    delays: Array = np.zeros((len(needs), 1))
    for _ in range(_FITTING_ROUNDS):
        own_needs = _mean(needs - delays, axis=0)
        delays = _mean(needs - own_needs, axis=1)[:, None]
        delays -= delays.mean()
    has_weather = clock.covers(np.median(starts) - np.append(shifts_s, 0) + _WARMING_S / 2).all()
    spreads = _spreads(needs - own_needs - delays, delays, blocks, bool(has_weather))

    # A tree's own mean is shrunk towards its block's, the more so the fewer seasons it has.
    usual_days = clock.days(starts) + own_needs
    block_days = _block_means(usual_days, blocks)
    unexplained = np.nanvar(usual_days - block_days) - spreads.tree**2 / seasons_seen[seasons_seen > 0].mean()
    trees_seen = (seasons_seen > 0).sum()
    squares = trees_seen * max(unexplained, _MIN_TREE_VARIANCE)
    tree_variance = _shrunk(squares, trees_seen, FIRST_SEASON.tree, _ASSUMED_TREES) ** 2
    variances = 1 / (1 / tree_variance + seasons_seen / spreads.tree**2)
    days = block_days + np.nan_to_num(usual_days - block_days) * (1 - variances / tree_variance)
    new_block = np.bincount(blocks, seasons_seen)[blocks] == 0
    return Expectation(days, np.sqrt(variances + new_block * np.nanvar(usual_days)), spreads)


def _spreads(residuals: Array, delays: Array, blocks: Rows, has_weather: bool) -> Spreads:
    """Estimate the variance of each part of the delay, by the method of moments."""
    assumed = _ASSUMED_SPREADS
    seasons = len(residuals)
    # Each tree's mean has used up one of its seasons.
    seasons_seen = np.isfinite(residuals).sum(axis=0)
    residuals = np.where(seasons_seen > 1, residuals, np.nan) * np.sqrt(seasons_seen / np.maximum(seasons_seen - 1, 1))
    sizes = np.array([np.bincount(blocks, np.isfinite(season)) for season in residuals])
    means = np.array([np.bincount(blocks, np.nan_to_num(season)) for season in residuals]) / np.maximum(sizes, 1)

    within = np.nansum((residuals - means[:, blocks]) ** 2)
    tree = _shrunk(within, np.maximum(sizes - 1, 0).sum(), assumed.tree, _ASSUMED_TREES)
    between = (means**2 - tree**2 / np.maximum(sizes, 1))[sizes > 0]
    block = _shrunk(max(between.sum(), 0), len(between), assumed.block, _ASSUMED_TREES)
    assumed_season = assumed.season if has_weather else _SEASON_SPREAD_WITHOUT_WEATHER
    season = _shrunk((delays**2).sum(), seasons - 1, assumed_season, _ASSUMED_SEASONS)
    # With one season, it is not yet known how much of a tree's earliness lasts.
    log_error = assumed.log_error * (1 + 1 / seasons)
    return Spreads(season, block, tree, log_error)


def _shrunk(squares: float, freedom: float, assumed: float, weight: float) -> float:
    return float(np.sqrt((squares + weight * assumed**2) / (freedom + weight)))


def _block_means(values: Array, blocks: Rows) -> Array:
    """Return for each tree the mean of its block's finite values, or else of the orchard's."""
    sizes = np.bincount(blocks, np.isfinite(values))
    means = np.bincount(blocks, np.nan_to_num(values)) / np.maximum(sizes, 1)
    return np.where(sizes > 0, means, np.nanmean(values))[blocks]


def _mean(values: Array, axis: int) -> Array:
    """Do as `np.nanmean` does, without its warning where all are NaN."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.where(counts > 0, np.nansum(values, axis=axis) / np.maximum(counts, 1), np.nan)
