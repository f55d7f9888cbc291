"""The alert node: news of each window, on `pollination_alert` and to the site's targets."""

import time
from collections.abc import Sequence
from typing import Any

from gfm_msgs.msg import PollinationAlert, TreeMaturity

from gfm_ros import Season
from gfm_ros.alerts.announcer import Announcer
from gfm_ros.alerts.targets import targets_of
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.settings import AlertSettings
from gfm_ros.core.times import plausible_time
from gfm_ros.io.config import load_site
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.nodes import maturity_messages
from gfm_ros.nodes.base import Health, OrchardNode
from gfm_ros.nodes.notification_worker import NotificationWorker
from gfm_ros.nodes.qos import FLUSH_TIMEOUT, transient_local_qos

ALERT_HISTORY = 5000
"""Alerts kept for a late subscriber: a whole season of a thousand trees."""
REVIEW_PERIOD_S = 60.0
"""How often open windows are checked against the stored weather, which another process may have added to."""
_POLL_PERIOD_S = 1.0
"""How soon weather that this node has fetched itself is looked at."""


class AlertNode(OrchardNode[AlertSettings]):
    """Remembers what it has announced in the season store, so a restart repeats only what it had not published."""

    def __init__(self, **options: Any) -> None:
        super().__init__("alert", AlertSettings, **options)
        if not self.settings.store:
            raise ConfigError("The alert node needs the maturity node's 'store' parameter when it is run on its own.")
        self._site = load_site(self.settings.site)
        targets_of(self._site)  # A mistake in a target must show now.
        self.received = 0
        """Messages on `maturity`."""
        self._published = 0
        self._season: Season | None = None
        self._announcer: Announcer | None = None
        self._worker: NotificationWorker | None = None
        self._at_risk: dict[str, Assessment] = {}
        """The trees whose windows rain could spoil."""
        self._next_review = time.monotonic() + REVIEW_PERIOD_S
        self._alerts = self.create_publisher(PollinationAlert, "pollination_alert", transient_local_qos(ALERT_HISTORY))
        self.create_subscription(TreeMaturity, "maturity", self._on_maturity, transient_local_qos())
        self.create_steady_timer(_POLL_PERIOD_S, self._review)

    def health(self) -> Health:
        counters: dict[str, object] = {"updates": self.received, "alerts": self._published}
        if not self._worker:
            return Health("", counters)
        problems = list(self._worker.problems.values())
        if self._worker.waiting:
            problems.append(f"{self._worker.waiting} messages wait to be taken.")
        return Health(" ".join(problems), counters | {"messages": self._worker.sent})

    def close(self) -> None:
        self._alerts.wait_for_all_acked(FLUSH_TIMEOUT)
        if self._worker:
            self._worker.close()
        if self._season:
            self._season.close()

    def _on_maturity(self, message: TreeMaturity) -> None:
        self.received += 1
        if not self._season:
            self._open_season()
        if message.settled and message.state <= State.CLOSED:
            self._announce([maturity_messages.to_assessment(message, self.now())])

    def _open_season(self) -> None:
        """The maturity node starts the store, which is sure to exist only once that node has published."""
        self._season = Season(self.settings.store)
        self._announcer = self._season.announcer(self._site.language)
        if self.settings.site:
            self._worker = NotificationWorker(self._season.path, self._site, lambda: plausible_time(self.now()))

    def _announce(self, statuses: Sequence[Assessment]) -> None:
        assert self._season
        assert self._announcer
        for status in statuses:
            self._at_risk.pop(status.tree, None)
            if State.APPROACHING <= status.state <= State.CLOSING:
                self._at_risk[status.tree] = status
        for alert in self._announcer.announce(statuses, None if self.settings.lossless else self.now()):
            self._alerts.publish(maturity_messages.from_alert(alert, simulated=self._season.simulated))
            self._published += 1
            self.log.info(alert.text)
            if self._worker:
                self._worker.wake()
        self._announcer.confirm()

    def _review(self) -> None:
        """Look for rain again, since the weather can change while no tree does."""
        new_weather = self._worker is not None and self._worker.take_new_weather()
        if self._announcer and (new_weather or time.monotonic() >= self._next_review):
            self._next_review = time.monotonic() + REVIEW_PERIOD_S
            self._announcer.reload()
            self._announce(list(self._at_risk.values()))
