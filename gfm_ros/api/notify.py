"""Announce what is new in a season, and send the messages that are due."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from gfm_ros.alerts.alert import Alert
from gfm_ros.alerts.announcer import Announcer
from gfm_ros.alerts.messages import MAX_PARTS
from gfm_ros.alerts.outbox import Outbox
from gfm_ros.core.errors import GfmError
from gfm_ros.core.site import Site
from gfm_ros.core.times import utc_now
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.orchard import OrchardForecast
from gfm_ros.weather.sources import update_weather

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotifyResult:
    """What one round of notifying did.

    Attributes:
        alerts: Those that had not been announced before.
        sent: Messages that a target took.
        waiting: Messages that a target has not taken yet. They stay in the store for the next round.
    """

    alerts: list[Alert]
    sent: int
    waiting: int


def run_notify(
    counter: ObjectCounter, site: Site, until: datetime | None, on_alert: Callable[[Alert], object] | None
) -> NotifyResult:
    """Run one round: see `Season.notify`."""
    outbox = Outbox(counter, site)  # A mistake in a target must show before any alert is used up.
    try:
        update_weather(counter.store, site)
    except GfmError as error:
        _LOG.warning("%s The weather that is stored is used.", error)

    now = until or utc_now()
    announcer = Announcer(counter.store, Translator(site.language))
    alerts = announcer.announce(OrchardForecast(counter, now, until=until).assess_all(now))
    if on_alert:
        for alert in alerts:
            on_alert(alert)
    announcer.confirm()

    outbox.compose(now, until=until)
    # A round that runs once an hour can send all the parts of an urgent message, and the digest.
    sent = outbox.send(now, retry_now=True, burst=MAX_PARTS + 1)
    return NotifyResult(alerts, sent, outbox.waiting())
