"""Score the pipeline against what was simulated. The tests and the benchmarks share these."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gfm_ros.api.survey import survey_observations
from gfm_ros.core.crop import Crop
from gfm_ros.core.observation import Observation
from gfm_ros.core.tree import TreeList
from gfm_ros.core.visit import Visit
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.config import load_crop
from gfm_ros.maturity.forecast import Crossing
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner
from simulation.flights import Flight
from simulation.ripening import Ripening

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Forecasts:
    """Of trees that were up to three days from opening when they were visited."""

    given: float
    """The share that got a forecast."""
    error: float
    """Its mean absolute error, in days."""
    covered: float
    linear_error: float
    """That of a line through the same trees' last two visits, where it rises; capped at five days."""


@contextmanager
def surveyed(observations: Iterable[Observation], crop: Crop, trees: TreeList | None = None) -> Iterator[Store]:
    with (
        TemporaryDirectory() as folder,
        closing(Store(Path(folder, "s.db"), crop=crop, timezone="UTC", trees=trees)) as store,
    ):
        survey_observations(observations, Recorder(store))
        yield store


def score_trees(flights: Iterable[Flight], *, shaped: bool = False, sized: bool = True) -> tuple[float, float]:
    """The share of assigned detections that are on the right tree, and the share that are assigned, frame by frame."""
    pairs: list[tuple[str, str]] = []
    for flight in flights:
        locator = TreeAssigner(flight.tree_list(shaped=shaped), 1000 * flight.object_m if sized else None)
        for each in flight:
            pairs += zip(locator.view(each.observation, None, 0, "", follows=False).trees, each.trees, strict=True)
    assigned = [given == true for given, true in pairs if given]
    return float(np.mean(assigned)), len(assigned) / len(pairs)


def count_pass(flight: Flight) -> tuple[int, int]:
    """The objects counted over a flight, assigned or not, and the number that truly came into view."""
    sightings = list(flight)
    with surveyed(
        (each.observation for each in sightings), load_crop("torreya"), flight.tree_list(shaped=False)
    ) as store:
        counted = int(store.totals().counts.sum()) + store.unassigned()[1]
    return counted, len({number for each in sightings for number in each.objects.tolist()})


def score_forecasts(orchards: Iterable[Sequence[Ripening]], crop: Crop) -> Forecasts:
    errors, covered, linear, wanted = [], [], [], 0
    for orchard in orchards:
        for count in range(1, len(orchard[0].visits) + 1):
            if not (
                near := [
                    tree for tree in orchard if timedelta(0) < tree.opens - tree.visits[count - 1].time <= 3 * _DAY
                ]
            ):
                continue
            crossing = Crossing(crop.stages.index(crop.target), crop.opens_at, crop.likeness)
            crossing.learn([tree.visits[:count] for tree in orchard])
            wanted += len(near)
            for tree, window in zip(near, crossing.predict([tree.visits[:count] for tree in near]), strict=True):
                if window:
                    errors.append(abs(window.likely - tree.opens) / _DAY)
                    covered.append(window.earliest <= tree.opens <= window.latest)
                    linear += _linear_error(tree, tree.visits[:count][-2:], crossing)
    return Forecasts(len(errors) / wanted, float(np.mean(errors)), float(np.mean(covered)), float(np.mean(linear)))


def _linear_error(tree: Ripening, visits: Sequence[Visit], crossing: Crossing) -> list[float]:
    first, last = visits[0].share_from(crossing.stage), visits[-1].share_from(crossing.stage)
    if last <= first:
        return []
    ahead = (visits[-1].time - visits[0].time) / _DAY * (crossing.threshold - last) / (last - first)
    return [min(5.0, abs(ahead - (tree.opens - visits[-1].time) / _DAY))]
