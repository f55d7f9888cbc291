"""When a share that rises over each tree's visits crosses a threshold, learnt across the orchard.

A tree has its own crossing time and rate. The orchard gives the spread of both, the shape of the curve, and how much
visits scatter about it; these are fitted by expectation maximisation. Shares are compared as arcsines, whose sampling
error is the same at any share. Posteriors are summed on a grid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.visit import Visit
from gfm_ros.weather.thermal_time import ThermalTime

Array = NDArray[np.float32]

MAX_WIDTH_DAYS = 6.0
"""A wider range is no use to a grower, so none is given."""
MIN_POOL = 3
"""A tree seen once gets a forecast only if this many others have been seen ripening."""

_VISITS, _SAMPLE, _ROUNDS, _CHUNK = 5, 150, 12, 64
_OFFSETS = (0.8 * np.sinh(np.linspace(-3.9, 3.9, 79))).astype(np.float32)
_WIDTHS = np.gradient(_OFFSETS)
_LOG_RATES = np.linspace(math.log(0.04), math.log(4), 32, dtype=np.float32)
_PROGRESS = np.linspace(-16, 16, 2049)
_ROUGHNESS = 0.015
"""No curve fits better than this, in arcsine units, however many objects were counted."""
_SLACK_DAYS, _SLACK_AHEAD = 0.07, 0.08
"""The error of the curve's shape: at least, and for each day beyond the visits."""


@dataclass(frozen=True)
class TimeRange:
    """An 80% range."""

    earliest: datetime
    likely: datetime
    latest: datetime


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The visits nearest each tree's crossing, as (trees, visits) arrays padded with no weight."""

    rows: NDArray[np.intp]
    """Which of the trees that were given these are."""
    pivots: NDArray[np.float64]
    days: Array
    """From the pivot."""
    levels: Array
    weights: Array
    rising: NDArray[np.intp]
    """How many visits found the share neither near nought nor near one."""

    def __getitem__(self, trees: slice | NDArray[np.intp]) -> "_Evidence":
        return _Evidence(*(column[trees] for column in vars(self).values()))


@dataclass
class Crossing:
    """Of the share at `stage` or later over `threshold`. Until it has learnt, each tree stands alone."""

    stage: int
    threshold: float
    likeness: float
    thermal_time: ThermalTime = field(default_factory=ThermalTime)

    def __post_init__(self) -> None:
        self._level = float(np.clip(self.threshold, 0.02, 0.98))
        self._floor = min(0.05, self._level / 2, (1 - self._level) / 2)
        self._shapes = self._arcsine(_shapes(self._level, confusion=0.4 * self._floor))
        self._curve = self._shapes[0]
        self._rate, self._rate_spread, self._scatter = math.log(0.6), 1.0, 1.0
        self._time, self._time_spread, self._pooled = 0.0, math.inf, 0

    def learn(self, trees: Sequence[Sequence[Visit]]) -> None:
        """Fit what the trees have in common, on an even sample of those that have been seen ripening."""
        telling = [visits for visits in trees if len(visits) > 1]
        evidence = self._gather(telling[:: len(telling) // (4 * _SAMPLE) + 1])
        rows = np.flatnonzero(evidence.rising)
        if not len(rows):
            return
        evidence = evidence[rows[:: len(rows) // _SAMPLE + 1]]
        count, self._pooled = len(evidence.rows), int((evidence.rising > 1).sum())
        misfits = np.stack([_misfit(evidence, shape, _LOG_RATES) for shape in self._shapes])
        shapes = np.full(len(misfits), 1 / len(misfits))
        # A visit at either end says little, but is not quite free to fit.
        freedom = evidence.rising.sum() + 0.5 * ((evidence.weights > 0).sum(axis=1) > evidence.rising).sum()
        for _ in range(_ROUNDS):
            fits = misfits / np.float32(-2 * self._scatter) + self._prior(evidence, _LOG_RATES)
            weights = np.exp(np.maximum(fits - fits.max(axis=(0, 2, 3), keepdims=True), -50))
            # Trees may differ in shape, so each only leans towards the orchard's.
            weights *= shapes.astype(np.float32)[:, None, None, None]
            weights /= weights.sum(axis=(0, 2, 3), keepdims=True)
            shapes = (weights.sum(axis=(1, 2, 3)) + 1) / (count + len(shapes))
            self._scatter = (float(np.vdot(weights, misfits)) + 4) / (freedom + 4)
            rates, offsets = weights.sum(axis=(0, 1, 3)), weights.sum(axis=(0, 2))
            self._rate = float(rates @ _LOG_RATES + 0.2 * math.log(0.6)) / (count + 0.2)
            self._rate_spread = math.sqrt((rates @ (_LOG_RATES - self._rate) ** 2 + 0.3) / count + 0.05**2)
            if count >= 2 * MIN_POOL:
                times = evidence.pivots[:, None] + _OFFSETS
                self._time = float((offsets * times).sum() / count)
                self._time_spread = 1.1 * math.sqrt((offsets * (times - self._time) ** 2).sum() / count + 1)
        self._curve = (shapes @ self._shapes).astype(np.float32)

    def predict(self, trees: Sequence[Sequence[Visit]]) -> list[TimeRange | None]:
        """Each tree's range, or None where its visits cannot say."""
        evidence, found = self._gather(trees), dict[int, TimeRange]()
        log_rates = (self._rate + self._rate_spread * np.linspace(-2.6, 2.6, 13 if self._pooled > 20 else 31)).astype(
            "f"
        )
        for start in range(0, len(evidence.rows), _CHUNK):
            part = evidence[start : start + _CHUNK]
            fits = _misfit(part, self._curve, log_rates) / np.float32(-2 * self._scatter) + self._prior(part, log_rates)
            posterior = np.exp(np.maximum(fits - fits.max(axis=(1, 2), keepdims=True), -50)).sum(axis=1, dtype=float)
            early, likely, late = _quantiles(posterior, (0.1, 0.5, 0.9))
            seen = np.where(part.weights > 0, part.days, np.nan)
            ahead = np.maximum(0, np.maximum(likely - np.nanmax(seen, axis=1), np.nanmin(seen, axis=1) - likely))
            slack = 1.28 * (_SLACK_DAYS + _SLACK_AHEAD * ahead)
            early, late = likely - np.hypot(likely - early, slack), likely + np.hypot(late - likely, slack)
            useful = (late - early <= MAX_WIDTH_DAYS) & (np.maximum(-early, late) < 0.75 * _OFFSETS[-1])
            useful &= ((part.weights > 0).sum(axis=1) > 1) | (self._pooled >= MIN_POOL)
            stamps = self.thermal_time.seconds(part.pivots[:, None] + np.column_stack([early, likely, late]))
            for row, times in zip(part.rows[useful].tolist(), (stamps[useful] / 60).round().tolist(), strict=True):
                zone = trees[row][0].time.tzinfo
                found[row] = TimeRange(*(datetime.fromtimestamp(60 * minutes, zone) for minutes in times))
        return [found.get(row) for row in range(len(trees))]

    def _prior(self, evidence: _Evidence, log_rates: Array) -> Array:
        """(trees, rates, offsets). Any tree may be far from the rest in time."""
        lead = (evidence.pivots[:, None] + _OFFSETS - self._time) / self._time_spread
        times = np.log(_WIDTHS * (0.004 + np.exp(-(lead**2) / 2) / (2.5 * self._time_spread))).astype(np.float32)
        return times[:, None] - (((log_rates - self._rate) / self._rate_spread) ** 2 / 2).astype(np.float32)[:, None]

    def _arcsine(self, shares: NDArray[np.float64]) -> Array:
        """Shares near nought or one are mostly confused stages, so they all count alike."""
        return np.arcsin(np.sqrt(shares.clip(self._floor, 1 - self._floor))).astype(np.float32)

    def _gather(self, trees: Sequence[Sequence[Visit]]) -> _Evidence:
        rows, between, cells = [], [], []
        for row, visits in enumerate(trees):
            shares = [visit.share_from(self.stage) for visit in visits]
            if not shares or max(shares) <= 1.5 * self._floor or min(shares) >= 1 - 1.5 * self._floor:
                continue
            # The split into visits before and after the crossing that the shares agree with best.
            lacks = list(accumulate((share - self._level for share in shares), initial=0.0))
            split = lacks.index(min(lacks))
            before, after = max(split - 1, 0), min(split, len(shares) - 1)
            first = max(0, min(split - 3, len(shares) - _VISITS))
            near = [
                (visit.time.timestamp(), share, visit.effective_objects(self.likeness))
                for visit, share in zip(visits[first : first + _VISITS], shares[first:], strict=False)
            ]
            part = (self._level - shares[before]) / ((shares[after] - shares[before]) or math.inf)
            rows.append(row)
            between.append(near[before - first][0] + part * (near[after - first][0] - near[before - first][0]))
            cells.append(near + [(near[0][0], 0.0, 0.0)] * (_VISITS - len(near)))
        seconds, all_shares, objects = np.array(cells, float).reshape(-1, _VISITS, 3).transpose(2, 0, 1)
        pivots = self.thermal_time.days(np.array(between))
        days = (self.thermal_time.days(seconds) - pivots[:, None]).astype(np.float32)
        weights = (4 * objects / (1 + 4 * objects * _ROUGHNESS**2)).astype(np.float32)
        rising = ((all_shares > self._floor) & (all_shares < 1 - self._floor)).sum(axis=1)
        return _Evidence(np.array(rows, np.intp), pivots, days, self._arcsine(all_shares), weights, rising)


def _misfit(evidence: _Evidence, curve: Array, log_rates: Array) -> Array:
    """The weighted sum of squares for each of (trees, rates, offsets)."""
    steps = np.exp(log_rates)[:, None] / np.float32(_PROGRESS[1] - _PROGRESS[0])
    places = (evidence.days[:, :, None] - _OFFSETS)[:, :, None] * steps
    places += len(_PROGRESS) // 2 + 0.5
    misses = curve.take(places.astype(np.intp), mode="clip")
    misses -= evidence.levels[:, :, None, None]
    squares = np.square(misses, out=misses).reshape(len(misses), _VISITS, -1)
    return (evidence.weights[:, None] @ squares).reshape(len(misses), len(log_rates), -1)


def _shapes(level: float, confusion: float) -> NDArray[np.float64]:
    """Curves over `_PROGRESS`, which cross `level` at nought and take as long from 20 to 80% as the first does."""
    x = np.linspace(-14, 14, 2801)
    gompertz, wave = np.exp(-np.exp(-x / 2)), np.sin(np.clip(x / 3, -math.pi / 2, math.pi / 2)) / 2 + 0.5
    curves = []
    for curve in (1 / (1 + np.exp(-x)), wave, gompertz, 1 - gompertz[::-1]):
        shares = confusion + (1 - 2 * confusion) * curve
        (low, high), middle = np.interp([0.2, 0.8], curve, x), np.interp(level, shares, x)
        curves.append(np.interp(middle + _PROGRESS * (high - low) / math.log(16), x, shares))
    return np.array(curves)


def _quantiles(posterior: NDArray[np.float64], levels: Sequence[float]) -> list[NDArray[np.float64]]:
    """Of each row's distribution over `_OFFSETS`, with each point's mass spread over its width."""
    cumulative, rows = np.cumsum(posterior, axis=1), np.arange(len(posterior))
    found = []
    for level in levels:
        wanted = level * cumulative[:, -1]
        cell = (cumulative < wanted[:, None]).sum(axis=1)
        found.append(_OFFSETS[cell] + _WIDTHS[cell] * (0.5 - (cumulative[rows, cell] - wanted) / posterior[rows, cell]))
    return found
