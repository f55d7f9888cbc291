"""What the other trees of a season say about when each tree opens.

A tree opens at its expected time, plus a delay. The delay is the season's, plus its block's, plus its own. The season's
part drifts from the blocks that usually open first to those that open last, as a first-order autoregression. That makes
a tree of variables, so belief propagation on a grid is exact.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gfm_ros.maturity import grid
from gfm_ros.maturity.durations import student
from gfm_ros.maturity.grid import Array, Rows, normalised, product

_STEP_DAYS = 0.7
"""Of the grid of delays: no more than the least spread between trees."""
_DELAYS = _STEP_DAYS * np.arange(-64, 65)
"""45 thermal days either way. A tree that is farther off is judged by its own visits alone."""
_DELAY_EDGES = np.append(_DELAYS, _DELAYS[-1] + _STEP_DAYS) - _STEP_DAYS / 2

_TREE_SPREADS_DAYS = 0.7 * 1.35 ** np.arange(10)
"""What the standard deviation of trees about their block may be."""
_BLOCK_SPREADS_DAYS = 0.4 * 1.8 ** np.arange(6)
"""The same for blocks about the season."""
_TAILS = 12
"""Degrees of freedom of every delay's Student distribution, which is a little wider in the tails than a normal one."""
_ODD_TREES = 0.002
"""The share of trees, blocks and seasons that have nothing to do with the rest, and may open at any time."""
_BAND_DAYS = 4
"""Blocks that usually open this close together share the season's delay."""
_DRIFT_DAYS = 20
"""The correlation of the season's delay falls to 1/e between blocks that usually open this far apart."""
_SAMPLE_TREES = 1000
"""The spreads are learnt from at most this many trees."""
_KERNELS_KEPT = 64
"""Enough for the candidate spreads of one fit, at 130 kB each."""


@dataclass(frozen=True)
class Spreads:
    """Standard deviations of the delay's parts, in thermal days, as expected before the season's visits."""

    season: float
    block: float
    tree: float
    log_error: float
    """The standard deviation of the logarithms of the last two, which the season's visits then refine."""


@dataclass(frozen=True, eq=False)
class Expectation:
    """When trees are expected to open, before any visit of the season."""

    days: Array
    """(trees,), in thermal time."""
    errors: Array
    """(trees,): the standard error of each, in days. There should be few distinct values."""
    spreads: Spreads


FIRST_SEASON = Spreads(season=10.0, block=2.0, tree=3.0, log_error=0.45)
"""Without earlier seasons, it is assumed only that trees are visited within weeks of their opening."""


def expect_near(pivots: Array) -> Expectation:
    """Return what is expected of trees that have no earlier season: the same of all, around their median pivot."""
    return Expectation(np.full(len(pivots), np.median(pivots)), np.zeros(len(pivots)), FIRST_SEASON)


def pool_timing(likelihoods: Array, pivots: Array, expected: Expectation, blocks: Rows) -> Array:
    """Return each tree's (trees, delays) prior for `prior_on_grid`, from every tree's visits but its own.

    Args:
        likelihoods: (trees, cells), on each tree's own grid.
        pivots: (trees,), of those grids.
        expected: What the delays are counted from.
        blocks: (trees,), as numbers.
    """
    edges = (expected.days - pivots)[:, None] + _DELAY_EDGES
    by_delay = grid.rebin(likelihoods * grid.WIDTHS, edges) / _STEP_DAYS
    # An odd tree fits its visits whatever the others do, even if that is beyond the grid of delays.
    by_delay = (by_delay + _ODD_TREES / len(_DELAYS)).astype(np.float32)
    tree_spread, block_spread = _learn_spreads(by_delay, expected, blocks)

    messages = np.log(_blurred(by_delay, tree_spread, expected.errors))
    blocks_of_trees, bands = _group(expected.days, blocks)
    by_block = _sums(messages, blocks_of_trees)
    from_others, _ = _across_blocks(by_block, bands, block_spread, expected.spreads.season)
    cavities = _exp((by_block + np.log(from_others))[blocks_of_trees] - messages)
    return normalised(_blurred(cavities.astype(np.float32), tree_spread, expected.errors))


def lone_priors(trees: int) -> Array:
    """Return what `pool_timing` gives trees that each have no others, and no earlier season."""
    spreads = FIRST_SEASON
    spread = np.sqrt(spreads.season**2 + spreads.block**2 + spreads.tree**2)
    return np.tile(_kernel(spread)[len(_DELAYS) // 2], (trees, 1))


def prior_on_grid(priors: Array, expected_days: Array, pivots: Array) -> Array:
    """Return (trees, delays) priors as masses in the cells of each tree's own grid."""
    positions = ((pivots - expected_days)[:, None] + grid.EDGES - _DELAY_EDGES[0]) / _STEP_DAYS
    return grid.mass_between(priors, positions) + _ODD_TREES * normalised(grid.WIDTHS)


def _learn_spreads(by_delay: Array, expected: Expectation, blocks: Rows) -> tuple[float, float]:
    """Return the posterior geometric means of the spread of trees and of blocks."""
    sample = np.arange(0, len(blocks), -(-len(blocks) // _SAMPLE_TREES))
    blocks_of_trees, bands = _group(expected.days[sample], blocks[sample])
    spreads = expected.spreads
    log_fits = np.empty((len(_TREE_SPREADS_DAYS), len(_BLOCK_SPREADS_DAYS)))
    for row, tree_spread in enumerate(_TREE_SPREADS_DAYS):
        by_block = _sums(np.log(_blurred(by_delay[sample], tree_spread, expected.errors[sample])), blocks_of_trees)
        for column, block_spread in enumerate(_BLOCK_SPREADS_DAYS):
            _, log_fits[row, column] = _across_blocks(by_block, bands, block_spread, spreads.season)

    log_trees, log_blocks = np.log(_TREE_SPREADS_DAYS), np.log(_BLOCK_SPREADS_DAYS)
    log_fits -= ((log_trees[:, None] - np.log(spreads.tree)) / spreads.log_error) ** 2 / 2
    log_fits -= ((log_blocks - np.log(spreads.block)) / (2 * spreads.log_error)) ** 2 / 2
    posterior = grid.bayes(1.0, log_fits)
    return float(np.exp(posterior.sum(axis=1) @ log_trees)), float(np.exp(posterior.sum(axis=0) @ log_blocks))


def _across_blocks(by_block: Array, bands: Rows, block_spread: float, season_spread: float) -> tuple[Array, float]:
    """Return each block's prior from all the others, and the log likelihood of them all.

    Args:
        by_block: (blocks, delays): the log likelihood of each block's own trees.
        bands: (blocks,): when each usually opens, in units of `_BAND_DAYS`.
        block_spread: See `Spreads`, as for `season_spread`.
        season_spread: In days.
    """
    block_kernel = _kernel(block_spread)
    messages = np.log(product(_exp(by_block), block_kernel.T))
    usual, bands_of_blocks = np.unique(bands, return_inverse=True)
    by_band = _sums(messages, bands_of_blocks)
    fits = _exp(by_band)
    log_fit = by_block.max(axis=1).sum() + by_band.max(axis=1).sum()

    correlations = np.exp(-_BAND_DAYS * np.diff(usual) / _DRIFT_DAYS)
    steps = [_kernel(season_spread * np.sqrt(1 - each**2), each) for each in correlations]
    from_earlier = [_kernel(season_spread)[len(_DELAYS) // 2]]
    for fit, step in zip(fits, steps, strict=False):
        from_earlier.append(product(normalised(from_earlier[-1] * fit), step))
    from_later: list[Array] = [np.ones(len(_DELAYS))]
    for fit, step in zip(fits[::-1], steps[::-1], strict=False):
        from_later.insert(0, product(normalised(from_later[0] * fit), step.T))
    log_fit += np.log((fits * from_earlier).sum(axis=1)).sum()

    posteriors = by_band + np.log(np.multiply(from_earlier, from_later))
    return product(_exp(posteriors[bands_of_blocks] - messages), block_kernel), float(log_fit)


def _group(expected_days: Array, blocks: Rows) -> tuple[Rows, Rows]:
    """Number the blocks from nought. Return each tree's number, and each block's band."""
    _, numbers = np.unique(blocks, return_inverse=True)
    usual = np.bincount(numbers, expected_days) / np.bincount(numbers)
    return numbers, ((usual - usual.min()) / _BAND_DAYS).round().astype(np.intp)


def _blurred(rows: Array, spread: float, errors: Array) -> Array:
    """Convolve each row with a tree's own delay and the error of its expected time."""
    blurred = np.empty_like(rows)
    for error in np.unique(errors):
        blurred[errors == error] = product(rows[errors == error], _kernel(np.hypot(spread, error)))
    return blurred


@lru_cache(_KERNELS_KEPT)
def _kernel(spread: float, correlation: float = 1.0) -> Array:
    """Return the (from, to) chances of each delay, when the first is scaled by a correlation and noise is added."""
    scale = spread * np.sqrt(1 - 2 / _TAILS)
    return normalised(student((_DELAYS - correlation * _DELAYS[:, None]) / scale, _TAILS)) + _ODD_TREES / len(_DELAYS)


def _sums(rows: Array, groups: Rows) -> Array:
    """Add up the rows of each group. Every number up to the highest must have some."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(rows[order], np.searchsorted(groups[order], np.arange(groups.max() + 1)), dtype=float)


def _exp(logs: Array) -> Array:
    """Return the exponentials, with each row scaled to a highest value of one."""
    return np.exp(logs - logs.max(axis=1, keepdims=True))
