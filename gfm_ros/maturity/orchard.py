"""Every tree's history and forecast, read from a season store."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from gfm_ros.core.crop import Crop
from gfm_ros.core.tree import Tree, natural_order
from gfm_ros.core.visit import Visit
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.visits import read_visits
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, History, State, assess
from gfm_ros.maturity.cycles import Cycle, earlier_seasons, flushes, visits_between
from gfm_ros.maturity.model import RipeningModel
from gfm_ros.store.store import time_limit
from gfm_ros.weather.record import WeatherRecord

_COMING_DAYS = timedelta(days=14)
"""The weather of this long after the last visit counts as the season's too, so that one visit is enough."""


class OrchardForecast:
    """The season as it was stored when this was made.

    Args:
        counter: Has the season's counts.
        now: The present.
        until: Leave out what was seen later. Without it, only visits that are dated far ahead are left out.

    Attributes:
        histories: Of every tree that the store knows, T2 before T10.
        weather: The season's weather.
        dated_ahead: The trees with visits that were left out for being dated far ahead.
    """

    def __init__(self, counter: ObjectCounter, now: datetime, *, until: datetime | None = None) -> None:
        self._counter = counter
        store = counter.store
        self._crop = crop = store.crop
        counter.recount_stale()
        with store.transaction():
            visits = read_visits(counter, until=until)
            self.weather = WeatherRecord(store)
            self._listed = store.trees.all()
            self._photographed = store.frames.named_trees(time_limit(until))
            self._verdicts = store.corrections.states(time_limit(until))
            self._collections = store.corrections.collections(time_limit(until))
            names = sorted(store.known_trees(), key=natural_order)

        self._latest = _latest_believable((visit for each in visits.values() for visit in each), now, crop)
        """The last visit that is believed."""
        self.dated_ahead = [name for name in names if name in visits and visits[name][-1].time > self._latest]
        self._present = self._latest
        """The present season is the `season_days` up to this."""
        earlier = earlier_seasons(visits, self._latest, crop)
        # As a new season comes round, it takes over from the last before anything has been seen of it.
        if now - self._latest > timedelta(days=crop.season_days) and (coming := earlier_seasons(visits, now, crop)):
            self._present, earlier = now, coming

        cycles = {name: self._cycle(name, visits.get(name, [])) for name in names}
        clock = self.weather.thermal_time(_periods([cycles, *earlier.values()]))
        blocks = {name: tree.block for name, tree in self._listed.items()}
        self._model = RipeningModel(crop, clock, store.zone, cycles, blocks=blocks, earlier=earlier)
        self.histories = {name: self._history(name, visits.get(name, []), cycle) for name, cycle in cycles.items()}

    def update_tree(self, name: str, now: datetime, *, until: datetime | None = None) -> History:
        """Read one tree again. What the orchard taught stays as it was, so this costs the same in any orchard."""
        visits = read_visits(self._counter, tree=name, until=until).get(name, [])
        self._latest = _latest_believable(visits, now, self._crop, self._latest)
        self._present = max(self._present, self._latest)
        cycle = self._cycle(name, visits)
        self._model.update_tree(name, cycle)
        self.histories[name] = self._history(name, visits, cycle)
        return self.histories[name]

    def assess_all(self, now: datetime, words: Translator | None = None) -> list[Assessment]:
        """Return each tree's state at `now`, in the order of `histories`."""
        words = words or Translator()
        return [assess(history, self._crop, now, words) for history in self.histories.values()]

    def _season_start(self) -> datetime:
        return self._present - timedelta(days=self._crop.season_days)

    def _cycle(self, name: str, visits: Sequence[Visit]) -> Cycle:
        start = self._season_start()
        collections = [collection.time for collection in self._collections.get(name, ()) if collection.time > start]
        return flushes(visits_between(visits, start, self._latest), self._crop, collections)[-1]

    def _history(self, name: str, visits: Sequence[Visit], cycle: Cycle) -> History:
        verdict = self._verdicts.get(name)
        flush_start = cycle.visits[0].time if cycle.restarted else self._season_start()
        collection = next(reversed(self._collections.get(name, [])), None)
        if collection:
            collection = collection._replace(time=collection.time.astimezone(self._counter.store.zone))
        return History(
            name=name,
            tree=self._listed.get(name) or Tree(),
            latest=next((visit for visit in reversed(visits) if visit.time <= self._latest), None),
            cycle=cycle,
            belief=self._model.beliefs[name],
            photographed=name in self._photographed,
            verdict=(State(verdict[0]), verdict[1]) if verdict else None,
            collection=collection if collection and collection.time > flush_start else None,
        )


def _latest_believable(visits: Iterable[Visit], now: datetime, crop: Crop, known: datetime | None = None) -> datetime:
    """Return the time of the last visit that does not come of a wrong clock, or `now` if there is none.

    A visit is believed if it is at most half of `stale_days` ahead, or follows one that is ahead within `stale_days`,
    as from a camera that always is. If the season has none by then, the whole of it is taken to lie ahead, as a
    simulated one may.

    Args:
        visits: Of any trees, in any order.
        now: The present.
        crop: Gives the two periods.
        known: The result for other visits.
    """
    times = sorted({visit.time.timestamp() for visit in visits} | ({known.timestamp()} if known else set()))
    season_s = timedelta(days=crop.season_days).total_seconds()
    gap_s = timedelta(days=crop.stale_days).total_seconds()
    reach = now.timestamp() + gap_s / 2
    if not any(now.timestamp() - season_s < time <= reach for time in times) and times and times[-1] > reach:
        reach, gap_s = next(time for time in times if time > reach), season_s
    latest = None
    for time in times:
        if time <= reach:
            latest = time
            if time > now.timestamp():
                reach = time + gap_s
    return now if latest is None else datetime.fromtimestamp(latest, now.tzinfo)


def _periods(seasons: Iterable[Mapping[str, Cycle]]) -> list[tuple[datetime, datetime]]:
    """Return the days over which each season was visited."""
    periods = []
    for cycles in seasons:
        if seen := [cycle.visits for cycle in cycles.values() if cycle.visits]:
            periods.append((min(each[0].time for each in seen), max(each[-1].time for each in seen) + _COMING_DAYS))
    return periods
