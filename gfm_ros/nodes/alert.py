"""The alert node: each step of each tree's window, once, on `pollination_alert`."""

from pathlib import Path
from typing import Any

from gfm_msgs.msg import PollinationAlert, TreeMaturity

from gfm_ros.errors import ConfigError
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import FLUSH_TIMEOUT, OrchardNode, kept
from gfm_ros.orchard.store import Store
from gfm_ros.settings import AlertSettings
from gfm_ros.window.alerts import announce

HISTORY = 5000


class AlertNode(OrchardNode[AlertSettings]):
    """Remembers what it has said in the season store, so a restart repeats nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__("alert", AlertSettings, **options)
        if not self.settings.store:
            raise ConfigError("The alert node needs the maturity node's 'store' parameter when it is run on its own.")
        self.received = self._sent = 0
        self._store: Store | None = None
        self._alerts = self.create_publisher(PollinationAlert, "pollination_alert", kept(HISTORY))
        self.create_subscription(TreeMaturity, "maturity", self._on_maturity, kept())

    def _on_maturity(self, message: TreeMaturity) -> None:
        self.received += 1
        # The maturity node starts the store, which is sure to exist only once that node has spoken.
        self._store = self._store or Store(Path(self.settings.store).expanduser())
        if message.settled and (alert := announce(messages.to_status(message), self._store)):
            self._alerts.publish(messages.from_alert(alert, simulated=message.simulated))
            self._sent += 1
            self.log.info(alert.text)

    def health(self) -> tuple[str, dict[str, object]]:
        return "", {"updates": self.received, "alerts": self._sent}

    def close(self) -> None:
        self._alerts.wait_for_all_acked(FLUSH_TIMEOUT)
        if self._store:
            self._store.close()
