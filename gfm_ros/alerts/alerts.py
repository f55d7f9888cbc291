"""Announce each step of a window once, for trees and for blocks. What was said is kept in the store."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from gfm_ros.core.times import to_microseconds
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.visits import read_visits
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.cycles import current_cycle
from gfm_ros.maturity.forecast import TimeRange
from gfm_ros.maturity.rain import rain_on_window
from gfm_ros.weather.record import WeatherRecord

RAIN = 6
"""The kind of alert that is not a state."""
_QUORUM = 3


@dataclass(frozen=True)
class Alert:
    """A step in a tree's or a block's window.

    Attributes:
        kind: A constant of `gfm_msgs/PollinationAlert`: 2 approaching, 3 open, 4 closing, 5 closed or 6 rain.
        text: What to tell the grower.
        seen: When its evidence was taken.
        tree: Empty in an alert about a block.
        block: Empty in an alert about one tree.
        opens: An 80% range for the window's opening, with `earliest`, `likely` and `latest`.
        closes: The same for its closing.
    """

    kind: int
    text: str
    seen: datetime
    tree: str = ""
    block: str = ""
    opens: TimeRange | None = None
    closes: TimeRange | None = None


class Announcer:
    """Only the current state is announced, and only if it is later than any that was announced before."""

    def __init__(self, counter: ObjectCounter, words: Translator | None = None) -> None:
        self._counter, self._store, self._words = counter, counter.store, words or Translator()
        self._states: dict[str, State] = {}
        self._unheard: set[str] = set()
        self.reload()

    def reload(self) -> None:
        """Read the tree list and the weather again."""
        self._weather = WeatherRecord(self._store)
        self._blocks = {name: tree.block for name, tree in self._store.trees.all().items() if tree.block}
        self._sizes = Counter(self._blocks.values())
        # A surveyed tree that has not been heard of yet holds its block back.
        new = {
            name for name in self._store.scenes.surveyed_trees() if name in self._blocks and name not in self._states
        }
        self._unheard |= new
        self._states |= dict.fromkeys(new, State.EARLY)
        self._counts = defaultdict[str, Counter[State]](Counter)
        for name, state in self._states.items():
            self._counts[self._blocks.get(name, "")][state] += 1

    def announce(self, status: Assessment, now: datetime) -> list[Alert]:
        """Return what is new about a tree and its block."""
        alerts, seen = [], status.seen or now
        with self._store.transaction(write=True):
            if status.state >= State.APPROACHING and self._is_news(status.tree, status.state, seen):
                alerts.append(self._of_tree(status, status.state, self._headline(status.state), seen))
            rain = rain_on_window(status, self._weather, self._store.crop, now)
            if rain and self._is_news(status.tree, RAIN, seen):
                headline = self._words("alert.rain", time=self._when(rain), action=self._action)
                alerts.append(self._of_tree(status, RAIN, headline, seen))
            alerts += self._of_block(status, seen)
            for alert in alerts:
                self._remember(alert)
        return alerts

    def _is_news(self, tree: str, kind: int, seen: datetime) -> bool:
        """A tree starts afresh with a new season or flush."""
        said = self._store.alerts.last_time(tree, kind, max(kind, State.CLOSED))
        if said is None or said <= self._season_before(seen):
            return True
        if said >= to_microseconds(seen):
            return False
        cycle, restarted = current_cycle(
            read_visits(self._counter, tree=tree, until=seen).get(tree, []), self._store.crop
        )
        return restarted and said < to_microseconds(datetime.combine(cycle[0].time, time(), self._store.zone))

    def _of_block(self, status: Assessment, seen: datetime) -> list[Alert]:
        """A block has got as far as `block_share` of its trees have. It starts afresh once hardly any are near."""
        counts = self._counts[block := self._blocks.get(status.tree, "")]
        if status.tree in self._states:
            counts[self._states[status.tree]] -= 1
        self._states[status.tree] = status.state
        self._unheard.discard(status.tree)
        counts[status.state] += 1
        known = sum(counts.values()) - counts[State.UNKNOWN]
        if not block or known < min(_QUORUM, self._sizes[block]):
            return []
        reached = {state: sum(counts[each] for each in State if each >= state) for state in State}
        needed = self._store.crop.block_share * known
        state = max(each for each in State if reached[each] >= needed)
        said = self._store.alerts.last_kind_of_block(block, self._season_before(seen)) or State.EARLY
        if said >= State.OPEN and reached[State.APPROACHING] < needed / 4 and not self._unheard:
            self._remember(Alert(State.EARLY, "", seen, block=block))
        if state <= said:
            return []
        text = self._words("alert", subject=self._words("block"), name=block, headline=self._headline(state))
        return [Alert(state, text + self._words("alert.block", reached=reached[state], known=known), seen, block=block)]

    def _of_tree(self, status: Assessment, kind: int, headline: str, seen: datetime) -> Alert:
        words = self._words

        def expected(key: str, window: TimeRange | None) -> str:
            return words(key, **{name: self._when(each) for name, each in vars(window).items()}) if window else ""

        subject = words("simulated_tree" if self._store.simulated else "tree")
        text = words("alert", subject=subject, name=status.tree, headline=headline)
        if status.shares:
            pairs = zip(status.stages, status.shares, strict=True)
            shares = (words("alert.share", share=f"{share:.0%}", stage=words.term(stage)) for stage, share in pairs)
            text += words("alert.seen", time=self._when(seen), shares=words("comma").join(shares))
        text += expected("alert.opens", status.opens) if status.state is State.APPROACHING else ""
        text += expected("alert.closes", status.closes) if status.state is not State.CLOSED else ""
        return Alert(kind, text, seen, status.tree, opens=status.opens, closes=status.closes)

    def _remember(self, alert: Alert) -> None:
        seen = to_microseconds(alert.seen)
        self._store.alerts.add(tree=alert.tree, block=alert.block, kind=alert.kind, time=seen, text=alert.text)

    @property
    def _action(self) -> str:
        return self._words.term(self._store.crop.action)

    def _headline(self, state: State) -> str:
        return self._words(f"alert.{state.label}", action=self._action)

    def _when(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._store.zone):%m-%d %H:%M}"

    def _season_before(self, seen: datetime) -> int:
        return to_microseconds(seen - timedelta(days=self._store.crop.season_days))
