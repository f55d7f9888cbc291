"""Messages for growers: one digest a day, and urgent changes at once. They wait in the store until they are taken."""

from datetime import datetime, timedelta

from gfm_ros.alerts.alerts import RAIN
from gfm_ros.alerts.messages import digest_body, urgent_body
from gfm_ros.alerts.targets import Target, targets_of
from gfm_ros.core.site import Site
from gfm_ros.core.times import to_microseconds
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview
from gfm_ros.store.alerts import Message

MAX_BURST = 3
"""Messages sent to one target in one round. Chat services take 20 a minute."""
_URGENT_KINDS = (int(State.OPEN), int(State.CLOSING), RAIN)
_FIRST_RETRY_US = 30_000_000
"""The wait after a first refusal, which doubles with each further one."""
_LAST_RETRY_US = 900_000_000
"""The longest wait, so that a service that has come back is used within a quarter of an hour."""
_CLOCK_JUMP_US = _LAST_RETRY_US + 60_000_000
"""A message that is due later than this was postponed before the clock was put back."""
_IN_SEASON_STALE_PERIODS = 3
"""Digests stop when no tree has been seen for this many times the crop's `stale_days`."""


class Outbox:
    """Queues and sends a season's messages for one site.

    Raises:
        ConfigError: One of the site's targets is not a URL that Apprise knows.
    """

    def __init__(self, counter: ObjectCounter, site: Site) -> None:
        self._counter = counter
        self._store = counter.store
        self._digest_hour = site.digest_hour
        self._words = Translator(site.language)
        self._targets = targets_of(site)

    def compose(self, now: datetime) -> None:
        """Queue what is due. A simulation notifies nobody."""
        if not self._targets or self._store.simulated:
            return
        now = now.astimezone(self._store.zone)
        self._queue_urgent(now)
        if now.hour >= self._digest_hour:
            self._queue_digest(now)

    def send(self, now: datetime, *, retry_now: bool = False) -> int:
        """Offer each target its oldest messages, and return how many were taken.

        A target that has refused one is left alone for a while, unless `retry_now`.
        """
        sent = 0
        for target in self._targets.values():
            for _ in range(MAX_BURST):
                message = self._claim(target, to_microseconds(now), retry_now)
                if not message:
                    break
                if not target.send(message.title, message.body):
                    self._store.outbox.count_refusal(message.number)
                    break
                self._store.outbox.delete(message.number)
                sent += 1
        return sent

    def waiting(self) -> int:
        """Return the number of messages that this site's targets have not taken yet."""
        return sum(self._store.outbox.count(key) for key in self._targets)

    def _claim(self, target: Target, now_us: int, retry_now: bool) -> Message | None:
        """Return the target's oldest message if it is due, postponing it so that a second sender passes it over."""
        with self._store.transaction(write=True):
            message = self._store.outbox.oldest(target.key)
            if not message:
                return None
            postponed = now_us < message.due <= now_us + _CLOCK_JUMP_US
            if postponed and not (retry_now and message.tries):
                return None
            self._store.outbox.postpone(
                message.number, now_us + min(_FIRST_RETRY_US * 2**message.tries, _LAST_RETRY_US)
            )
        return message

    def _queue_urgent(self, now: datetime) -> None:
        store = self._store
        # Older alerts come from a replay of earlier days.
        oldest = to_microseconds(now - timedelta(days=store.crop.stale_days))
        with store.transaction(write=True):
            alerts = store.alerts.after(int(store.settings.get("alerts_sent") or 0))
            if urgent := [alert.text for alert in alerts if alert.kind in _URGENT_KINDS and alert.time >= oldest]:
                title = self._words("urgent", crop=self._words.term(store.crop.name), time=f"{now:%m-%d %H:%M}")
                store.outbox.add(self._targets, title, urgent_body(title, urgent, self._words), digest=False)
            if alerts:
                store.settings.set("alerts_sent", str(max(alert.number for alert in alerts)))

    def _queue_digest(self, now: datetime) -> None:
        store, day = self._store, now.date().isoformat()
        if store.settings.get("digest_day") == day or not self._in_season(now):
            return
        title = self._words("digest", crop=self._words.term(store.crop.name), day=day)
        body = digest_body(Overview(self._counter, now, self._words))
        with store.transaction(write=True):
            # Another process may have queued one while this one was being written.
            if store.settings.get("digest_day") != day:
                store.outbox.delete_digests()  # One that never left is out of date.
                store.outbox.add(self._targets, title, body, digest=True)
                store.settings.set("digest_day", day)

    def _in_season(self, now: datetime) -> bool:
        latest = self._store.latest_time()
        patience = timedelta(days=_IN_SEASON_STALE_PERIODS * self._store.crop.stale_days)
        return latest is not None and now - latest <= patience
