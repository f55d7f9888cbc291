"""Every tree's history and forecast, from a store."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from gfm_ros.core.times import from_microseconds, to_microseconds
from gfm_ros.core.tree import Tree, natural_order
from gfm_ros.core.visit import Visit
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, History, State, assess
from gfm_ros.maturity.cycles import current_cycle
from gfm_ros.maturity.forecast import Crossing
from gfm_ros.store.store import Store
from gfm_ros.weather.record import Weather


class OrchardForecast:
    """The store as it was when this was made, leaving out what was seen after `until`."""

    def __init__(self, store: Store, *, until: datetime | None = None) -> None:
        store.catch_up()
        self._store, crop = store, store.crop
        with store.database.transaction() as sql:
            self._listed, visits = store.tree_list(), store.visits(until=until)
            self._photographed, self.weather = store.photographed(until), Weather(store)
            rows = sql.execute("SELECT * FROM verdicts WHERE time <= ?", [to_microseconds(until) if until else 2**62])
            self._verdicts = {tree: (State(state), from_microseconds(time)) for tree, state, time in rows}
            names = sorted({*self._listed, *visits, *store.photographed(), *store.surveyed()}, key=natural_order)
        target, thermal_time = crop.stages.index(crop.target), self.weather.thermal_time()
        self._crossings = [
            Crossing(stage, threshold, crop.likeness, thermal_time)
            for stage, threshold in ((target, crop.opens_at), (target + 1, crop.closes_at))
        ]
        self.histories = self._histories({name: visits.get(name, []) for name in names}, learn=True)
        """T2 before T10."""

    def revisit(self, name: str, until: datetime) -> History:
        """Read one tree again. What the orchard taught stays as it was, so this costs the same in any orchard."""
        self.histories |= self._histories({name: self._store.visits(tree=name, until=until).get(name, [])}, learn=False)
        return self.histories[name]

    def statuses(self, now: datetime, words: Translator | None = None) -> list[Assessment]:
        words = words or Translator()
        return [assess(history, self._store.crop, now, words) for history in self.histories.values()]

    def _histories(self, visits: Mapping[str, Sequence[Visit]], *, learn: bool) -> dict[str, History]:
        crop = self._store.crop
        cycles = [current_cycle(each, crop)[0] for each in visits.values()]
        if learn and (newest := max((each[-1].time for each in cycles if each), default=None)):
            recent = [each for each in cycles if each and (newest - each[-1].time).days < crop.season_days]
            for crossing in self._crossings:
                crossing.learn(recent)
        opens, closes = (crossing.predict(cycles) for crossing in self._crossings)
        return {
            name: History(
                name,
                self._listed.get(name, Tree()),
                all_visits[-1] if all_visits else None,
                tuple(cycle),
                *window,
                photographed=name in self._photographed,
                verdict=self._verdicts.get(name),
            )
            for (name, all_visits), cycle, window in zip(
                visits.items(), cycles, zip(opens, closes, strict=True), strict=True
            )
        }


def set_verdict(store: Store, tree: str, state: State | None, time: datetime) -> None:
    """Let a grower's own judgement of a tree stand until it is seen again; None withdraws it."""
    with store.database.transaction(write=True) as sql:
        sql.execute("DELETE FROM verdicts WHERE tree = ?", [tree])
        if state:
            sql.execute("INSERT INTO verdicts VALUES (?, ?, ?)", [tree, int(state), to_microseconds(time)])
