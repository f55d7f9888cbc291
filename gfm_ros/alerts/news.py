"""Decide whether a tree's state, or the rain on it, is news to a grower who was last told something else."""

from datetime import timedelta

from gfm_ros.alerts.alert import AlertKind
from gfm_ros.core.crop import Crop
from gfm_ros.core.times import from_microseconds, to_microseconds
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.store.alerts import StoredAlert
from gfm_ros.weather.record import Rain, WeatherRecord

_WITHDRAW_BELOW = 0.3
"""An open window is taken back below this chance. It is well under a half, so that a tree on the edge does not flap."""
_REOPEN_ABOVE = 0.7
"""A window that was announced as closed is announced as open again above this chance, for the same reason."""
_STILL_HOLDS = 0.9
"""A tree that has only gone unseen is not taken back while it is this likely to be open, as unpicked fruit stays."""
_HOUR_US = 3600 * 10**6
_EARLIER_US = 3 * _HOUR_US
"""Rain that moves this much earlier is announced again. Forecasts shift by an hour or two at every update."""
_LATER_US = 12 * _HOUR_US
"""Rain that starts this long after the end of what was announced is another spell, or gives another day's picking."""
_GROWTH = 2
"""So is rain that grows to this many times what was announced, if it also grows by `_GROWTH_MM`."""
_GROWTH_MM = 3


def news_of_state(status: Assessment, last: StoredAlert | None, is_new_flush: bool, crop: Crop) -> AlertKind | None:
    """Return what to announce, if anything.

    Args:
        status: The tree now.
        last: What was last told of its state this season.
        is_new_flush: The tree has begun again since.
        crop: Says when a window is approaching.
    """
    state = status.state
    told = State(last.state) if last else State.UNKNOWN
    if is_new_flush:
        if told.is_open and not state.is_open:
            return AlertKind.WITHDRAWN
        told = State.UNKNOWN
    if state > max(told, State.EARLY):
        # A visit that contradicts the rest can make a tree look nearer than it is.
        return None if state is State.APPROACHING and status.revisit else AlertKind(state)
    if told is State.CLOSED and state.is_open:
        return AlertKind(state) if (status.chance or 0) >= _REOPEN_ABOVE else None
    if last and last.kind != AlertKind.WITHDRAWN and state < told and _no_longer_holds(status, told, crop):
        return AlertKind.WITHDRAWN
    return None


def news_of_rain(
    status: Assessment, rain: Rain | None, told: StoredAlert | None, weather: WeatherRecord
) -> AlertKind | None:
    """Return what to announce about the rain on a tree's window, given the last alert about it."""
    warned = told.rain if told else None
    if not warned:
        return AlertKind.RAIN if rain else None
    was_ahead = warned.start > to_microseconds(status.at)
    if not rain:
        # An open tree that will now have closed before the rain is to be collected just as soon.
        has_cleared = not weather.next_rain(status.at, from_microseconds(warned.end + _LATER_US), under_way=True)
        is_news = status.state is State.APPROACHING or (status.state.is_open and has_cleared)
        return AlertKind.RAIN_WITHDRAWN if was_ahead and is_news else None
    start = to_microseconds(rain.start)
    is_another = start >= warned.end + _LATER_US
    is_earlier = was_ahead and start <= warned.start - _EARLIER_US
    has_grown = rain.mm >= max(_GROWTH * warned.mm, warned.mm + _GROWTH_MM)
    return AlertKind.RAIN if is_another or is_earlier or has_grown else None


def _no_longer_holds(status: Assessment, told: State, crop: Crop) -> bool:
    """Say whether a tree that has gone back from what was announced has done so by more than chance."""
    if told <= State.EARLY or status.state.is_open:
        return False
    # With no chance, the evidence itself has gone, as when a photo is excluded.
    if status.chance is None or status.corrected:
        return True
    if told.is_open:
        limit = _STILL_HOLDS if status.state is State.UNKNOWN else _WITHDRAW_BELOW
        return bool(status.revisit) or status.chance < limit
    if status.state is State.UNKNOWN:
        return False
    if told is State.CLOSED:
        return True
    reached = sum((status.shares or ())[crop.stages.index(crop.target) :])
    could_be_soon = status.opens and status.opens.earliest - status.at <= timedelta(days=crop.notice_days)
    return reached < crop.approaching_from * crop.opens_at / 2 and not could_be_soon
