"""Hourly weather from Open-Meteo. Nothing here runs unless a site file asks for it."""

import json
from datetime import datetime, timedelta, timezone
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from gfm_ros.core.errors import ServiceError
from gfm_ros.core.site import OpenMeteo
from gfm_ros.core.weather import Hour
from gfm_ros.weather.stations import metric

_VARIABLES = {
    "temperature": "temperature_2m",
    "rain": "precipitation",
    "wind": "wind_speed_10m",
    "humidity": "relative_humidity_2m",
    "cloud": "cloud_cover",
}
_TIMEOUT_S, _MAX_BYTES = 20, 2**24


def fetch(service: OpenMeteo) -> list[Hour]:
    """The past month and the coming week. The place is sent to the nearest hundredth of a degree."""
    key = service.api_key.get_secret_value()
    query = {"latitude": f"{service.lat:.2f}", "longitude": f"{service.lon:.2f}", "timezone": "auto", "past_days": 31}
    query |= {"hourly": ",".join(_VARIABLES.values())} | ({"apikey": key} if key else {})
    url = service.url or f"https://{'customer-' * bool(key)}api.open-meteo.com/v1/forecast"
    try:
        try:
            reply = urlopen(f"{url}?{urlencode(query)}", timeout=_TIMEOUT_S)
        except HTTPError as refusal:
            if refusal.code not in {400, 429}:
                raise
            reply = refusal
        with reply:
            return parse(reply.read(_MAX_BYTES))
    except (OSError, HTTPException, ValueError, ServiceError) as error:
        text = str(error) if isinstance(error, ServiceError) else f"Open-Meteo cannot be reached: {error}."
        raise ServiceError(text.replace(key, "***") if key else text) from None


def parse(data: bytes) -> list[Hour]:
    """Read a reply. Its times are local, and all have the one offset that it states."""
    try:
        reply = json.loads(data)
        if reply.get("error"):
            raise ServiceError(f"Open-Meteo refused: {reply.get('reason')}.")
        zone, hourly = timezone(timedelta(seconds=reply["utc_offset_seconds"])), reply["hourly"]
        columns = {
            quantity: [metric(quantity, value, reply["hourly_units"][name], "Open-Meteo") for value in hourly[name]]
            for quantity, name in _VARIABLES.items()
            if name in hourly
        }
        return [
            Hour(
                datetime.fromtimestamp(time, zone)
                if isinstance(time, int)
                else datetime.fromisoformat(time).replace(tzinfo=zone),
                **{quantity: values[index] for quantity, values in columns.items()},
            )
            for index, time in enumerate(hourly["time"])
        ]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ServiceError(f"This is not an hourly reply of Open-Meteo ({type(error).__name__}: {error}).") from None
