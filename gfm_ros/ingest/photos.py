"""Read a photo file, with its time, position and heading from EXIF."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from gfm_ros.errors import FrameError
from gfm_ros.ingest.frame import Capture, Encoded, Frame, Position, Skipped, content_id
from gfm_ros.ingest.images import open_photo
from gfm_ros.times import plausible

MAX_FILE_BYTES = 2**30
_BAD_TAG = (KeyError, TypeError, ValueError, ZeroDivisionError)


def read_photo(path: Path, origin: Capture) -> Frame | Skipped:
    """Read the file at `path`, whose source and folders are those of `origin`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return Skipped(origin.source, "larger than the limit of 1 GiB")
        picture = Encoded(path.read_bytes())
        with open_photo(picture.data) as photo:
            exif = photo.getexif()
            details, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    except OSError as error:
        return Skipped(origin.source, error.strerror or str(error))
    except FrameError as error:
        return Skipped(origin.source, str(error))
    capture = replace(
        origin,
        id=content_id(picture.data),
        time=_time(details),
        position=_position(gps),
        heading=_number(gps, GPS.GPSImgDirection),
        simulated=picture.simulated,
    )
    return Frame(capture, picture)


def photo_time(path: Path) -> datetime | None:
    """Read the capture time alone, from the file's header."""
    with suppress(FrameError), open_photo(path) as photo:
        return _time(photo.getexif().get_ifd(IFD.Exif))
    return None


def _time(tags: Mapping[int, Any]) -> datetime | None:
    """EXIF's plain DateTime is not used: it says when the file was last edited."""
    for when, offset in (
        (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
    ):
        with suppress(*_BAD_TAG):
            text = str(tags[when]).strip("\0 ").replace("-", ":").replace("/", ":").replace("T", " ")
            time = datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
            with suppress(*_BAD_TAG):
                time = time.replace(tzinfo=datetime.strptime(str(tags[offset]).strip("\0 "), "%z").tzinfo)
            return plausible(time)
    return None


def _number(tags: Mapping[int, Any], tag: int) -> float | None:
    with suppress(*_BAD_TAG):
        return value if math.isfinite(value := float(tags[tag])) else None
    return None


def _position(tags: Mapping[int, Any]) -> Position | None:
    def degrees(value: int, hemisphere: int) -> float:
        size = sum(float(part) / 60**place for place, part in enumerate(tags[value]))
        return -size if str(tags[hemisphere]).startswith(("S", "W")) else size

    altitude = _number(tags, GPS.GPSAltitude)
    if altitude and tags.get(GPS.GPSAltitudeRef) in {1, b"\x01"}:
        altitude = -altitude
    with suppress(*_BAD_TAG):
        lat, lon = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef), degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
        return Position.checked(lat, lon, altitude)
    return None
