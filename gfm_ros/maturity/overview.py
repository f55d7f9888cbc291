"""The orchard at one moment, as a grower's list."""

from dataclasses import dataclass
from datetime import datetime

from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import ADVICE, Advice, Assessment, History, advise
from gfm_ros.maturity.orchard import OrchardForecast
from gfm_ros.store.store import Store


@dataclass(frozen=True)
class TreeOverview:
    status: Assessment
    history: History
    advice: Advice
    rain: datetime | None
    """When rain will next fall on its window."""


class Overview:
    def __init__(
        self, store: Store, now: datetime, words: Translator | None = None, *, until: datetime | None = None
    ) -> None:
        self.store, self.now, self.words = store, now.astimezone(store.zone), words or Translator()
        outlook = OrchardForecast(store, until=until)
        self.weather, self.simulated = outlook.weather, store.simulated
        self.items: list[TreeOverview] = []
        for status, history in zip(outlook.statuses(now, words), outlook.histories.values(), strict=True):
            rain = self.weather.rain_on(status, now)
            self.items.append(TreeOverview(status, history, advise(status, rain, now), rain))

    def lists(self) -> dict[Advice, list[TreeOverview]]:
        """The trees under each piece of advice, the most pressing first."""

        def urgency(item: TreeOverview) -> tuple[int, float]:
            window = {"collect": item.status.closes, "soon": item.status.opens}.get(item.advice)
            return -item.status.state, window.likely.timestamp() if window else float("inf")

        return {
            advice: sorted((each for each in self.items if each.advice == advice), key=urgency) for advice in ADVICE
        }

    def weather_lines(self) -> list[tuple[str, list[str]]]:
        """Headings with their entries, for the rain on open windows and for the hours fit for spraying."""
        rain = min((each.rain for each in self.items if each.rain), default=None)
        spells = [f"{start:%m-%d %H:%M}-{end:%H:%M}" for start, end in self.weather.spraying_hours(self.now)]
        spray = "spray" if self.weather.knows_receptive(self.now) else "spray.if"
        lines = [(self.words("rain"), [f"{rain:%m-%d %H:%M}"] if rain else []), (self.words(spray), spells)]
        return [(heading, entries) for heading, entries in lines if entries]
