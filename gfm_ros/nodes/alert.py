"""The alert node: each step of each window, once, on `pollination_alert` and to the site's targets."""

from pathlib import Path
from typing import Any

from gfm_msgs.msg import PollinationAlert, TreeMaturity

from gfm_ros.alerts.alerts import Announcer
from gfm_ros.alerts.outbox import targets_of
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.settings import AlertSettings
from gfm_ros.core.times import plausible_time
from gfm_ros.io.config import load_site
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import FLUSH_TIMEOUT, OrchardNode, transient_local_qos
from gfm_ros.nodes.notification_worker import NotificationWorker
from gfm_ros.store.store import Store

HISTORY = 5000
REVIEW_S = 60


class AlertNode(OrchardNode[AlertSettings]):
    """Remembers what it has said in the season store, so a restart repeats nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__("alert", AlertSettings, **options)
        if not self.settings.store:
            raise ConfigError("The alert node needs the maturity node's 'store' parameter when it is run on its own.")
        self.received = self._sent = self._seconds = 0
        self._site = load_site(self.settings.site)
        targets_of(self._site)
        self._opened: tuple[Store, Announcer] | None = None
        self._notifier: NotificationWorker | None = None
        self._near: dict[str, Assessment] = {}
        """The trees whose windows rain could spoil."""
        self._alerts = self.create_publisher(PollinationAlert, "pollination_alert", transient_local_qos(HISTORY))
        self.create_subscription(TreeMaturity, "maturity", self._on_maturity, transient_local_qos())
        self.every(1.0, self._review)

    def _on_maturity(self, message: TreeMaturity) -> None:
        self.received += 1
        # The maturity node starts the store, which is sure to exist only once that node has spoken.
        if not self._opened:
            store = Store(path := Path(self.settings.store).expanduser(), write=True)
            self._opened = store, Announcer(store, Translator(self._site.language))
            if self.settings.site:
                self._notifier = NotificationWorker(path, self._site, lambda: plausible_time(self.now()))
        if message.settled and message.state <= State.CLOSED:
            self._announce(messages.to_status(message))

    def _announce(self, status: Assessment) -> None:
        assert self._opened
        store, announcer = self._opened
        self._near.pop(status.tree, None)
        if State.APPROACHING <= status.state <= State.CLOSING:
            self._near[status.tree] = status
        seen = status.seen or self.now()
        for alert in announcer.announce(status, seen if self.settings.lossless else max(seen, self.now())):
            self._alerts.publish(messages.from_alert(alert, simulated=store.simulated))
            self._sent += 1
            self.log.info(alert.text)
            if self._notifier:
                self._notifier.news.set()

    def _review(self) -> None:
        """The weather can change while no tree does."""
        self._seconds += 1
        if self._notifier and self._notifier.new_weather.is_set():
            self._notifier.new_weather.clear()
            self._seconds = REVIEW_S
        if self._opened and self._seconds >= REVIEW_S:
            self._seconds = 0
            self._opened[1].reload()
            for status in list(self._near.values()):
                self._announce(status)

    def health(self) -> tuple[str, dict[str, object]]:
        counters: dict[str, object] = {"updates": self.received, "alerts": self._sent}
        if not (courier := self._notifier):
            return "", counters
        problems = [
            *courier.problems.values(),
            *[f"{courier.waiting} messages wait to be taken."] * bool(courier.waiting),
        ]
        return " ".join(problems), counters | {"messages": courier.sent}

    def close(self) -> None:
        self._alerts.wait_for_all_acked(FLUSH_TIMEOUT)
        if self._notifier:
            self._notifier.close()
        if self._opened:
            self._opened[0].close()
