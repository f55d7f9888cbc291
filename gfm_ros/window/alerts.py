"""Announce each step of a tree's window once."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from gfm_ros.orchard.store import Store
from gfm_ros.times import to_microseconds
from gfm_ros.window.assess import State, TreeStatus
from gfm_ros.window.forecast import TimeRange

_HEADLINES = {
    State.APPROACHING: "the window is approaching, get ready to {action}",
    State.OPEN: "the window is open, {action} now",
    State.CLOSING: "the window is closing, last chance to {action}",
    State.CLOSED: "the window has closed",
}


@dataclass(frozen=True)
class Alert:
    status: TreeStatus
    text: str


def announce(status: TreeStatus, store: Store) -> Alert | None:
    """Return an alert if the tree has got further than any alert this season has said, and remember it.

    A step that fell between two visits is passed over: it would be news of the past.
    """
    if status.state not in _HEADLINES or status.seen is None:
        return None
    season = timedelta(days=store.crop.season_days)
    with store.database.transaction(write=True) as sql:
        said = "SELECT 1 FROM alerts WHERE tree = ? AND kind >= ? AND time > ?"
        if sql.execute(said, [status.tree, int(status.state), to_microseconds(status.seen - season)]).fetchone():
            return None
        alert = Alert(status, _text(status, status.seen, store))
        row = [status.tree, int(status.state), to_microseconds(status.seen), alert.text]
        sql.execute("INSERT INTO alerts VALUES (?, ?, ?, ?)", row)
    return alert


def _text(status: TreeStatus, seen: datetime, store: Store) -> str:
    def when(time: datetime) -> str:
        return f"{time.astimezone(store.zone):%m-%d %H:%M}"

    def expected(verb: str, window: TimeRange | None) -> str:
        if not window:
            return ""
        return f" Expected to {verb} about {when(window.likely)} ({when(window.earliest)} to {when(window.latest)})."

    shares = ", ".join(f"{share:.0%} {stage}" for stage, share in zip(status.stages, status.shares or (), strict=True))
    return (
        ("Simulated tree" if store.simulated else "Tree")
        + f" {status.tree}: {_HEADLINES[status.state].format(action=store.crop.action)}."
        + f" Seen {when(seen)}: {shares}."
        + (expected("open", status.opens) if status.state is State.APPROACHING else "")
        + (expected("close", status.closes) if status.state is not State.CLOSED else "")
    )
