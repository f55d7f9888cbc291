"""Score the pipeline against what was simulated. The tests and the benchmarks share these."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gfm_ros.core.crop import Crop
from gfm_ros.core.observation import Observation
from gfm_ros.core.tree import TreeList
from gfm_ros.core.visit import Visit
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_totals, read_unassigned
from gfm_ros.io.config import load_crop
from gfm_ros.maturity.forecast import Crossing
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner
from simulation.flights import Flight
from simulation.ripening import Ripening

_DAY = timedelta(days=1)
_NOTICE = timedelta(days=3)
"""Forecasts are scored for trees that are no farther than this from opening."""
_MAX_LINEAR_ERROR_DAYS = 5.0
"""A nearly flat line would otherwise decide the baseline's mean by itself."""


@dataclass(frozen=True)
class ForecastScore:
    """Of trees that were up to three days from opening when they were visited."""

    given: float
    """The share that got a forecast."""
    error: float
    """Its mean absolute error, in days."""
    covered: float
    """The share of its ranges that held the truth."""
    linear_error: float
    """The error of a line through the same trees' last two visits, where it rises."""


@contextmanager
def surveyed(observations: Iterable[Observation], crop: Crop, trees: TreeList | None = None) -> Iterator[ObjectCounter]:
    """Yield the counts of a temporary season that holds these observations."""
    with (
        TemporaryDirectory() as folder,
        closing(Store(Path(folder, "s.db"), crop=crop, timezone="UTC", trees=trees)) as store,
    ):
        counter = ObjectCounter(store)
        Recorder(counter).record_all(observations)
        yield counter


def score_trees(flights: Iterable[Flight], *, shaped: bool = False, sized: bool = True) -> tuple[float, float]:
    """Return the share of assigned detections that are on the right tree, and the share that are assigned.

    Each frame is judged alone. With `shaped` the list has heights and elevations; with `sized` there is `object_mm`.
    """
    pairs: list[tuple[str, str]] = []
    for flight in flights:
        assigner = TreeAssigner(flight.tree_list(shaped=shaped), 1000 * flight.object_m if sized else None)
        for sighting in flight:
            assignment = assigner.assign(sighting.observation, sighting.observation.detections, None)
            pairs += zip(assignment.trees, sighting.trees, strict=True)
    right = [given == true for given, true in pairs if given]
    return float(np.mean(right)), len(right) / len(pairs)


def count_pass(flight: Flight) -> tuple[int, int]:
    """Return the objects counted over a flight, assigned or not, and the number that truly came into view."""
    sightings = list(flight)
    observations = (sighting.observation for sighting in sightings)
    with surveyed(observations, load_crop("torreya"), flight.tree_list(shaped=False)) as counter:
        counted = int(read_totals(counter).counts.sum()) + read_unassigned(counter).objects
    return counted, len({number for sighting in sightings for number in sighting.objects.tolist()})


def score_forecasts(orchards: Iterable[Sequence[Ripening]], crop: Crop) -> ForecastScore:
    """Forecast each orchard after each round of visits, from those visits alone."""
    errors, covered, linear_errors = [], [], []
    wanted = 0
    for orchard in orchards:
        for count in range(1, len(orchard[0].visits) + 1):
            near = [tree for tree in orchard if timedelta(0) < tree.opens - tree.visits[count - 1].time <= _NOTICE]
            if not near:
                continue
            crossing = Crossing(crop.stages.index(crop.target), crop.opens_at, crop.likeness)
            crossing.learn([tree.visits[:count] for tree in orchard])
            wanted += len(near)
            for tree, forecast in zip(near, crossing.predict([tree.visits[:count] for tree in near]), strict=True):
                if not forecast:
                    continue
                errors.append(abs(forecast.likely - tree.opens) / _DAY)
                covered.append(forecast.earliest <= tree.opens <= forecast.latest)
                if (error := _linear_error(tree, tree.visits[:count][-2:], crossing)) is not None:
                    linear_errors.append(error)
    return ForecastScore(
        len(errors) / wanted, float(np.mean(errors)), float(np.mean(covered)), float(np.mean(linear_errors))
    )


def _linear_error(tree: Ripening, visits: Sequence[Visit], crossing: Crossing) -> float | None:
    """Return the error in days of a line through the first and last of the visits, or None if it does not rise."""
    first, last = visits[0].share_from(crossing.stage), visits[-1].share_from(crossing.stage)
    if last <= first:
        return None
    days_ahead = (visits[-1].time - visits[0].time) / _DAY * (crossing.threshold - last) / (last - first)
    true_days_ahead = (tree.opens - visits[-1].time) / _DAY
    return min(_MAX_LINEAR_ERROR_DAYS, abs(days_ahead - true_days_ahead))
