"""Score the ripening model against seasons whose openings are known. The tests and the benchmarks share these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from gfm_ros.core.crop import Crop
from gfm_ros.core.tree import Tree
from gfm_ros.core.visit import Visit
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, History, assess
from gfm_ros.maturity.belief import TimeRange
from gfm_ros.maturity.cycles import flushes
from gfm_ros.maturity.model import RipeningModel
from gfm_ros.weather.thermal_time import ThermalTime
from simulation.ripening import Ripening

_DAY = timedelta(days=1)
_NOTICE = timedelta(days=3)
"""Forecasts are scored for trees that are no farther than this from opening, before it or after."""
_MIN_SHARE = 0.05
"""A tree with fewer ripe objects has not visibly begun."""
_READINGS_PER_DAY = 4
"""How often the states are read between visits, as a live node would read them."""
_FAR_TOO_EARLY_DAYS = 3


@dataclass
class ForecastScore:
    """Collects forecasts of known openings, and the cases that got none."""

    cases: int = 0
    errors: list[float] = field(default_factory=list)
    """Days by which each likely time was late."""
    hits: int = 0

    def add(self, forecast: TimeRange | None, truth: datetime) -> None:
        """Count one case."""
        self.cases += 1
        if forecast:
            self.errors.append((forecast.likely - truth) / _DAY)
            self.hits += forecast.earliest <= truth <= forecast.latest

    @property
    def given(self) -> float:
        """The share of the cases that got a range."""
        return len(self.errors) / self.cases

    @property
    def error(self) -> float:
        """The mean absolute error, in days."""
        return float(np.abs(self.errors).mean())

    @property
    def covered(self) -> float:
        """The share of the ranges that held the truth."""
        return self.hits / len(self.errors)

    def __str__(self) -> str:
        if not self.errors:
            return f"no range in {self.cases} cases"
        return (
            f"{len(self.errors)} of {self.cases} given, off by {self.error:.2f} days "
            f"({np.mean(self.errors):+.2f} late), {self.covered:.0%} covered"
        )


@dataclass
class OpeningScore:
    """Collects when trees were first read as open."""

    days_late: list[float] = field(default_factory=list)
    never: int = 0
    """Trees that opened while they were being visited, and were never read as open."""

    @property
    def within_a_day(self) -> float:
        """The share of all the trees."""
        return float((np.abs(self.days_late) <= 1).sum() / (len(self.days_late) + self.never))

    @property
    def far_too_early(self) -> int:
        """The trees that were read as open over three days too soon."""
        return sum(days < -_FAR_TOO_EARLY_DAYS for days in self.days_late)

    def __str__(self) -> str:
        return (
            f"{self.within_a_day:.1%} of {len(self.days_late) + self.never} trees within a day, "
            f"{self.far_too_early} over three days early, {self.never} never open"
        )


def fit(visits: Mapping[str, Sequence[Visit]], crop: Crop, clock: ThermalTime | None = None) -> list[History]:
    """Return each tree's history in a first season, without a store."""
    cycles = {name: flushes(each, crop)[-1] for name, each in visits.items()}
    zone = next(visit.time.tzinfo for each in visits.values() for visit in each)
    assert zone
    beliefs = RipeningModel(crop, clock or ThermalTime(), zone, cycles).beliefs
    return [
        History(
            name=name,
            tree=Tree(),
            latest=each[-1] if each else None,
            cycle=cycles[name],
            belief=beliefs[name],
            photographed=bool(each),
            verdict=None,
            collection=None,
        )
        for name, each in visits.items()
    ]


def score_forecasts(orchards: Iterable[Sequence[Ripening]], crop: Crop) -> tuple[ForecastScore, ForecastScore]:
    """Forecast each orchard after each round of visits, from those alone. Score the coming openings, and the past."""
    coming, past = ForecastScore(), ForecastScore()
    for orchard in orchards:
        for last in range(len(orchard[0].visits)):
            for tree, history in zip(orchard, _fit_until(orchard, last, crop), strict=True):
                lead = tree.opens - tree.visits[last].time
                if abs(lead) <= _NOTICE and tree.shares[last] >= _MIN_SHARE:
                    (coming if lead > timedelta(0) else past).add(history.belief.opening.range, tree.opens)
    return coming, past


def score_openings(orchards: Iterable[Sequence[Ripening]], crop: Crop) -> OpeningScore:
    """Read every tree's state every six hours, from the visits so far."""
    score, words = OpeningScore(), Translator()
    for orchard in orchards:
        rounds = [
            max(visit.time for visit in visits) for visits in zip(*(tree.visits for tree in orchard), strict=True)
        ]
        first_open: dict[str, Assessment] = {}
        for last, (start, end) in enumerate(zip(rounds, [*rounds[1:], rounds[-1] + _DAY], strict=True)):
            histories = _fit_until(orchard, last, crop)
            for step in range(round((end - start) / _DAY * _READINGS_PER_DAY)):
                for history in histories:
                    status = assess(history, crop, start + step * _DAY / _READINGS_PER_DAY, words)
                    if status.state.is_open:
                        first_open.setdefault(status.tree, status)
        for number, tree in enumerate(orchard):
            if status := first_open.get(str(number)):
                score.days_late.append((status.at - tree.opens) / _DAY)
            elif rounds[0] < tree.opens < rounds[-1] - _DAY:
                score.never += 1
    return score


def _fit_until(orchard: Sequence[Ripening], last: int, crop: Crop) -> list[History]:
    return fit({str(number): tree.visits[: last + 1] for number, tree in enumerate(orchard)}, crop)
