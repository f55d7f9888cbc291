"""The season store's SQLite file: its format, and errors in the user's terms."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gfm_ros.errors import StoreError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"GFMS", "big")
# Times are microseconds since 1970 UTC; days are local.
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE trees (tree TEXT PRIMARY KEY, lat REAL, lon REAL)",
    """CREATE TABLE frames (
        id TEXT PRIMARY KEY, source TEXT NOT NULL, tree TEXT, time INTEGER NOT NULL, day TEXT NOT NULL,
        width INTEGER, height INTEGER, lat REAL, lon REAL, alt REAL, heading REAL,
        model TEXT NOT NULL, objects INTEGER NOT NULL, counts TEXT NOT NULL, detections BLOB NOT NULL)""",
    "CREATE INDEX frames_by_visit ON frames (tree, day, time, objects, counts)",
    "CREATE TABLE alerts (tree TEXT NOT NULL, kind INTEGER NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL)",
    "CREATE INDEX alerts_by_tree ON alerts (tree)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """One connection, which several processes may have to the same file."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        if not create and not path.is_file():
            raise StoreError(f"There is no season store at {path}. 'gfm survey' starts one.")
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        try:
            self._check_format(create)
        except StoreError:
            self.close()
            raise

    def _check_format(self, create: bool) -> None:
        with self.transaction(write=create) as sql:
            if create and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    sql.execute(statement)
            if sql.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise StoreError(f"{self.path} is not a season store.")
            if sql.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise StoreError(f"{self.path} was written by a newer gfm_ros: upgrade to open it.")
        if create:
            with self._explained():
                self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All of the block happens or none of it. A transaction inside another joins it."""
        if self._connection.in_transaction:
            yield self._connection
            return
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._connection

    def setting(self, name: str) -> str | None:
        with self.transaction() as sql:
            row = sql.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The season store {self.path} cannot be used: {error}.") from error
