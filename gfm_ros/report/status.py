"""The orchard's state as plain data: what `gfm status --json` prints, and what `Season.status` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from gfm_ros.maturity.forecast import TimeRange
from gfm_ros.maturity.overview import Overview, TreeOverview

T = TypeVar("T")


@dataclass(frozen=True)
class TreeStatus:
    """One tree's state and window. Its attributes are the keys of `gfm status --json`, with the same values.

    Times are ISO 8601 text with the orchard's offset, which `datetime.fromisoformat` and `pandas.to_datetime` read.

    Attributes:
        tree: Its id.
        block: From the tree list.
        state: `unknown`, `early`, `approaching`, `open`, `closing` or `closed`.
        reason: Why the state is `unknown`.
        advice: `collect`, `soon`, `revisit`, `unseen`, `wait` or `done`.
        corrected: The state was set by hand.
        position: `lat` and `lon`, from the tree list.
        seen: When the latest visit's last frame was taken.
        frames: The latest visit's usable frames.
        counts: Distinct objects by stage, at the latest visit.
        shares: By stage; None if nothing was found.
        intervals: The low and high ends of each share's 95% interval.
        opens: An 80% range for the window's opening: `earliest`, `likely` and `latest`.
        closes: The same for its closing.
        rain: When rain will next fall on the window.
    """

    tree: str
    block: str | None
    state: str
    reason: str | None
    advice: str
    corrected: bool
    position: dict[str, float] | None
    seen: str | None
    frames: int
    counts: dict[str, int]
    shares: dict[str, float] | None
    intervals: dict[str, list[float]] | None
    opens: dict[str, str] | None
    closes: dict[str, str] | None
    rain: str | None


def tree_status(tree: TreeOverview) -> TreeStatus:
    """Return one tree as plain data."""
    status = tree.status

    def by_stage(values: Iterable[T]) -> dict[str, T]:
        return dict(zip(status.stages, values, strict=True))

    return TreeStatus(
        tree=status.tree,
        block=status.block or None,
        state=status.state.label,
        reason=status.reason or None,
        advice=tree.advice,
        corrected=status.corrected,
        position={"lat": status.position.lat, "lon": status.position.lon} if status.position else None,
        seen=_iso_time(status.seen),
        frames=status.frames,
        counts=by_stage(status.counts),
        shares=by_stage(status.shares) if status.shares else None,
        intervals=by_stage(map(list, status.intervals)) if status.intervals else None,
        opens=_iso_range(status.opens),
        closes=_iso_range(status.closes),
        rain=_iso_time(tree.rain),
    )


def as_json(overview: Overview) -> dict[str, Any]:
    """Return the whole orchard, ready for `json.dumps`."""
    periods = overview.weather.spraying_periods(overview.now)
    return {
        "crop": overview.crop.name,
        "at": overview.now.isoformat(timespec="seconds"),
        "simulated": overview.simulated,
        "calibrated": overview.calibrated,
        "unassigned_frames": overview.unassigned.frames,
        "unassigned_objects": overview.unassigned.objects,
        "spraying": [{"from": start.isoformat(), "until": end.isoformat()} for start, end in periods],
        "trees": [vars(tree_status(tree)) for tree in overview.trees],
    }


def _iso_time(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def _iso_range(times: TimeRange | None) -> dict[str, str] | None:
    if not times:
        return None
    return {
        "earliest": times.earliest.isoformat(),
        "likely": times.likely.isoformat(),
        "latest": times.latest.isoformat(),
    }
