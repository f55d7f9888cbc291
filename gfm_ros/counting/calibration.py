"""Learn, from trees that were counted by hand, how to correct the counts that the camera gives.

A correction is a matrix of weights, (kinds * stages, stages), that multiplies a visit's flattened `features`. There are
three to choose from: no change, one scale factor, or a robust ridge regression on what that factor leaves unexplained.
Cross-validation chooses the simplest that is not clearly beaten.

There is no intercept, and only the scale factor applies to rare stages. So counts that were made while everything was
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
_Fit = Callable[[Array, Array], Array]
"""Fits weights to (visits, kinds, stages) features and (visits, stages) true counts."""

MIN_TREES = 5
"""With fewer counted trees than this, cross-validation would have an empty fold, and nothing is learnt."""
_FOLDS = 5
"""Of cross-validation. More leave more trees to fit on, but the time grows with the square, since it is nested."""
_MIN_SCALE_GAIN_SE = 2
"""Standard errors by which a scale factor must lower the error. Less would more often spoil counts that were right."""
_MIN_RIDGE_GAIN_SE = 1.5
"""Standard errors by which the regression must lower it further. Less would more often fit noise."""
_RIDGE_PENALTIES = (30.0, 3.0, 0.3)
"""The L2 penalties to try, on features of about unit size: a strong one for few visits, down to a weak one for many."""
_RARE_STAGE_SHARE = 0.04
"""A stage with less than this share of the true counts gives too few examples to learn its own weights."""
_REWEIGHTING_ROUNDS = 5
"""Of iteratively reweighted least squares. Each round discounts outliers further, and costs one more solution."""
_OUTLIER_MEDIANS = 2
"""A visit whose residual is this many times the median gets half the weight."""
_MIN_OUTLIER_OBJECTS = 1.0
"""The least residual that can halve a visit's weight. Counts are whole numbers, so a smaller one is only rounding."""
_MAX_COUNT = 2**31
"""Keeps a wild prediction within the range of an integer."""
_EPSILON = 1e-9
"""Avoids dividing by a feature that is zero at every visit."""

_TOTAL_COUNT = 0
"""The index of a kind of feature, as is `_COUNT_PER_VIEW`."""
_COUNT_PER_VIEW = 1


class Calibration(BaseModel, frozen=True):
    """A learnt correction, as the season store keeps it."""

    weights: list[list[float]]
    """(kinds * stages, stages)."""
    models: list[str]
    """The signatures of the detectors whose visits it was learnt from. It applies to no others."""

    def counts(self, totals: Totals) -> Array:
        """Return (visits, stages) counts, corrected for the visits that it applies to."""
        applies = np.array([model in self.models for model in totals.models], bool)
        corrected = _predict(features(totals), np.array(self.weights))
        return np.where(applies[:, None], corrected, totals.counts)


@dataclass(frozen=True)
class Score:
    """How close estimated counts are to the true ones, over every visit and stage."""

    error: float
    """The mean absolute error, in objects."""
    within_one: float
    """The share of counts that are wrong by no more than one object."""

    @classmethod
    def of(cls, estimates: Array, truth: Array) -> "Score":
        """Compare two (visits, stages) arrays."""
        errors = np.abs(estimates - truth)
        return cls(error=float(errors.mean()), within_one=float((errors <= 1).mean()))


def features(totals: Totals) -> Array:
    """Return (visits, kinds, stages) features. Stored weights depend on the order of the kinds."""
    views = totals.views[:, None]
    count_per_view = totals.counts / views
    share = totals.counts / np.maximum(1, totals.counts.sum(axis=1, keepdims=True))
    confidence_per_view = totals.scores / views
    return np.stack([totals.counts, count_per_view, share, confidence_per_view, totals.most], axis=1)


def learn(inputs: Array, truth: Array, trees: NDArray[np.intp]) -> tuple[Array | None, Score, Score]:
    """Choose a correction and fit it.

    Args:
        inputs: (visits, kinds, stages), from `features`.
        truth: (visits, stages): the counts made by hand.
        trees: (visits,): a number for each visit's tree.

    Returns:
        The weights, or None if no correction clearly helps; the score without them; and the score with them. That last
        is from nested cross-validation, in which the held-out trees have no part in choosing the correction either.
    """
    before = Score.of(inputs[:, _TOTAL_COUNT], truth)
    if len(np.unique(trees)) < MIN_TREES:
        return None, before, before

    estimates = np.empty_like(truth)
    for held_out in _folds(trees):
        train = ~held_out
        fit = _choose_fit(inputs[train], truth[train], trees[train])
        estimates[held_out] = _predict(inputs[held_out], fit(inputs[train], truth[train]))
    after = Score.of(estimates, truth)

    fit = _choose_fit(inputs, truth, trees)
    if fit is _fit_identity or after.error >= before.error:
        return None, before, before
    return fit(inputs, truth), before, after


def _choose_fit(inputs: Array, truth: Array, trees: NDArray[np.intp]) -> _Fit:
    """Start with no correction, and move to a richer one only if it gains more than chance would."""
    best_fit: _Fit = _fit_identity
    best_errors = _cross_validate(_fit_identity, inputs, truth, trees)

    scale_errors = _cross_validate(_fit_scale, inputs, truth, trees)
    if _is_significant(best_errors - scale_errors, _MIN_SCALE_GAIN_SE):
        best_fit = _fit_scale
        best_errors = scale_errors

    ridge_fits = [partial(_fit_ridge, penalty=penalty) for penalty in _RIDGE_PENALTIES]
    ridge_errors = [_cross_validate(fit, inputs, truth, trees) for fit in ridge_fits]
    best_ridge = np.argmin([errors.mean() for errors in ridge_errors])
    if _is_significant(best_errors - ridge_errors[best_ridge], _MIN_RIDGE_GAIN_SE):
        best_fit = ridge_fits[best_ridge]
    return best_fit


def _is_significant(gains: Array, standard_errors: float) -> bool:
    """Return whether the mean of (visits,) gains is more than this many standard errors above zero: a paired t-test."""
    return bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))


def _cross_validate(fit: _Fit, inputs: Array, truth: Array, trees: NDArray[np.intp]) -> Array:
    """Return each visit's mean absolute error when its tree is held out, as (visits,)."""
    estimates = np.empty_like(truth)
    for held_out in _folds(trees):
        weights = fit(inputs[~held_out], truth[~held_out])
        estimates[held_out] = _predict(inputs[held_out], weights)
    return np.abs(estimates - truth).mean(axis=1)


def _folds(trees: NDArray[np.intp]) -> list[NDArray[np.bool_]]:
    """Return a (visits,) mask for each fold. All the visits to one tree are in the same fold."""
    _, tree_ranks = np.unique(trees, return_inverse=True)
    fold_of_visit = tree_ranks % _FOLDS
    return [fold_of_visit == fold for fold in np.unique(fold_of_visit)]


def _predict(inputs: Array, weights: Array) -> Array:
    """Return (visits, stages) counts, as whole numbers."""
    counts = inputs.reshape(len(inputs), len(weights)) @ weights
    return np.asarray(counts.clip(0, _MAX_COUNT).round())


def _scale_weights(inputs: Array, kind: int, factor: float) -> Array:
    """Return the weights that multiply one kind of feature by a factor, and ignore the other kinds."""
    _, kinds, stages = inputs.shape
    weights = np.zeros((kinds, stages, stages))
    weights[kind] = factor * np.eye(stages)
    return weights.reshape(kinds * stages, stages)


def _fit_identity(inputs: Array, truth: Array) -> Array:
    return _scale_weights(inputs, _TOTAL_COUNT, 1)


def _fit_scale(inputs: Array, truth: Array) -> Array:
    """Scale the total count or the count per view, whichever fits better.

    The total suits views that each show different objects, and the count per view suits views of the same objects.
    """

    def absolute_error(weights: Array) -> float:
        return float(np.abs(_predict(inputs, weights) - truth).sum())

    candidates = []
    for kind in (_TOTAL_COUNT, _COUNT_PER_VIEW):
        factor = truth.sum() / max(inputs[:, kind].sum(), _EPSILON)
        candidates.append(_scale_weights(inputs, kind, factor))
    return min(candidates, key=absolute_error)


def _fit_ridge(inputs: Array, truth: Array, penalty: float) -> Array:
    """Fit a scale factor, then add a regression on its residuals. A strong penalty thus leaves just the factor."""
    visits, kinds, stages = inputs.shape
    weights = _fit_scale(inputs, truth)
    flat_inputs = inputs.reshape(visits, kinds * stages)
    residuals = truth - flat_inputs @ weights

    # Rare stages are left out. So are total counts, unless the scale factor is on them.
    is_common_stage = truth.sum(axis=0) >= _RARE_STAGE_SHARE * truth.sum()
    is_used = np.tile(is_common_stage, (kinds, 1))
    if not weights.reshape(kinds, stages, stages)[_TOTAL_COUNT].any():
        is_used[_TOTAL_COUNT] = False

    # Each kind is divided by its root mean square, so that the penalty treats all kinds alike.
    rms_of_kind = np.sqrt((inputs**2).mean(axis=(0, 2))) + _EPSILON
    rms = np.repeat(rms_of_kind, stages)
    design = flat_inputs / rms * is_used.ravel()
    for stage in range(stages):
        weights[:, stage] += _robust_ridge(design, residuals[:, stage], penalty) / rms
    return weights


def _robust_ridge(design: Array, target: Array, penalty: float) -> Array:
    """Return (columns,) coefficients that predict a (visits,) target from a (visits, columns) design matrix.

    This is iteratively reweighted least squares with Cauchy weights, so that a miscounted tree has little effect.
    """
    visits, columns = design.shape
    visit_weights = np.ones(visits)
    for _ in range(_REWEIGHTING_ROUNDS):
        weighted = design.T * visit_weights
        coefficients = np.linalg.solve(weighted @ design + penalty * np.eye(columns), weighted @ target)
        errors = np.abs(target - design @ coefficients)
        outlier_scale = max(_MIN_OUTLIER_OBJECTS, _OUTLIER_MEDIANS * float(np.median(errors)))
        visit_weights = 1 / (1 + (errors / outlier_scale) ** 2)
    return np.asarray(coefficients, np.float64)
