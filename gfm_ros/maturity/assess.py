"""A tree's state and window at a given time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Literal, get_args

from gfm_ros.core.capture import Position
from gfm_ros.core.crop import Crop
from gfm_ros.core.tree import Tree
from gfm_ros.core.visit import Visit
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.forecast import TimeRange

Advice = Literal["collect", "soon", "revisit", "unseen", "wait", "done"]
ADVICE: tuple[Advice, ...] = get_args(Advice)
"""In the order of a grower's list."""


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


@dataclass(frozen=True)
class History:
    """All that is known of a tree, whatever the time."""

    name: str
    tree: Tree = Tree()  # noqa: RUF009 - immutable
    latest: Visit | None = None
    cycle: tuple[Visit, ...] = ()
    opens: TimeRange | None = None
    closes: TimeRange | None = None
    photographed: bool = False
    verdict: tuple[State, datetime] | None = None
    """The state that a grower gave it, and when."""


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Counts, shares and intervals are the latest visit's, in the order of `stages`."""

    tree: str
    state: State
    reason: str = ""
    """Why the state is unknown."""
    position: Position | None
    block: str = ""
    seen: datetime | None = None
    frames: int = 0
    stages: tuple[str, ...]
    counts: tuple[int, ...]
    intervals: tuple[tuple[float, float], ...] | None = None
    opens: TimeRange | None = None
    closes: TimeRange | None = None
    corrected: bool = False
    """The state is the grower's own."""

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


def assess(history: History, crop: Crop, now: datetime, words: Translator) -> Assessment:
    latest, state, reason = history.latest, State.UNKNOWN, ""
    verdict = history.verdict
    if verdict and not ((latest and latest.time > verdict[1]) or _stale(*verdict, crop, now)):
        state = verdict[0]
    elif not latest:
        reason = words("reason.unusable" if history.photographed else "reason.unseen")
    elif latest.objects < crop.min_objects:
        reason = words("reason.few", found=latest.objects, needed=crop.min_objects)
    else:
        target = crop.stages.index(crop.target)
        state = state_of(latest.share_from(target), latest.share_from(target + 1), crop)
        if _stale(state, latest.time, crop, now):
            state, reason = State.UNKNOWN, words("reason.stale", days=f"{crop.stale_days:g}")
        else:
            state, verdict = _moved_on(state, history, latest.time, crop, now), None
    return Assessment(
        tree=history.name,
        state=state,
        reason=reason,
        position=history.tree.position,
        block=history.tree.block,
        seen=latest.time if latest else None,
        frames=latest.frames if latest else 0,
        stages=crop.stages,
        counts=latest.counts if latest else (0,) * len(crop.stages),
        intervals=tuple(latest.intervals(crop.likeness)) if latest and latest.objects else None,
        opens=history.opens,
        closes=history.closes,
        corrected=bool(verdict and state),
    )


def advise(status: Assessment, rain: datetime | None, now: datetime) -> Advice:
    """Rain that will hit the window within a day brings collection forward."""
    if status.state is State.UNKNOWN:
        return "revisit" if status.seen else "unseen"
    if status.state is State.APPROACHING:
        return "collect" if rain and rain - now <= timedelta(days=1) else "soon"
    return "wait" if status.state is State.EARLY else "done" if status.state is State.CLOSED else "collect"


def _stale(state: State, seen: datetime, crop: Crop, now: datetime) -> bool:
    return now - seen > timedelta(days=crop.season_days if state is State.CLOSED else crop.stale_days)


def _moved_on(state: State, history: History, seen: datetime, crop: Crop, now: datetime) -> State:
    """Between visits, a tree follows its forecast."""
    opens, closes = (each if each and seen < each.likely else None for each in (history.opens, history.closes))
    notice = timedelta(days=crop.notice_days)
    if closes and closes.latest < now:
        return State.CLOSED
    if opens and opens.likely - notice < now:
        state = max(state, State.OPEN if opens.latest < now else State.APPROACHING)
    return State.CLOSING if state is State.OPEN and closes and closes.likely - notice / 2 < now else state
