"""Messages for growers: one digest a day, and urgent changes at once. They wait in the store until they are taken."""

import logging
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from gfm_ros.alerts.alerts import RAIN
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.site import Site
from gfm_ros.core.times import to_microseconds
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.overview import Overview
from gfm_ros.store.store import Store

MAX_BYTES = 1900
"""WeCom takes 2048 with the title."""
BURST = 3
"""Messages to one target in one go. Chat services take 20 a minute."""
_URGENT = (int(State.OPEN), int(State.CLOSING), RAIN)
_MINUTE_US = 60_000_000


class Outbox:
    def __init__(self, store: Store, site: Site) -> None:
        self._store, self._site, self._words = store, site, Translator(site.language)
        self._targets = targets_of(site)

    def compose(self, now: datetime) -> None:
        """Queue what is due. A simulation notifies nobody."""
        if not self._targets or self._store.simulated:
            return
        now, database = now.astimezone(self._store.zone), self._store.database
        crop = self._words.term(self._store.crop.name)
        with database.transaction(write=True) as sql:
            after = int(database.setting("alerts_sent") or 0)
            rows = sql.execute(
                "SELECT rowid, * FROM alerts WHERE rowid > ? ORDER BY tree > '', rowid", [after]
            ).fetchall()
            # Those from a replay of earlier days are history.
            fresh = to_microseconds(now - timedelta(days=self._store.crop.stale_days))
            if urgent := [row["text"] for row in rows if row["kind"] in _URGENT and row["time"] >= fresh]:
                title = self._words("urgent", crop=crop, time=f"{now:%m-%d %H:%M}")
                self._queue(title, self._fit(urgent, "\n", MAX_BYTES - len(title.encode())), digest=False)
            if rows:
                database.remember("alerts_sent", str(max(row["rowid"] for row in rows)))

        day = now.date().isoformat()
        if now.hour >= self._site.digest_hour and database.setting("digest_day") != day and (body := self._digest(now)):
            with database.transaction(write=True) as sql:
                if database.setting("digest_day") != day:
                    sql.execute("DELETE FROM outbox WHERE digest")  # One that never left is out of date.
                    self._queue(self._words("digest", crop=crop, day=day), body, digest=True)
                    database.remember("digest_day", day)

    def send(self, now: datetime, *, at_once: bool = False) -> int:
        """Offer each target its oldest messages. After a refusal it is left alone for a while, unless `at_once`."""
        sent, moment, database = 0, to_microseconds(now), self._store.database
        for key, target in self._targets.items():
            for _ in range(BURST):
                with database.transaction(write=True) as sql:
                    row = sql.execute("SELECT * FROM outbox WHERE target = ? ORDER BY number", [key]).fetchone()
                    # A time too far ahead is from before the clock was put back.
                    if not row or (moment < row["due"] <= moment + 16 * _MINUTE_US and not (at_once and row["tries"])):
                        break
                    # Claimed before it is sent, so that a second sender passes it over.
                    due = moment + min(2 ** row["tries"], 30) * _MINUTE_US // 2
                    sql.execute("UPDATE outbox SET due = ? WHERE number = ?", [due, row["number"]])
                taken = target.notify(row["body"], row["title"], body_format="text")
                with database.transaction(write=True) as sql:
                    change = "DELETE FROM outbox" if taken else "UPDATE outbox SET tries = tries + 1"
                    sql.execute(f"{change} WHERE number = ?", [row["number"]])
                if not taken:
                    break
                sent += 1
        return sent

    def waiting(self) -> int:
        with self._store.database.transaction() as sql:
            return sum(target in self._targets for (target,) in sql.execute("SELECT target FROM outbox"))

    def _queue(self, title: str, body: str, *, digest: bool) -> None:
        with self._store.database.transaction(write=True) as sql:
            rows = ((key, digest, title, body) for key in self._targets)
            sql.executemany("INSERT INTO outbox (target, digest, title, body) VALUES (?, ?, ?, ?)", rows)

    def _digest(self, now: datetime) -> str:
        """Empty out of season: when no tree is near its window, and none has been seen lately."""
        latest = self._store.latest_time()
        if not latest or now - latest > timedelta(days=3 * self._store.crop.stale_days):
            return ""
        today = Overview(self._store, now, self._words)
        lines = [
            (self._words(f"advice.{advice}"), [each.status.tree for each in items] or [self._words("report.nothing")])
            for advice, items in list(today.lists().items())[:4]
            if items or advice == "collect"
        ] + today.weather_lines()
        room = MAX_BYTES // len(lines) - 100
        return "\n".join(
            self._words("line", heading=heading, items=self._fit(entries, self._words("comma"), room))
            for heading, entries in lines
        )

    def _fit(self, entries: Sequence[str], separator: str, room: int) -> str:
        kept: list[str] = []
        for entry in entries:
            if (room := room - len((entry + separator).encode())) < 30:
                return separator.join([*kept, self._words("more", count=len(entries) - len(kept))])
            kept.append(entry)
        return separator.join(kept)


def targets_of(site: Site) -> dict[str, Any]:
    """An Apprise client for each URL, under a name that does not give the URL away."""
    return dict(_clients(each.get_secret_value() for each in site.notify)) if site.notify else {}


def _clients(urls: Iterable[str]) -> Iterable[tuple[str, Any]]:
    import apprise

    logging.getLogger("apprise").disabled = True  # Its messages can quote a URL.
    for number, url in enumerate(urls, 1):
        if not (client := apprise.Apprise()).add(url):
            raise ConfigError(f"Entry {number} under 'notify' in the site file is not a URL that Apprise knows.")
        yield sha256(url.encode()).hexdigest()[:16], client
