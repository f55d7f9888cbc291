"""Read a photo file, with its time, position and aim from EXIF and XMP."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from gfm_ros.core.camera import intrinsics_from_focal_length
from gfm_ros.core.capture import CameraGeometry, Capture, Position, content_id
from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.times import plausible_time
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.xmp import Xmp
from gfm_ros.io.images import open_photo

MAX_FILE_BYTES = 2**30
PHONE_ERROR_M = 8.0
_EDITORS = re.compile(r"photoshop|lightroom|gimp|viewer|editor|snapseed|picasa|paint|irfan|acdsee|meitu|美图", re.I)
_BAD_TAG = (KeyError, TypeError, ValueError, ZeroDivisionError)


def read_photo(path: Path, origin: Capture) -> Frame | SkippedFrame:
    """Read the file at `path`, whose source and folders are those of `origin`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return SkippedFrame(origin.source, "larger than the limit of 1 GiB")
        picture = EncodedPicture(path.read_bytes())
        with open_photo(picture.data) as photo:
            exif = photo.getexif()
            details, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
            xmp, extent = Xmp(photo.info.get("xmp") or b""), photo.size
    except OSError as error:
        return SkippedFrame(origin.source, error.strerror or str(error))
    except FrameError as error:
        return SkippedFrame(origin.source, str(error))
    if xmp.text("imagesource").startswith(("Infrared", "MS_")) or xmp.text("bandname"):
        return SkippedFrame(origin.source, "a thermal or single-band picture")
    edited = bool(_EDITORS.search(f"{exif.get(Base.Software)} {xmp.text('creatortool')}")) or _cropped(details, extent)
    heading, pitch, roll = xmp.angles() or (None if xmp.from_drone else _number(gps, GPS.GPSImgDirection), None, None)
    lens = None if edited else intrinsics_from_focal_length(_focal_mm(details, xmp))
    capture = replace(
        origin,
        id=content_id(picture.data),
        time=_time(details),
        position=_position(gps) or _xmp_position(xmp),
        heading=heading,
        geometry=CameraGeometry(pitch, roll, lens, _position_error(gps, xmp)),
        edited=edited,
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
            return plausible_time(time)
    return None


def _cropped(tags: Mapping[int, Any], extent: tuple[int, int]) -> bool:
    """A photo that was only shrunk keeps its shape, and its angles of view."""
    width, height = _number(tags, Base.ExifImageWidth), _number(tags, Base.ExifImageHeight)
    return bool(width and height and abs(max(width, height) / min(width, height) - max(extent) / min(extent)) > 0.02)


def _focal_mm(tags: Mapping[int, Any], xmp: Xmp) -> float | None:
    """As on 35 mm film. DJI's calibration is in pixels of the original size, whose middle it also gives."""
    focal, x, y = (xmp.number(f"calibrated{name}") for name in ("focallength", "opticalcenterx", "opticalcentery"))
    if focal and x and y:
        return focal / math.hypot(x, y) * math.hypot(18, 12)
    return _number(tags, Base.FocalLengthIn35mmFilm)


def _position_error(tags: Mapping[int, Any], xmp: Xmp) -> float | None:
    stated = max(xmp.number("rtkstdlat") or 0, xmp.number("rtkstdlon") or 0) or _number(tags, GPS.GPSHPositioningError)
    return stated if stated and stated > 0 else None if xmp.from_drone or not tags else PHONE_ERROR_M


def _xmp_position(xmp: Xmp) -> Position | None:
    lat, lon = xmp.number("gpslatitude", "latitude"), xmp.number("gpslongitude", "gpslongtitude", "longitude")
    return None if lat is None or lon is None else Position.checked(lat, lon, xmp.number("absolutealtitude"))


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
