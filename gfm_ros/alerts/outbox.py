"""Messages for growers: one digest a day, and urgent changes at once.

They wait in the store until they are taken. One that has waited is worded again, so that it says what is true then.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache

from gfm_ros.alerts.messages import UrgentItem, digest_body, urgent_parts
from gfm_ros.alerts.targets import Target, targets_of
from gfm_ros.alerts.urgent import SHELF_LIFE, UrgentNews
from gfm_ros.core.site import Site
from gfm_ros.core.times import to_microseconds
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.overview import Overview
from gfm_ros.store.alerts import Message

MAX_BURST = 3
"""Messages sent to one target in one round. Chat services take 20 a minute."""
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

    def compose(self, now: datetime, *, until: datetime | None = None) -> None:
        """Queue what is due, from what had been seen by `until`. A simulation notifies nobody."""
        if not self._targets or self._store.simulated:
            return
        now = now.astimezone(self._store.zone)
        get_overview = cache(lambda: Overview(self._counter, now, self._words, until=until))
        self._queue_urgent(now, get_overview)
        self._queue_digest(now, get_overview)

    def send(self, now: datetime, *, retry_now: bool = False, burst: int = MAX_BURST) -> int:
        """Offer each target up to `burst` messages, and return how many were taken.

        A target that has refused one is left alone for a while, unless `retry_now`.
        """
        sent = 0
        for target in self._targets.values():
            for _ in range(burst):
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
        """Return the target's next message if it is due, postponing it so that a second sender passes it over."""
        with self._store.transaction(write=True):
            message = self._store.outbox.first(target.key)
            if not message:
                return None
            postponed = now_us < message.due <= now_us + _CLOCK_JUMP_US
            if postponed and not (retry_now and message.tries):
                return None
            self._store.outbox.postpone(
                message.number, now_us + min(_FIRST_RETRY_US * 2**message.tries, _LAST_RETRY_US)
            )
        return message

    def _queue_urgent(self, now: datetime, get_overview: Callable[[], Overview]) -> None:
        """Replace each target's waiting urgent messages with ones that take in the new alerts."""
        store = self._store
        # Older alerts come from a replay of earlier days.
        oldest = to_microseconds(now - timedelta(days=store.crop.stale_days))
        news = UrgentNews(store, now, self._words, get_overview)
        with store.transaction(write=True):
            alerts = store.alerts.after(int(store.settings.get("alerts_sent") or 0))
            urgent = [alert for alert in alerts if alert.urgent and alert.judged >= oldest]
            for target in self._targets:
                waiting = store.outbox.waiting(target, digest=False)
                if urgent or (waiting and (alerts or _is_out_of_date(waiting[0], now))):
                    unsent = [store.alerts.get(number) for message in waiting for number in message.alerts]
                    messages = self._urgent_messages(news.items(unsent + urgent), now)
                    store.outbox.replace(target, _in_place_of(waiting, messages), digest=False)
            if alerts:
                store.settings.set("alerts_sent", str(alerts[-1].number))

    def _urgent_messages(self, items: list[UrgentItem], now: datetime) -> list[Message]:
        store, words = self._store, self._words
        blocks = store.trees.blocks()
        parts = urgent_parts(items, blocks, words)
        key = "urgent" if any(item.calls_for_action for item in items) else "urgent.update"
        title = words(key, crop=words.term(store.crop.name), time=f"{now:%m-%d %H:%M}")
        return [
            Message(f"{title} {number}/{len(parts)}" if len(parts) > 1 else title, body, to_microseconds(now), alerts)
            for number, (body, alerts) in enumerate(parts, 1)
        ]

    def _queue_digest(self, now: datetime, get_overview: Callable[[], Overview]) -> None:
        """Queue the day's digest once it is due. One that has waited is worded again, or dropped if its day is over."""
        store, day = self._store, now.date().isoformat()
        is_due = now.hour >= self._digest_hour and self._in_season(now)
        queued_day = store.settings.get("digest_day")
        waiting = {target: store.outbox.waiting(target, digest=True) for target in self._targets}
        targets = [target for target, each in waiting.items() if each and _is_out_of_date(each[0], now)]
        if is_due and queued_day != day:
            targets = list(self._targets)
        if not targets:
            return
        title = self._words("digest", crop=self._words.term(store.crop.name), day=day)
        messages = [Message(title, digest_body(get_overview()), to_microseconds(now))] if is_due else []
        with store.transaction(write=True):
            # Another process may have queued one while this one was being written.
            if store.settings.get("digest_day") == queued_day:
                for target in targets:
                    store.outbox.replace(target, _in_place_of(waiting[target], messages), digest=True)
                store.settings.set("digest_day", day if is_due else queued_day)

    def _in_season(self, now: datetime) -> bool:
        latest = self._store.latest_time()
        patience = timedelta(days=_IN_SEASON_STALE_PERIODS * self._store.crop.stale_days)
        return latest is not None and now - latest <= patience


def _is_out_of_date(message: Message, now: datetime) -> bool:
    return message.written < to_microseconds(now - SHELF_LIFE)


def _in_place_of(waiting: list[Message], messages: list[Message]) -> list[Message]:
    """Carry a target's refusals over to the messages that replace its waiting ones, so that it is not tried sooner."""
    if not (waiting and messages):
        return messages
    return [messages[0]._replace(tries=waiting[0].tries, due=waiting[0].due), *messages[1:]]
