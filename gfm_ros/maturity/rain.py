"""Find the rain that will fall on a tree's window."""

from datetime import datetime, timedelta

from gfm_ros.core.crop import Crop
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.weather.record import WeatherRecord


def rain_on_window(status: Assessment, weather: WeatherRecord, crop: Crop, now: datetime) -> datetime | None:
    """Return when rain next falls on a window that is open, or may be by then."""
    if status.state in (State.OPEN, State.CLOSING):
        start = now
    elif status.state is State.APPROACHING and status.opens:
        start = max(now, status.opens.earliest)
    else:
        return None
    end = status.closes.latest if status.closes else start + timedelta(days=crop.stale_days)
    return weather.first_rain(start, end)
