"""The `alerts` and `outbox` tables: what has been announced, and the messages that wait to be sent.

Times are microseconds since 1970.
"""

from collections.abc import Iterable
from typing import NamedTuple

from gfm_ros.store.database import Database


class StoredAlert(NamedTuple):
    """An alert that has been announced."""

    number: int
    """Rises with each alert."""
    kind: int
    time: int
    """Of its evidence."""
    text: str


class Message(NamedTuple):
    """A message that waits for one target."""

    number: int
    title: str
    body: str
    tries: int
    """How often the target has refused it."""
    due: int
    """When it may be tried next."""


class AlertTable:
    """Every alert that has been announced, so that none is repeated."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, *, tree: str, block: str, kind: int, time: int, text: str) -> None:
        """Record an alert about a tree, or with an empty `tree` about a block."""
        self._database.write("INSERT INTO alerts VALUES (?, ?, ?, ?, ?)", [tree, int(kind), time, text, block])

    def last_time(self, tree: str, first_kind: int, last_kind: int) -> int | None:
        """Return the time of a tree's latest alert within a range of kinds."""
        query = "SELECT max(time) FROM alerts WHERE tree = ? AND kind BETWEEN ? AND ?"
        return self._database.value(query, [tree, int(first_kind), int(last_kind)])

    def last_kind_of_block(self, block: str, after: int) -> int | None:
        """Return the kind of a block's last alert, if that came after a time."""
        query = "SELECT kind FROM alerts WHERE tree = '' AND block = ? AND time > ? ORDER BY rowid DESC LIMIT 1"
        return self._database.value(query, [block, after])

    def after(self, number: int) -> list[StoredAlert]:
        """Return the alerts that came after one, those about blocks first."""
        query = "SELECT rowid, kind, time, text FROM alerts WHERE rowid > ? ORDER BY tree > '', rowid"
        return [StoredAlert(*row) for row in self._database.rows(query, [number])]


class OutboxTable:
    """A queue of messages for each target."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, targets: Iterable[str], title: str, body: str, *, digest: bool) -> None:
        """Queue a message for each of the targets."""
        rows = [(target, digest, title, body) for target in targets]
        with self._database.transaction(write=True) as sql:
            sql.executemany("INSERT INTO outbox (target, digest, title, body) VALUES (?, ?, ?, ?)", rows)

    def oldest(self, target: str) -> Message | None:
        """Return the first message in a target's queue."""
        query = "SELECT number, title, body, tries, due FROM outbox WHERE target = ? ORDER BY number LIMIT 1"
        row = self._database.row(query, [target])
        return Message(*row) if row else None

    def count(self, target: str) -> int:
        """Return the length of a target's queue."""
        return int(self._database.value("SELECT count(*) FROM outbox WHERE target = ?", [target]))

    def postpone(self, number: int, due: int) -> None:
        """Set when a message may be tried next."""
        self._database.write("UPDATE outbox SET due = ? WHERE number = ?", [due, number])

    def count_refusal(self, number: int) -> None:
        """Record that a message was refused."""
        self._database.write("UPDATE outbox SET tries = tries + 1 WHERE number = ?", [number])

    def delete(self, number: int) -> None:
        """Remove a message."""
        self._database.write("DELETE FROM outbox WHERE number = ?", [number])

    def delete_digests(self) -> None:
        """Remove every daily digest that is still waiting."""
        self._database.write("DELETE FROM outbox WHERE digest")
