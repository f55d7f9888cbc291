"""One hour of weather."""

from datetime import datetime, timedelta
from typing import NamedTuple

HOUR = timedelta(hours=1)


class Hour(NamedTuple):
    """The weather of the hour that ends at `time`. None is unknown."""

    time: datetime
    temperature: float | None = None
    """In °C."""
    rain: float | None = None
    """In mm."""
    wind: float | None = None
    """In m/s."""
    humidity: float | None = None
    """Relative humidity, in per cent."""
    cloud: float | None = None
    """Cloud cover, in per cent."""
