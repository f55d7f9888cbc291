"""The `alerts` and `outbox` tables: what has been announced, and the messages that wait to be sent.

Times are microseconds since 1970.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Row
from typing import NamedTuple

from gfm_ros.store.database import Database

_SELECT_ALERTS = "SELECT rowid AS number, * FROM alerts"
_SAME_SUBJECT = "tree = ? AND block = ? AND is_rain = ?"


class Subject(NamedTuple):
    """What a run of alerts is about: a tree's state, the rain on a tree, or a block's state."""

    tree: str = ""
    block: str = ""
    is_rain: bool = False


class StoredRain(NamedTuple):
    """The rain that an alert warned of."""

    start: int
    end: int
    mm: float


@dataclass(frozen=True)
class StoredAlert:
    """What the grower has been told."""

    subject: Subject
    kind: int
    state: int
    """The state that they now take the subject to be in."""
    time: int
    """Of its evidence."""
    judged: int
    """The present at which it was raised."""
    text: str = ""
    urgent: bool = False
    missed: bool = False
    rain: StoredRain | None = None
    """Format 2 did not keep it, so its warnings are given once more if the rain is still to come."""
    delivered: bool = True
    """It has been printed or published."""
    number: int = 0
    """Rises with each alert that is stored."""


class Message(NamedTuple):
    """A message that waits for one target."""

    title: str
    body: str
    written: int
    """The present at which it was worded."""
    alerts: Sequence[int] = ()
    """The numbers of the alerts that it accounts for."""
    tries: int = 0
    """How often the target has refused it."""
    due: int = 0
    """When it may be tried next."""
    number: int = 0


class AlertTable:
    """Every alert that has been announced, so that none is repeated."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, alert: StoredAlert) -> int:
        """Record an alert, and return its number."""
        statement = """INSERT INTO alerts (
            tree, block, is_rain, kind, state, time, judged, text, urgent, missed, delivered,
            rain_start, rain_end, rain_mm) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        told = int(alert.kind), int(alert.state), alert.time, alert.judged, alert.text
        flags = alert.urgent, alert.missed, alert.delivered
        return self._database.write(statement, [*alert.subject, *told, *flags, *(alert.rain or (None, None, None))])

    def mark_delivered(self, numbers: Iterable[int]) -> None:
        """Record that alerts have been printed or published."""
        with self._database.transaction(write=True) as sql:
            sql.executemany("UPDATE alerts SET delivered = 1 WHERE rowid = ?", [(number,) for number in numbers])

    def last(self, subject: Subject, after: int, before: int) -> StoredAlert | None:
        """Return the last alert about a subject, among those whose evidence is from between two times."""
        query = f"{_SELECT_ALERTS} WHERE {_SAME_SUBJECT} AND time > ? AND time < ? ORDER BY rowid DESC LIMIT 1"
        row = self._database.row(query, [*subject, after, before])
        return _stored_alert(row) if row else None

    def latest(self, subject: Subject) -> StoredAlert:
        """Return the last alert about a subject, which must have one."""
        (row,) = self._database.rows(f"{_SELECT_ALERTS} WHERE {_SAME_SUBJECT} ORDER BY rowid DESC LIMIT 1", subject)
        return _stored_alert(row)

    def get(self, number: int) -> StoredAlert:
        """Return the alert with a number, which must exist."""
        (row,) = self._database.rows(f"{_SELECT_ALERTS} WHERE rowid = ?", [number])
        return _stored_alert(row)

    def after(self, number: int) -> list[StoredAlert]:
        """Return the alerts that came after one, in order."""
        rows = self._database.rows(f"{_SELECT_ALERTS} WHERE rowid > ? ORDER BY rowid", [number])
        return [_stored_alert(row) for row in rows]


class OutboxTable:
    """A queue of messages for each target."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def replace(self, target: str, messages: Iterable[Message], *, digest: bool) -> None:
        """Queue messages in place of the target's waiting digests, or of its waiting urgent messages."""
        statement = """INSERT INTO outbox (target, digest, title, body, written, alerts, tries, due)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        with self._database.transaction(write=True) as sql:
            sql.execute("DELETE FROM outbox WHERE target = ? AND digest = ?", [target, digest])
            for title, body, written, alerts, tries, due, _ in messages:
                sql.execute(statement, [target, digest, title, body, written, " ".join(map(str, alerts)), tries, due])

    def waiting(self, target: str, *, digest: bool) -> list[Message]:
        """Return a target's digests or its urgent messages, in order."""
        query = "SELECT * FROM outbox WHERE target = ? AND digest = ? ORDER BY number"
        return [_message(row) for row in self._database.rows(query, [target, digest])]

    def first(self, target: str) -> Message | None:
        """Return the message that a target is to get next. Urgent ones go first."""
        row = self._database.row("SELECT * FROM outbox WHERE target = ? ORDER BY digest, number LIMIT 1", [target])
        return _message(row) if row else None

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


def _stored_alert(row: Row) -> StoredAlert:
    return StoredAlert(
        Subject(row["tree"], row["block"], bool(row["is_rain"])),
        row["kind"],
        row["state"],
        row["time"],
        row["judged"],
        row["text"],
        bool(row["urgent"]),
        bool(row["missed"]),
        None if row["rain_start"] is None else StoredRain(row["rain_start"], row["rain_end"], row["rain_mm"]),
        bool(row["delivered"]),
        row["number"],
    )


def _message(row: Row) -> Message:
    alerts = [int(number) for number in row["alerts"].split()]
    return Message(row["title"], row["body"], row["written"], alerts, row["tries"], row["due"], row["number"])
