"""Seasons of counts, on ripening curves that are not among the forecast's own."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gfm_ros.core.visit import Visit
from gfm_ros.simulate.season import START

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def _centred(law: "stats.rv_continuous") -> Curve:
    """The share that has ripened, against the time from the median in interquartile ranges."""
    middle, spread = law.median(), law.ppf(0.75) - law.ppf(0.25)
    return lambda time: law.cdf(middle + time * spread)


CURVES: dict[str, Curve] = {
    "normal": _centred(stats.norm()),
    "straight": _centred(stats.uniform()),
    "Weibull": _centred(stats.weibull_min(1.6)),
    "late rush": _centred(stats.beta(4, 1.3)),
    "two waves": lambda time: (stats.norm.cdf(time, -0.5, 0.4) + stats.norm.cdf(time, 0.5, 0.4)) / 2,
}


@dataclass(frozen=True)
class Ripening:
    opens: datetime
    visits: list[Visit]


def ripen(
    shape: str | None, *, seed: int, trees: int = 60, objects: int = 100, frames: int = 4, likeness: float = 0.02
) -> list[Ripening]:
    """Trees with 2% of stages confused, visited every two or three days. With no `shape`, each has any of `CURVES`.

    `likeness` is the correlation between two objects in one frame.
    """
    rng = np.random.default_rng([9, seed])
    days = np.cumsum(rng.integers(2, 4, 10)) - 2.0
    confusion, each = np.full((3, 3), 0.01) + 0.97 * np.eye(3), objects // frames
    orchard = []
    for _ in range(trees):
        curve = CURVES[shape or rng.choice(list(CURVES))]
        opens, spread, lasts = rng.normal(11, 2.5), 2.8 * rng.lognormal(0, 0.2), rng.uniform(4, 6)
        visits = []
        for day in days + rng.uniform(0, 0.2):
            reached, passed = curve(np.array([day - opens, day - opens - lasts]) / spread)
            shares = np.array([1 - reached, reached - passed, passed]) + 1e-6
            views = (
                rng.dirichlet(shares * (1 / likeness - 1), frames)
                if likeness
                else np.tile(shares / shares.sum(), (frames, 1))
            )
            counts = rng.multinomial(each, views @ confusion).sum(axis=0)
            visits.append(Visit(START + timedelta(days=day), frames, tuple(counts.tolist()), each))
        orchard.append(Ripening(START + timedelta(days=opens), visits))
    return orchard
