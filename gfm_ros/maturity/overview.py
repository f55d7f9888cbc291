"""The whole orchard at one moment, as a grower's list. Tables, reports and messages are made from this."""

import math
from dataclasses import dataclass
from datetime import datetime

from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.visits import read_calibration, read_unassigned
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.advice import ADVICE, Advice, advise, rain_on_window
from gfm_ros.maturity.assess import Assessment, History
from gfm_ros.maturity.orchard import OrchardForecast
from gfm_ros.weather.record import Rain


@dataclass(frozen=True)
class TreeOverview:
    """One tree's state, and what to do about it."""

    status: Assessment
    history: History
    advice: Advice
    rain: Rain | None
    """The next that will fall on its window."""

    @property
    def before_rain(self) -> bool:
        """Whether it is to be collected only because rain is coming."""
        return self.advice == "collect" and not self.status.state.is_open


class Overview:
    """Every tree's state and advice at `now`, from what had been seen by `until`.

    Attributes:
        trees: T2 before T10.
        words: The language of its reasons and headings.
        dated_ahead: The trees with visits that were left out for being dated far ahead.
    """

    def __init__(
        self, counter: ObjectCounter, now: datetime, words: Translator | None = None, *, until: datetime | None = None
    ) -> None:
        store = counter.store
        forecast = OrchardForecast(counter, now, until=until)
        self.crop = store.crop
        self.now = now.astimezone(store.zone)
        self.words = words or Translator()
        self.weather = forecast.weather
        self.dated_ahead = forecast.dated_ahead
        self.simulated = store.simulated
        self.calibrated = read_calibration(store) is not None
        self.unassigned = read_unassigned(counter)
        self.trees: list[TreeOverview] = []
        for status, history in zip(forecast.assess_all(now, words), forecast.histories.values(), strict=True):
            rain = rain_on_window(status, self.weather, self.crop, now)
            self.trees.append(TreeOverview(status, history, advise(status, rain, now), rain))

    def by_advice(self) -> dict[Advice, list[TreeOverview]]:
        """Return the trees under each piece of advice, the most urgent first."""
        groups: dict[Advice, list[TreeOverview]] = {advice: [] for advice in ADVICE}
        for tree in sorted(self.trees, key=_urgency):
            groups[tree.advice].append(tree)
        return groups

    def revisits(self) -> list[TreeOverview]:
        """Return the trees to look at again, first those where that is likeliest to change what to do.

        Beside those with the advice `revisit`, they include open trees whose last visit contradicts the rest.
        """
        wanted = [tree for tree in self.trees if tree.advice == "revisit" or tree.status.revisit]
        return sorted(wanted, key=lambda tree: -tree.status.revisit_value)

    def weather_lines(self) -> list[tuple[str, list[str]]]:
        """Return a heading with its entries for the rain on open windows, and one for the hours fit for spraying."""
        lines = []
        if rains := [tree.rain.next_hour for tree in self.trees if tree.rain]:
            lines.append((self.words("rain"), [f"{min(rains):%m-%d %H:%M}"]))
        if periods := self.weather.spraying_periods(self.now):
            heading = self.words("spray" if self.weather.knows_receptive(self.now) else "spray.if")
            lines.append((heading, [f"{start:%m-%d %H:%M}-{end:%H:%M}" for start, end in periods]))
        return lines


def _urgency(tree: TreeOverview) -> tuple[float, float]:
    """A sort key: the most telling revisits first; otherwise the ripest, and then those whose next step is soonest."""
    if tree.advice in ("revisit", "unseen"):
        return -tree.status.revisit_value, 0
    next_step = {"collect": tree.status.closes, "soon": tree.status.opens}.get(tree.advice)
    return -tree.status.state, next_step.likely.timestamp() if next_step else math.inf
