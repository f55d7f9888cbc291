"""Join a tree's opening to its closing, through the length of its window."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gfm_ros.maturity import grid
from gfm_ros.maturity.crossing import Evidence
from gfm_ros.maturity.durations import DAYS, Durations, learn_durations
from gfm_ros.maturity.grid import Array, normalised

_SAMPLE_TREES = 300
"""The lengths are learnt from at most this many trees."""
_MAX_UNCERTAINTY_DAYS = 3
"""Only a tree that opened about this near to its visits can show how long its window is."""
_ODD_WINDOWS = 1e-4
"""The share of trees whose closing has nothing to do with their opening. It keeps every posterior proper."""


def learn_lengths(
    openings: Array, opening: Evidence, closing: Evidence, assumed_days: float, *, any_closing: bool
) -> Durations:
    """Fit the distribution of the window's length, given (trees, cells) posteriors of the openings.

    Until there is `any_closing`, visits only favour ever longer windows, so the assumption stands.
    """
    sample = np.flatnonzero(any_closing & (openings @ np.abs(grid.OFFSETS) < _MAX_UNCERTAINTY_DAYS))
    sample = sample[:: len(sample) // _SAMPLE_TREES + 1]
    gaps = closing.pivots[sample] - opening.pivots[sample]
    likelihoods = [
        (_shifted(openings[sample], gaps - length) * closing.likelihoods[sample]).sum(axis=1) for length in DAYS
    ]
    return learn_durations(np.column_stack(likelihoods) + _ODD_WINDOWS / grid.CELLS, assumed_days)


def join(openings: Array, opening: Evidence, closing: Evidence, lengths: Durations) -> tuple[Array, Array]:
    """Return the posteriors of the openings and the closings, from those of the openings on their own evidence."""
    gaps = closing.pivots - opening.pivots
    odd = _ODD_WINDOWS * normalised(grid.WIDTHS)

    def convolve(masses: Array, gaps: Array, days: Array) -> Array:
        shifted = (_shifted(masses, gaps - each) for each in days)
        return sum(map(np.multiply, shifted, lengths.chances), np.zeros_like(masses))

    with ThreadPoolExecutor() as pool:
        forward, backward = pool.map(
            convolve, [openings, closing.likelihoods * grid.WIDTHS], [gaps, -gaps], [lengths.days, -lengths.days]
        )
    closing_fits = backward / grid.WIDTHS + (closing.likelihoods @ odd)[:, None]
    return normalised(openings * closing_fits), normalised((forward + odd) * closing.likelihoods)


def _shifted(masses: Array, days: Array) -> Array:
    """Return each row's masses on a grid whose pivot is that many days later."""
    return grid.rebin(masses, days[:, None] + grid.EDGES)
