"""Every tree's history and forecast, read from a season's counts."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from gfm_ros.core.tree import Tree, natural_order
from gfm_ros.core.visit import Visit
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.visits import read_visits
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, History, State, assess
from gfm_ros.maturity.cycles import current_cycle
from gfm_ros.maturity.forecast import Crossing
from gfm_ros.store.store import time_limit
from gfm_ros.weather.record import WeatherRecord


class OrchardForecast:
    """The season as it was stored when this was made, leaving out what was seen after `until`.

    Attributes:
        histories: Of every tree that is listed, or that any frame was ever named for or assigned to; T2 before T10.
        weather: The season's weather.
    """

    def __init__(self, counter: ObjectCounter, *, until: datetime | None = None) -> None:
        self._counter = counter
        store = counter.store
        self._crop = crop = store.crop
        counter.recount_stale()
        with store.transaction():
            visits = read_visits(counter, until=until)
            self.weather = WeatherRecord(store)
            self._listed = store.trees.all()
            self._photographed = store.frames.named_trees(time_limit(until))
            self._states_set_by_hand = store.corrections.states(time_limit(until))
            ever_photographed = store.frames.named_trees(time_limit(None)) if until else self._photographed
            names = sorted({*self._listed, *ever_photographed, *store.scenes.surveyed_trees()}, key=natural_order)

        target, thermal_time = crop.stages.index(crop.target), self.weather.thermal_time()
        self._opening = Crossing(target, crop.opens_at, crop.likeness, thermal_time)
        self._closing = Crossing(target + 1, crop.closes_at, crop.likeness, thermal_time)
        cycles = {name: current_cycle(visits.get(name, []), crop)[0] for name in names}
        self._learn([cycle for cycle in cycles.values() if cycle])
        self.histories = self._make_histories(visits, cycles)

    def update_tree(self, name: str, until: datetime) -> History:
        """Read one tree again. What the orchard taught stays as it was, so this costs the same in any orchard."""
        visits = read_visits(self._counter, tree=name, until=until)
        cycle, _ = current_cycle(visits.get(name, []), self._crop)
        self.histories |= self._make_histories(visits, {name: cycle})
        return self.histories[name]

    def assess_all(self, now: datetime, words: Translator | None = None) -> list[Assessment]:
        """Return each tree's state at `now`, in the order of `histories`."""
        words = words or Translator()
        return [assess(history, self._crop, now, words) for history in self.histories.values()]

    def _learn(self, cycles: Sequence[Sequence[Visit]]) -> None:
        """Fit what the trees have in common, on those that were seen in the latest season."""
        if not cycles:
            return
        newest = max(cycle[-1].time for cycle in cycles)
        this_season = [cycle for cycle in cycles if (newest - cycle[-1].time).days < self._crop.season_days]
        self._opening.learn(this_season)
        self._closing.learn(this_season)

    def _make_histories(
        self, visits: Mapping[str, Sequence[Visit]], cycles: Mapping[str, Sequence[Visit]]
    ) -> dict[str, History]:
        openings = self._opening.predict(list(cycles.values()))
        closings = self._closing.predict(list(cycles.values()))
        histories = {}
        for (name, cycle), opens, closes in zip(cycles.items(), openings, closings, strict=True):
            by_hand = self._states_set_by_hand.get(name)
            histories[name] = History(
                name,
                tree=self._listed.get(name) or Tree(),
                latest=visits[name][-1] if name in visits else None,
                cycle=tuple(cycle),
                opens=opens,
                closes=closes,
                photographed=name in self._photographed,
                verdict=(State(by_hand[0]), by_hand[1]) if by_hand else None,
            )
        return histories
