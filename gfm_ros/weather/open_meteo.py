"""Hourly weather from the Open-Meteo service. It is contacted only if a site file asks for that."""

import json
from datetime import datetime, timedelta, timezone, tzinfo
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from gfm_ros.core.errors import ServiceError
from gfm_ros.core.site import OpenMeteo
from gfm_ros.core.weather import Hour
from gfm_ros.weather.units import to_metric

_FREE_URL = "https://api.open-meteo.com/v1/forecast"
_CUSTOMER_URL = "https://customer-api.open-meteo.com/v1/forecast"
_VARIABLES = {
    "temperature": "temperature_2m",
    "rain": "precipitation",
    "wind": "wind_speed_10m",
    "humidity": "relative_humidity_2m",
    "cloud": "cloud_cover",
}
"""Open-Meteo's name for each field of `Hour`."""
_PAST_DAYS = 31
"""Covers the four weeks from which thermal time takes its average."""
_TIMEOUT_S = 20
"""Allows for a slow rural link, without holding up alerts for long."""
_MAX_REPLY_BYTES = 16 * 2**20
"""Far more than a real reply. It bounds the memory that a faulty server can take."""
_EXPLAINED_STATUSES = frozenset({HTTPStatus.BAD_REQUEST, HTTPStatus.TOO_MANY_REQUESTS})
"""With these errors, the body is JSON that gives the reason."""


def fetch(service: OpenMeteo) -> list[Hour]:
    """Return the past month's weather and the coming week's. For privacy, the place is sent rounded to 0.01°.

    Raises:
        ServiceError: The service cannot be reached, or refused. The message never contains the API key.
        ConfigError: The reply has an unknown unit or an impossible value.
    """
    key = service.api_key.get_secret_value()
    try:
        return parse(_download(_request_url(service, key)))
    except ServiceError as error:
        message = str(error)
    except (OSError, HTTPException, ValueError) as error:
        message = f"Open-Meteo cannot be reached: {error}."
    if key:
        message = message.replace(key, "***")
    raise ServiceError(message) from None


def parse(data: bytes) -> list[Hour]:
    """Read the JSON of an hourly reply.

    Raises:
        ServiceError: It is a refusal, or not such a reply.
        ConfigError: It has an unknown unit or an impossible value.
    """
    try:
        reply = json.loads(data)
        if reply.get("error"):
            raise ServiceError(f"Open-Meteo refused: {reply.get('reason')}.")
        return _read_hours(reply)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ServiceError(f"This is not an hourly reply of Open-Meteo ({type(error).__name__}: {error}).") from None


def _request_url(service: OpenMeteo, key: str) -> str:
    query = {
        "latitude": f"{service.lat:.2f}",
        "longitude": f"{service.lon:.2f}",
        "timezone": "auto",
        "past_days": _PAST_DAYS,
        "hourly": ",".join(_VARIABLES.values()),
    }
    if key:
        query["apikey"] = key
    default_url = _CUSTOMER_URL if key else _FREE_URL
    return f"{service.url or default_url}?{urlencode(query)}"


def _download(url: str) -> bytes:
    try:
        response = urlopen(url, timeout=_TIMEOUT_S)
    except HTTPError as refusal:
        if refusal.code not in _EXPLAINED_STATUSES:
            raise
        response = refusal
    with response:
        return response.read(_MAX_REPLY_BYTES)


def _read_hours(reply: dict[str, Any]) -> list[Hour]:
    # The times are local, and all have the one offset that the reply states.
    zone = timezone(timedelta(seconds=reply["utc_offset_seconds"]))
    hourly = reply["hourly"]
    columns = {}
    for quantity, variable in _VARIABLES.items():
        if variable in hourly:
            columns[quantity] = [
                to_metric(quantity, value, reply["hourly_units"][variable], "Open-Meteo") for value in hourly[variable]
            ]
    hours = []
    for index, stamp in enumerate(hourly["time"]):
        time = _read_time(stamp, zone)
        readings = {quantity: values[index] for quantity, values in columns.items()}
        hours.append(Hour.of(time, readings))
    return hours


def _read_time(stamp: int | str, zone: tzinfo) -> datetime:
    """Read Unix seconds, or an ISO time without an offset."""
    if isinstance(stamp, int):
        return datetime.fromtimestamp(stamp, zone)
    return datetime.fromisoformat(stamp).replace(tzinfo=zone)
