"""One hour of weather."""

from collections.abc import Mapping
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
    rain_is_daily: bool = False
    """`rain` is an even share of the day's total, all of which may fall in this hour."""

    @classmethod
    def of(cls, time: datetime, values: Mapping[str, float | None]) -> "Hour":
        """Return an hour from its measurements by name. Any other names are passed over."""
        get = values.get
        return cls(time, get("temperature"), get("rain"), get("wind"), get("humidity"), get("cloud"))
