"""Say what is true now about the trees and blocks that have urgent news."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cached_property

from gfm_ros.alerts.alert import AlertKind
from gfm_ros.alerts.messages import UrgentItem
from gfm_ros.alerts.texts import AlertTexts
from gfm_ros.core.times import to_microseconds
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview, TreeOverview
from gfm_ros.store.alerts import StoredAlert
from gfm_ros.store.store import Store

SHELF_LIFE = timedelta(hours=1)
"""Words that are older are checked against the orchard before they are sent. Weather is updated this often."""
_CALLS_FOR_ACTION = (AlertKind.OPEN, AlertKind.CLOSING, AlertKind.RAIN)


class UrgentNews:
    """Turns stored alerts into the items of an urgent message.

    Args:
        store: The season.
        now: The present.
        words: The language.
        get_overview: Judges the whole orchard. It is called only if some alert is past its shelf life.
    """

    def __init__(self, store: Store, now: datetime, words: Translator, get_overview: Callable[[], Overview]) -> None:
        self._store = store
        self._fresh_since = to_microseconds(now - SHELF_LIFE)
        self._words = words
        self._texts = AlertTexts(store, words)
        self._get_overview = get_overview

    def items(self, alerts: Iterable[StoredAlert]) -> list[UrgentItem]:
        """Return an item for each subject of the alerts that still has news, blocks first."""
        latest = [self._store.alerts.latest(subject) for subject in dict.fromkeys(alert.subject for alert in alerts)]
        latest.sort(key=lambda alert: not alert.subject.block)
        return [item for alert in latest if alert.kind and (item := self._item(alert))]

    def _item(self, alert: StoredAlert) -> UrgentItem | None:
        subject = alert.subject
        kind, text = AlertKind(alert.kind), alert.text
        if alert.judged < self._fresh_since:
            if not (now := self._brought_up_to_date(alert)):
                return None
            kind, text = now
        headline = self._texts.headline(kind, missed=alert.missed and kind is AlertKind.CLOSED)
        name = self._words("urgent.block", block=subject.block) if subject.block else subject.tree
        return UrgentItem(alert.number, headline, name, text, kind in _CALLS_FOR_ACTION)

    def _brought_up_to_date(self, alert: StoredAlert) -> tuple[AlertKind, str] | None:
        subject = alert.subject
        if subject.block:  # Its trees have their own items, which say more than a count would.
            return None
        tree = self._trees.get(subject.tree)
        if not tree or tree.status.collected:
            return None
        status = tree.status
        if subject.is_rain:
            return (AlertKind.RAIN, self._texts.of_rain(status, tree.rain)) if tree.rain else None
        kind = AlertKind(status.state) if status.state >= State.OPEN else AlertKind.WITHDRAWN
        return kind, self._texts.of_state(status, kind, missed=alert.missed and kind is AlertKind.CLOSED)

    @cached_property
    def _trees(self) -> dict[str, TreeOverview]:
        return {tree.status.tree: tree for tree in self._get_overview().trees}
