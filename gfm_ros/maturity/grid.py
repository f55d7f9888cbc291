"""Distributions over a time, with a row for each tree. Each row's cells are narrowest around that tree's own pivot."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

_SCALE_DAYS = 0.8
"""Cells are evenly spaced within about this of the pivot, and beyond it they widen in proportion to their distance."""
_STEP = 0.16
"""Between the cells' inverse hyperbolic sines. They are 0.13 days wide at the pivot, and 16% of their distance wide
far from it, where no visit fixes a time more closely than that."""
CELLS = 69
"""They reach 100 days either way, which is about a season."""

OFFSETS = _SCALE_DAYS * np.sinh(_STEP * (np.arange(CELLS) - (CELLS - 1) / 2))
"""Thermal days from the pivot to each cell's middle."""
EDGES = _SCALE_DAYS * np.sinh(_STEP * (np.arange(CELLS + 1) - CELLS / 2))
WIDTHS = np.diff(EDGES)


def normalised(weights: Array) -> Array:
    """Scale each row to add up to one."""
    return weights / weights.sum(axis=-1, keepdims=True)


def bayes(prior: Array | float, log_likelihoods: Array) -> Array:
    """Return the posterior over all the elements of an array."""
    posterior = prior * np.exp(log_likelihoods - log_likelihoods.max())
    return posterior / posterior.sum()


def product(rows: Array, matrix: Array) -> Array:
    """Return `rows @ matrix` without BLAS, whose threads make such small products five times slower on a busy CPU."""
    return np.einsum("...i,ij->...j", rows, np.ascontiguousarray(matrix, rows.dtype))


def mass_between(masses: Array, positions: Array) -> Array:
    """Return the mass between each position and the next, with each cell's mass spread evenly over it.

    Args:
        masses: (trees, cells).
        positions: (trees, n + 1), rising along each row, and counted in cells from the first cell's lower edge.
    """
    trees, cells = masses.shape
    positions = positions.clip(0, cells)
    whole = np.minimum(positions.astype(np.intp), cells - 1)
    flat = whole + cells * np.arange(trees)[:, None]
    below = np.cumsum(masses, axis=1, dtype=float).take(flat) - masses.take(flat) * (1 + whole - positions)
    return np.maximum(np.diff(below, axis=1), 0)


def rebin(masses: Array, edges: Array) -> Array:
    """Share (trees, `CELLS`) masses among other cells, whose (trees, n + 1) edges are days from each tree's pivot."""
    return mass_between(masses, np.arcsinh(edges / _SCALE_DAYS) / _STEP + CELLS / 2)


def quantiles(masses: Array, levels: Array) -> Array:
    """Return the (trees, levels) days from each pivot by which those shares of each row's mass have come."""
    cumulative = np.cumsum(normalised(masses), axis=1)
    cells = np.column_stack([(cumulative < level).sum(axis=1) for level in levels]).clip(max=CELLS - 1)
    mass = np.take_along_axis(np.diff(cumulative, prepend=0), cells, axis=1)
    surplus = np.take_along_axis(cumulative, cells, axis=1) - levels
    return EDGES[cells + 1] - WIDTHS[cells] * surplus / mass
