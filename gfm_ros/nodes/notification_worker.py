"""Fetch weather and send messages on a thread of their own, so that a dead network holds no node up."""

import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from threading import Event, Thread

from gfm_ros.alerts.outbox import Outbox
from gfm_ros.core.errors import GfmError
from gfm_ros.core.site import Site
from gfm_ros.store.store import Store
from gfm_ros.weather.sources import update_weather

ROUND_S, WEATHER_S, RETRY_S = 10.0, 3600.0, 300.0
_GATHER_S = 1.0


class NotificationWorker:
    def __init__(self, store: Path, site: Site, clock: Callable[[], datetime | None]) -> None:
        self._path, self._site, self._clock = store, site, clock
        self.sent = self.waiting = 0
        self.problems: dict[str, str] = {}
        self.news, self.new_weather, self._closing = Event(), Event(), Event()
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """What is not sent by now stays in the store."""
        self._closing.set()
        self.news.set()
        self._thread.join(timeout=3)

    def _work(self) -> None:
        weather_due = 0.0
        while True:
            last = self._closing.is_set()
            self.news.clear()
            sent = self.sent
            self._attempt("messages", self._post)
            if last:
                return
            if time.monotonic() >= weather_due:
                fetched = self._attempt("weather", lambda store: update_weather(store, self._site))
                weather_due = time.monotonic() + (WEATHER_S if fetched else RETRY_S)
                self.new_weather.set()
            # Alerts that come close together leave as one message, and chat services limit the rate.
            self.news.wait(ROUND_S)
            self._closing.wait(ROUND_S if self.sent > sent else _GATHER_S)

    def _post(self, store: Store) -> None:
        if now := self._clock():
            (outbox := Outbox(store, self._site)).compose(now)
            self.sent, self.waiting = self.sent + outbox.send(now), outbox.waiting()

    def _attempt(self, name: str, job: Callable[[Store], object]) -> bool:
        try:
            with closing(Store(self._path, write=True)) as store:
                job(store)
        except GfmError as error:
            self.problems = self.problems | {name: str(error)}
            return False
        self.problems = {key: text for key, text in self.problems.items() if key != name}
        return True
