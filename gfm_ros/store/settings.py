"""The `settings` table: single values by name."""

from typing import Literal

from gfm_ros.store.database import Database

Name = Literal[
    "crop", "timezone", "timezone_assumed", "origin", "calibration", "days_stale", "alerts_sent", "digest_day"
]


class SettingTable:
    """Text values by name."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: Name) -> str:
        """Return a value, which is empty if it was never set."""
        return self._database.value("SELECT value FROM settings WHERE name = ?", [name]) or ""

    def set(self, name: Name, value: str) -> None:
        """Store a value in place of the one before."""
        self._database.write("REPLACE INTO settings VALUES (?, ?)", [name, value])
