"""The season store's SQLite file: opening it, bringing it up to date, and errors in the user's terms."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gfm_ros.core.errors import StoreError
from gfm_ros.store.migrations import APPLICATION_ID, FORMAT, STEPS

_BUSY_S = 120


class Database:
    """One connection, which several processes may have to the same file."""

    def __init__(self, path: Path, *, create: bool, write: bool = False) -> None:
        """With neither `create` nor `write`, a file that cannot be written is read all the same."""
        self.path = path
        if not create and not path.is_file():
            raise StoreError(f"There is no season store at {path}. 'gfm survey' starts one.")
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            locked = not all(os.access(each, os.W_OK) for each in (path, path.parent) if each.exists())
            if locked and (create or write):
                raise StoreError(f"The season store {path} cannot be used: it, or its folder, is read-only.")
            self._connection = sqlite3.connect(":memory:" if locked else path, timeout=_BUSY_S, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
        try:
            with self._explained():
                if locked:
                    self._copy_in()
                self._upgrade(create)
        except StoreError:
            self.close()
            raise

    def _copy_in(self) -> None:
        """WAL mode needs a file beside the store even to read it, unless SQLite is told that nothing writes."""
        mode = "mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1"
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?{mode}", uri=True)) as file:
            file.backup(self._connection)

    def _upgrade(self, create: bool) -> None:
        if self._format(create) < FORMAT:
            with self.transaction(write=True) as sql:
                for step in STEPS[self._format(create) :]:
                    for statement in step:
                        sql.execute(statement)
                sql.execute(f"PRAGMA user_version = {FORMAT}")
        if create:
            self._enter_wal()
        self._connection.execute("PRAGMA synchronous = NORMAL")

    def _enter_wal(self) -> None:
        """Changing the journal does not wait for another writer as everything else does."""
        for _ in range(100):
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error):
                    raise
                with self.transaction(write=True):
                    pass

    def _format(self, create: bool) -> int:
        with self.transaction() as sql:
            if create and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                return 0
            if sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise StoreError(f"{self.path} is not a season store.")
            if (version := int(sql.execute("PRAGMA user_version").fetchone()[0])) > FORMAT:
                raise StoreError(f"{self.path} was written by a newer gfm_ros: upgrade to open it.")
        return version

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

    def remember(self, name: str, value: str) -> None:
        with self.transaction(write=True) as sql:
            sql.execute("REPLACE INTO settings VALUES (?, ?)", [name, value])

    def version(self) -> int:
        """A number that changes when another connection has written."""
        with self._explained():
            return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            hint = " What it held is safe: free some space, and run this again." * any(
                sign in str(error) for sign in ("full", "I/O", "space")
            )
            raise StoreError(f"The season store {self.path} cannot be used: {error}.{hint}") from error
