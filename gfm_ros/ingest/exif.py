"""Read a photo's time, position and camera settings from its EXIF metadata.

Cameras and editors write all kinds of wrong values. A tag that is missing or malformed gives None.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, Base

from gfm_ros.core.capture import Position
from gfm_ros.core.times import plausible_time

Tags = Mapping[int, Any]
"""One directory of EXIF tags, by number."""

_TAG_ERRORS = (KeyError, TypeError, ValueError, ZeroDivisionError)
"""What reading a missing or malformed tag raises."""
_TIME_TAGS = (
    (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
    (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
)
"""Each time and its UTC offset, in order of preference. Plain DateTime is absent: it is the time of the last edit."""
_BELOW_SEA_LEVEL = frozenset({1, b"\x01"})
"""The values of GPSAltitudeRef that make the altitude negative."""


def read_number(tags: Tags, tag: int) -> float | None:
    """Return a tag's value if it is a finite number."""
    try:
        value = float(tags[tag])
    except _TAG_ERRORS:
        return None
    return value if math.isfinite(value) else None


def read_time(camera_tags: Tags) -> datetime | None:
    """Return the capture time from the Exif directory. It has a zone only if the camera recorded its offset."""
    for time_tag, offset_tag in _TIME_TAGS:
        try:
            time = _parse_time(_read_text(camera_tags, time_tag))
        except _TAG_ERRORS:
            continue
        with suppress(*_TAG_ERRORS):
            zone = datetime.strptime(_read_text(camera_tags, offset_tag), "%z").tzinfo
            time = time.replace(tzinfo=zone)
        return plausible_time(time)
    return None


def read_position(gps_tags: Tags) -> Position | None:
    """Return the position from the GPS directory."""
    altitude = read_number(gps_tags, GPS.GPSAltitude)
    if altitude and gps_tags.get(GPS.GPSAltitudeRef) in _BELOW_SEA_LEVEL:
        altitude = -altitude
    try:
        lat = _read_degrees(gps_tags, GPS.GPSLatitude, GPS.GPSLatitudeRef)
        lon = _read_degrees(gps_tags, GPS.GPSLongitude, GPS.GPSLongitudeRef)
    except _TAG_ERRORS:
        return None
    return Position.checked(lat, lon, altitude)


def _read_text(tags: Tags, tag: int) -> str:
    return str(tags[tag]).strip("\0 ")


def _parse_time(text: str) -> datetime:
    """Parse EXIF's `YYYY:MM:DD HH:MM:SS`, also with the other separators that some programs write."""
    text = text.replace("-", ":").replace("/", ":").replace("T", " ")
    return datetime.strptime(text[: len("YYYY:MM:DD HH:MM:SS")], "%Y:%m:%d %H:%M:%S")


def _read_degrees(gps_tags: Tags, angle_tag: int, hemisphere_tag: int) -> float:
    """Read an angle that is stored as degrees, minutes and seconds. South and west are negative."""
    degrees = sum(float(part) / 60**index for index, part in enumerate(gps_tags[angle_tag]))
    is_negative = str(gps_tags[hemisphere_tag]).startswith(("S", "W"))
    return -degrees if is_negative else degrees
