"""Put alerts into words."""

from datetime import datetime

from gfm_ros.alerts.alert import AlertKind
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.belief import TimeRange
from gfm_ros.store.store import Store
from gfm_ros.weather.record import Rain


class AlertTexts:
    """Words a season's alerts in one language."""

    def __init__(self, store: Store, words: Translator) -> None:
        self._store = store
        self._words = words

    def headline(self, kind: AlertKind, *, missed: bool = False) -> str:
        """Return what an alert of this kind says, in words that suit any tree or block."""
        return self._words("alert.missed" if missed else f"alert.{kind.label}", action=self._action())

    def of_state(self, status: Assessment, kind: AlertKind, *, missed: bool = False) -> str:
        """Return the text of any alert but a warning of rain."""
        headline = self.headline(kind, missed=missed)
        if kind is AlertKind.WITHDRAWN:
            headline += self._words(f"alert.now.{status.state.label}")
        return self._of_tree(status, headline)

    def of_rain(self, status: Assessment, rain: Rain) -> str:
        """Return a warning of rain."""
        key = "alert.rain.from" if status.state.is_open else "alert.rain.after_opening"
        headline = self._words(key, time=self._when(rain.next_hour), mm=f"{rain.mm:.0f}", action=self._action())
        return self._of_tree(status, headline)

    def of_block(self, block: str, kind: AlertKind, reached: int, known: int) -> str:
        """Return the text of an alert about a block, of whose `known` trees `reached` are at the state in question."""
        words = self._words
        count = "alert.block.withdrawn" if kind is AlertKind.WITHDRAWN else "alert.block"
        text = words("alert", subject=words("block"), name=block, headline=self.headline(kind))
        return text + words(count, reached=reached, known=known)

    def _of_tree(self, status: Assessment, headline: str) -> str:
        words = self._words
        subject = words("simulated_tree" if self._store.simulated else "tree")
        text = words("alert", subject=subject, name=status.tree, headline=headline)
        if status.seen and status.shares:
            pairs = zip(status.stages, status.shares, strict=True)
            shares = (words("alert.share", share=f"{share:.0%}", stage=words.term(stage)) for stage, share in pairs)
            text += words("alert.seen", time=self._when(status.seen), shares=words("comma").join(shares))
        if status.revisit:
            text += words("alert.revisit")
        if status.corrected:  # The forecast is not the grower's, and may say otherwise.
            return text
        if State.EARLY <= status.state <= State.APPROACHING:
            text += self._expected("alert.opens", status.opens)
        if status.state.is_open and status.opens and status.seen and status.opens.likely > status.seen:
            text += self._expected("alert.opened", status.opens)
        if State.APPROACHING <= status.state <= State.CLOSING:
            text += self._expected("alert.closes", status.closes)
        return text

    def _expected(self, key: str, times: TimeRange | None) -> str:
        if not times:
            return ""
        return self._words(key, **{name: self._when(time) for name, time in vars(times).items()})

    def _action(self) -> str:
        return self._words.term(self._store.crop.action)

    def _when(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._store.zone):%m-%d %H:%M}"
