"""Learn from trees counted in the field how what the camera finds relates to what is there.

Every correction is linear in a visit's `features`. From the simplest up: none; one factor; a robust ridge regression
about that factor. There is no constant term, and rare stages are left to the factor, so counts made while all was
unripe cannot stop a tree from ripening later.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from gfm_ros.counting.totals import Totals

Array = NDArray[np.float64]
Fit = Callable[[Array, Array], Array]

MIN_TREES = 5
_FOLDS, _PENALTIES = 5, (30.0, 3.0, 0.3)
_SUM, _PER_VIEW, _RARE = 0, 1, 0.04


class Calibration(BaseModel, frozen=True):
    weights: list[list[float]]
    models: list[str]
    """It holds for the detectors whose visits it was learnt from."""

    def counts(self, totals: Totals) -> Array:
        applies = np.array([model in self.models for model in totals.models], bool)
        return np.where(applies[:, None], _predict(features(totals), np.array(self.weights)), totals.counts)


@dataclass(frozen=True)
class Score:
    error: float
    """The mean absolute error of a stage's count on a tree."""
    within_one: float

    @classmethod
    def of(cls, estimates: Array, truth: Array) -> "Score":
        return cls(float(np.abs(estimates - truth).mean()), float((np.abs(estimates - truth) <= 1).mean()))


def features(totals: Totals) -> Array:
    """(visits, kinds, stages): counts in all and for each view, shares, scores for each view, the fullest view."""
    counts, views = totals.counts, totals.views[:, None]
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    return np.stack([counts, counts / views, shares, totals.scores / views, totals.most], axis=1)


def learn(seen: Array, truth: Array, trees: NDArray[np.intp]) -> tuple[Array | None, Score, Score]:
    """Return the weights, or None if no correction clearly helps, and the scores without and with, on held-out trees.

    `trees` numbers each visit's tree from 0. The choice of correction is itself made without the held-out trees.
    """
    before = Score.of(seen[:, _SUM], truth)
    if len(set(trees.tolist())) < MIN_TREES:
        return None, before, before
    estimates = np.empty_like(truth)
    for held in _folds(trees):
        estimates[held] = _predict(
            seen[held], _choose(seen[~held], truth[~held], trees[~held])(seen[~held], truth[~held])
        )
    fit, after = _choose(seen, truth, trees), Score.of(estimates, truth)
    if fit is _unchanged or after.error >= before.error:
        return None, before, before
    return fit(seen, truth), before, after


def _choose(seen: Array, truth: Array, trees: NDArray[np.intp]) -> Fit:
    """Step up to a richer correction only where it gains more than chance would."""

    def errors(fit: Fit) -> Array:
        estimates = np.empty_like(truth)
        for held in _folds(trees):
            estimates[held] = _predict(seen[held], fit(seen[~held], truth[~held]))
        return np.abs(estimates - truth).mean(axis=1)

    chosen: Fit = _unchanged
    least = errors(chosen)
    for rivals, caution in (([_scaled], 2), ([partial(_ridge, penalty=each) for each in _PENALTIES], 1.5)):
        fit, error = min(((each, errors(each)) for each in rivals), key=lambda pair: pair[1].mean())
        if (least - error).mean() > caution * (least - error).std(ddof=1) / np.sqrt(len(error)):
            chosen, least = fit, error
    return chosen


def _folds(trees: NDArray[np.intp]) -> list[NDArray[np.bool_]]:
    folds = np.unique(trees, return_inverse=True)[1] % _FOLDS
    return [folds == fold for fold in np.unique(folds)]


def _predict(seen: Array, weights: Array) -> Array:
    return np.asarray((seen.reshape(len(seen), len(weights)) @ weights).clip(0, 2**31).round())


def _only(seen: Array, kind: int, factor: float) -> Array:
    return np.kron(np.eye(seen.shape[1])[:, kind, None], factor * np.eye(seen.shape[2])).astype(float)


def _unchanged(seen: Array, truth: Array) -> Array:
    return _only(seen, _SUM, 1)


def _scaled(seen: Array, truth: Array) -> Array:
    """One factor: on the sum if each view shows other objects, or on the mean if all show the same."""
    choices = [_only(seen, kind, truth.sum() / max(seen[:, kind].sum(), 1e-9)) for kind in (_SUM, _PER_VIEW)]
    return min(choices, key=lambda weights: float(np.abs(_predict(seen, weights) - truth).sum()))


def _ridge(seen: Array, truth: Array, penalty: float) -> Array:
    weights = _scaled(seen, truth)
    sizes = np.repeat(np.sqrt((seen**2).mean(axis=(0, 2))) + 1e-9, seen.shape[2])
    flat = seen.reshape(len(seen), -1)
    # Only the factor applies to a stage that was all but absent, and sums are used only if it is on them.
    free = np.tile(truth.sum(axis=0) >= _RARE * truth.sum(), seen.shape[1])
    free[: seen.shape[2]] &= weights[: seen.shape[2]].any()
    x = flat / sizes * free
    for stage, y in enumerate((truth - flat @ weights).T):
        step, trust = np.zeros(x.shape[1]), np.ones(len(y))
        for _ in range(5):
            step = np.linalg.solve((x.T * trust) @ x + penalty * np.eye(x.shape[1]), (x.T * trust) @ y)
            misses = np.abs(y - x @ step)
            trust = 1 / (1 + (misses / max(1.0, 2 * float(np.median(misses)))) ** 2)
        weights[:, stage] += step / sizes
    return weights
