"""A tree's state and window at a given time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum

from gfm_ros.ingest.frame import Position
from gfm_ros.orchard.crop import Crop
from gfm_ros.orchard.store import Store
from gfm_ros.orchard.visit import Visit
from gfm_ros.window.forecast import TimeRange, crossing


class State(IntEnum):
    """In the order of a season. The numbers are the constants of gfm_msgs, and are stored."""

    UNKNOWN = 0
    EARLY = 1
    APPROACHING = 2
    OPEN = 3
    CLOSING = 4
    CLOSED = 5

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, kw_only=True)
class TreeStatus:
    """Counts, shares and intervals are the latest visit's, in the order of `stages`."""

    tree: str
    state: State
    reason: str = ""
    """Why the state is unknown."""
    position: Position | None
    seen: datetime | None = None
    frames: int = 0
    stages: tuple[str, ...]
    counts: tuple[int, ...]
    intervals: tuple[tuple[float, float], ...] | None = None
    opens: TimeRange | None = None
    closes: TimeRange | None = None

    @property
    def shares(self) -> tuple[float, ...] | None:
        total = sum(self.counts)
        return tuple(count / total for count in self.counts) if total else None


def state_of(reached: float, passed: float, crop: Crop) -> State:
    """The state of a tree on which the share `reached` is at the target stage or later, and `passed` is later."""
    if passed >= crop.closes_at:
        return State.CLOSED
    if reached >= crop.opens_at:
        return State.CLOSING if passed >= crop.closes_at * crop.closing_from else State.OPEN
    return State.APPROACHING if reached >= crop.opens_at * crop.approaching_from else State.EARLY


def assess(tree: str, position: Position | None, visits: Sequence[Visit], crop: Crop, now: datetime) -> TreeStatus:
    """Judge one tree by its visits, oldest first."""
    if not visits:
        counts = (0,) * len(crop.stages)
        return TreeStatus(
            tree=tree, state=State.UNKNOWN, reason="not seen", position=position, stages=crop.stages, counts=counts
        )
    latest, target, season = visits[-1], crop.stages.index(crop.target), timedelta(days=crop.season_days)
    usable = [each for each in visits if each.objects >= crop.min_objects and latest.time - each.time < season]
    opens = crossing(usable, target, crop.opens_at, crop.likeness)
    closes = crossing(usable, target + 1, crop.closes_at, crop.likeness)

    state, reason, age = State.UNKNOWN, "", now - latest.time
    if latest.objects < crop.min_objects:
        reason = f"found {latest.objects}, needs {crop.min_objects}"
    else:
        state = state_of(latest.share_from(target), latest.share_from(target + 1), crop)
        if age > (season if state is State.CLOSED else timedelta(days=crop.stale_days)):
            state, reason = State.UNKNOWN, f"not seen for over {crop.stale_days:g} days"
        elif closes and latest.time < closes.likely and closes.latest < now:
            state = State.CLOSED
        elif opens and latest.time < opens.likely and opens.latest < now:
            state = max(state, State.OPEN)
    return TreeStatus(
        tree=tree,
        state=state,
        reason=reason,
        position=position,
        seen=latest.time,
        frames=latest.frames,
        stages=crop.stages,
        counts=latest.counts,
        intervals=tuple(latest.intervals(crop.likeness)) if latest.objects else None,
        opens=opens,
        closes=closes,
    )


def assess_orchard(store: Store, now: datetime, *, until: datetime | None = None) -> list[TreeStatus]:
    """Judge every listed or surveyed tree, T2 before T10, leaving out frames taken after `until`."""
    with store.database.transaction():
        listed, surveyed, visits = store.tree_list(), store.surveyed(), store.visits(until=until)
    names = sorted({*listed, *surveyed}, key=natural_order)
    return [assess(name, listed.get(name), visits.get(name, []), store.crop, now) for name in names]


def natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
