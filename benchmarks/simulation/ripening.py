"""Seasons of counts. They follow ripening curves that the forecast does not assume, so that they test it fairly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import stats

from gfm_ros.core.visit import Visit
from gfm_ros.simulate.season import START

Array = NDArray[np.float64]
Curve = Callable[[Array], Array]
"""The share of objects that have ripened, against the time since the median. The interquartile range is about 1."""

_RANDOM_STREAM = 9
"""The first number of every seed here, so that these seasons share no random numbers with other simulations."""
_VISITS = 10
"""Enough to see nearly every tree before and after it opens."""
_MAX_VISIT_DELAY_DAYS = 0.2
"""Each tree has its own time of day for visits, up to this long after the survey starts."""
_MEAN_OPENING_DAY = 11
"""When the average tree is half ripe, which is about the middle of the visits."""
_OPENING_SPREAD_DAYS = 2.5
"""The standard deviation of that day between trees."""
_MEDIAN_RIPENING_DAYS = 2.8
"""The interquartile range of the times at which a typical tree's objects ripen."""
_LOG_RIPENING_SPREAD = 0.2
"""The standard deviation of that range's logarithm between trees."""
_RIPE_RANGE_DAYS = (4, 6)
"""How long a tree's objects stay ripe before they are overripe."""
_CONFUSION = np.full((3, 3), 0.01) + 0.97 * np.eye(3)
"""The probability that each true stage is reported as each stage. Two objects in a hundred get a wrong one."""
_MIN_SHARE = 1e-6
"""Added to each stage's share, because a Dirichlet distribution's parameters must be positive."""


def _standardised(distribution: "stats.rv_continuous") -> Curve:
    """Return a distribution function, shifted and scaled to a median of 0 and an interquartile range of 1."""
    median = distribution.median()
    interquartile_range = distribution.ppf(0.75) - distribution.ppf(0.25)
    return lambda time: distribution.cdf(median + time * interquartile_range)


def _two_waves(time: Array) -> Array:
    """Half of the objects ripen early and half late."""
    early = stats.norm.cdf(time, loc=-0.5, scale=0.4)
    late = stats.norm.cdf(time, loc=0.5, scale=0.4)
    return (early + late) / 2


CURVES: dict[str, Curve] = {
    "normal": _standardised(stats.norm()),
    "straight": _standardised(stats.uniform()),
    "Weibull": _standardised(stats.weibull_min(1.6)),
    "late rush": _standardised(stats.beta(4, 1.3)),
    "two waves": _two_waves,
}


@dataclass(frozen=True)
class Ripening:
    """One tree's season."""

    opens: datetime
    """When half of its objects have truly ripened."""
    visits: list[Visit]
    shares: list[float]
    """The share that had truly ripened at each visit."""


def ripen(
    shape: str | None,
    *,
    seed: int,
    trees: int = 60,
    objects: int = 100,
    frames: int = 4,
    likeness: float = 0.02,
    days_apart: tuple[int, int] = (2, 3),
    misfiled: float = 0.0,
    pace: float = 1.0,
) -> list[Ripening]:
    """Simulate an orchard and its visits.

    Args:
        shape: A key of `CURVES`, or None to give each tree a random one.
        seed: Decides everything else.
        trees: The number of trees.
        objects: The number that are counted on a tree at each visit.
        frames: The number of frames that those are shared between.
        likeness: The intraclass correlation of the stages of two objects in one frame.
        days_apart: The least and the most between two rounds of visits.
        misfiled: The share of visits that show another tree of the same round.
        pace: How many times as fast as usual the trees ripen.
    """
    rng = np.random.default_rng([_RANDOM_STREAM, seed])
    intervals = rng.integers(*days_apart, _VISITS, endpoint=True)
    visit_days = np.cumsum(intervals) - min(days_apart)
    objects_per_frame = objects // frames
    orchard = []
    for _ in range(trees):
        curve = CURVES[shape or rng.choice(list(CURVES))]
        opening_day = rng.normal(_MEAN_OPENING_DAY, _OPENING_SPREAD_DAYS)
        ripening_days = _MEDIAN_RIPENING_DAYS * rng.lognormal(0, _LOG_RIPENING_SPREAD) / pace
        ripe_days = rng.uniform(*_RIPE_RANGE_DAYS)
        delay_days = rng.uniform(0, _MAX_VISIT_DELAY_DAYS)
        visits, true_shares = [], []
        for day in visit_days + delay_days:
            days_open = day - opening_day
            at_least_ripe, overripe = curve(np.array([days_open, days_open - ripe_days]) / ripening_days)
            shares = np.array([1 - at_least_ripe, at_least_ripe - overripe, overripe]) + _MIN_SHARE
            counts = _sample_counts(rng, shares, frames, objects_per_frame, likeness)
            visits.append(Visit(START + timedelta(days=day), frames, counts, objects_per_frame))
            true_shares.append(float(at_least_ripe))
        orchard.append(Ripening(START + timedelta(days=opening_day), visits, true_shares))
    return _misfile(rng, orchard, misfiled) if misfiled else orchard


def _misfile(rng: Generator, orchard: list[Ripening], share: float) -> list[Ripening]:
    """Give some visits the counts of another tree."""
    spoilt = []
    for number, tree in enumerate(orchard):
        visits = list(tree.visits)
        for index in np.flatnonzero(rng.random(len(visits)) < share):
            other = orchard[(number + rng.integers(1, len(orchard))) % len(orchard)]
            visits[index] = replace(visits[index], counts=other.visits[index].counts)
        spoilt.append(replace(tree, visits=visits))
    return spoilt


def _sample_counts(
    rng: Generator, shares: Array, frames: int, objects_per_frame: int, correlation: float
) -> tuple[int, ...]:
    """Return a visit's count in each stage, given the tree's (3,) true shares. Each frame is Dirichlet-multinomial."""
    if correlation:
        frame_shares = rng.dirichlet(shares * (1 / correlation - 1), frames)
    else:
        frame_shares = np.tile(shares / shares.sum(), (frames, 1))
    counts = rng.multinomial(objects_per_frame, frame_shares @ _CONFUSION).sum(axis=0)
    return tuple(counts.tolist())
