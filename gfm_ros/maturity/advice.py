"""What to do about a tree, given its state and the rain."""

from datetime import datetime, timedelta
from typing import Literal, get_args

from gfm_ros.core.crop import Crop
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.weather.record import Rain, WeatherRecord

Advice = Literal["collect", "soon", "revisit", "unseen", "wait", "done"]
ADVICE: tuple[Advice, ...] = get_args(Advice)
"""In the order of a grower's list."""

_RAIN_NOTICE = timedelta(days=1)
"""Rain that is this near brings collection forward, since tomorrow's list would come too late."""
_ADVICE_BY_STATE: dict[State, Advice] = {State.EARLY: "wait", State.APPROACHING: "soon", State.CLOSED: "done"}


def rain_on_window(status: Assessment, weather: WeatherRecord, crop: Crop, now: datetime) -> Rain | None:
    """Return the next rain that will find the tree's window open, with something left to collect."""
    if status.collected:
        return None
    if status.state.is_open:
        start = now
    elif status.state is State.APPROACHING and status.opens and not _hangs_on_an_odd_visit(status):
        start = max(now, status.opens.likely)
    else:
        return None
    end = status.closes.latest if status.closes else start + timedelta(days=crop.stale_days)
    # A tree that ripens while it is raining cannot be collected before that rain.
    return weather.next_rain(start, end, under_way=status.state.is_open)


def advise(status: Assessment, rain: Rain | None, now: datetime) -> Advice:
    """Return the list that a tree belongs on. One that is open stays on the pickers' list despite an odd visit."""
    if status.collected:
        return "done"
    if status.state.is_open:
        return "collect"
    if status.state is State.UNKNOWN:
        return "revisit" if status.seen else "unseen"
    if rain and rain.start - now <= _RAIN_NOTICE:
        return "collect"
    return "revisit" if status.revisit else _ADVICE_BY_STATE[status.state]


def _hangs_on_an_odd_visit(status: Assessment) -> bool:
    return bool(status.revisit) and (status.chance or 0) < 1 / 2
