"""The whole orchard at one moment, as a grower's list. Tables, reports and messages are made from this."""

import math
from dataclasses import dataclass
from datetime import datetime

from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.visits import read_calibration, read_unassigned
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import ADVICE, Advice, Assessment, History, advise
from gfm_ros.maturity.orchard import OrchardForecast
from gfm_ros.maturity.rain import rain_on_window


@dataclass(frozen=True)
class TreeOverview:
    """One tree's state, and what to do about it."""

    status: Assessment
    history: History
    advice: Advice
    rain: datetime | None
    """When rain will next fall on its window."""


class Overview:
    """Every tree's state and advice at `now`, from what had been seen by `until`.

    Attributes:
        trees: T2 before T10.
        words: The language of its reasons and headings.
    """

    def __init__(
        self, counter: ObjectCounter, now: datetime, words: Translator | None = None, *, until: datetime | None = None
    ) -> None:
        store = counter.store
        forecast = OrchardForecast(counter, until=until)
        self.crop = store.crop
        self.now = now.astimezone(store.zone)
        self.words = words or Translator()
        self.weather = forecast.weather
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

    def weather_lines(self) -> list[tuple[str, list[str]]]:
        """Return a heading with its entries for the rain on open windows, and one for the hours fit for spraying."""
        lines = []
        if rains := [tree.rain for tree in self.trees if tree.rain]:
            lines.append((self.words("rain"), [f"{min(rains):%m-%d %H:%M}"]))
        if periods := self.weather.spraying_periods(self.now):
            heading = self.words("spray" if self.weather.knows_receptive(self.now) else "spray.if")
            lines.append((heading, [f"{start:%m-%d %H:%M}-{end:%H:%M}" for start, end in periods]))
        return lines


def _urgency(tree: TreeOverview) -> tuple[int, float]:
    """A sort key: the ripest first, and then those whose next step is soonest."""
    next_step = {"collect": tree.status.closes, "soon": tree.status.opens}.get(tree.advice)
    return -tree.status.state, next_step.likely.timestamp() if next_step else math.inf
