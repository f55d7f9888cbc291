"""Read a photo file as a frame, with its time, position and camera angles from EXIF and XMP."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from PIL.ExifTags import GPS, IFD, Base

from gfm_ros.core.camera import intrinsics_from_focal_length
from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, content_id
from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.ingest.exif import Tags, read_number, read_position, read_time
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.xmp import Xmp
from gfm_ros.io.images import open_photo

MAX_FILE_BYTES = 2**30
"""A photo's file is held in memory whole. This is enough for the largest photo, uncompressed at 8 bits a channel."""
PHONE_POSITION_ERROR_M = 8.0
"""The standard deviation assumed of a position that is not a drone's and states none. It is deliberately too coarse
to choose a tree by."""
_MAX_ASPECT_CHANGE = 0.02
"""A photo whose aspect ratio has changed by more was cropped. Resizing changes it a little, by rounding the sides."""
_EDITORS = re.compile(r"photoshop|lightroom|gimp|viewer|editor|snapseed|picasa|paint|irfan|acdsee|meitu|美图", re.I)
"""Parts of the names of programs that can rotate or crop a photo while keeping its metadata."""


@dataclass(frozen=True)
class _Metadata:
    """What a photo's header says."""

    size: tuple[int, int]
    """The (width, height), which need not be upright."""
    software: str
    camera_tags: Tags
    gps_tags: Tags
    xmp: Xmp


def read_photo(path: Path, origin: Capture) -> Frame | SkippedFrame:
    """Read a photo without decoding its pixels. One that cannot be used gives a `SkippedFrame` with the reason.

    Args:
        path: The photo's file.
        origin: A capture with the `source` and `folders` that the frame is to have.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return SkippedFrame(origin.source, "larger than the limit of 1 GiB")
        picture = EncodedPicture(path.read_bytes())
        metadata = _read_metadata(picture.data)
    except OSError as error:
        return SkippedFrame(origin.source, error.strerror or str(error))
    except FrameError as error:
        return SkippedFrame(origin.source, str(error))
    if metadata.xmp.thermal_or_single_band:
        return SkippedFrame(origin.source, "a thermal or single-band picture")

    edited = _saved_by_editor(metadata) or _cropped(metadata)
    heading, pitch, roll = _angles(metadata)
    intrinsics = None if edited else _intrinsics(metadata)
    capture = replace(
        origin,
        id=content_id(picture.data),
        time=read_time(metadata.camera_tags),
        position=read_position(metadata.gps_tags) or metadata.xmp.position(),
        heading=heading,
        geometry=CameraGeometry(pitch, roll, intrinsics, _position_error(metadata)),
        edited=edited,
        simulated=picture.simulated,
    )
    return Frame(capture, picture)


def photo_time(path: Path) -> datetime | None:
    """Return a photo's capture time from its header alone, or None if it has none or cannot be read."""
    try:
        with open_photo(path) as photo:
            return read_time(photo.getexif().get_ifd(IFD.Exif))
    except FrameError:
        return None


def _read_metadata(data: bytes) -> _Metadata:
    with open_photo(data) as photo:
        exif = photo.getexif()
        return _Metadata(
            size=photo.size,
            software=str(exif.get(Base.Software, "")),
            camera_tags=exif.get_ifd(IFD.Exif),
            gps_tags=exif.get_ifd(IFD.GPSInfo),
            xmp=Xmp(photo.info.get("xmp") or b""),
        )


def _saved_by_editor(metadata: _Metadata) -> bool:
    programs = (metadata.software, metadata.xmp.text("creatortool"))
    return any(_EDITORS.search(program) for program in programs)


def _cropped(metadata: _Metadata) -> bool:
    """Return whether the shape differs from what the camera recorded. A photo that was only reduced keeps its shape."""
    original_width = read_number(metadata.camera_tags, Base.ExifImageWidth)
    original_height = read_number(metadata.camera_tags, Base.ExifImageHeight)
    if not (original_width and original_height):
        return False
    original_aspect = max(original_width, original_height) / min(original_width, original_height)
    aspect = max(metadata.size) / min(metadata.size)
    return abs(original_aspect - aspect) > _MAX_ASPECT_CHANGE


def _angles(metadata: _Metadata) -> tuple[float | None, float | None, float | None]:
    """Return the heading, pitch and roll: a drone's from its gimbal, or another camera's heading from its compass."""
    if metadata.xmp.from_drone:
        return metadata.xmp.angles() or (None, None, None)
    return read_number(metadata.gps_tags, GPS.GPSImgDirection), None, None


def _intrinsics(metadata: _Metadata) -> Intrinsics | None:
    """Return the intrinsics from a drone's calibration, or else from the nominal focal length."""
    focal_mm = metadata.xmp.focal_mm()
    if focal_mm is None:
        focal_mm = read_number(metadata.camera_tags, Base.FocalLengthIn35mmFilm)
    return intrinsics_from_focal_length(focal_mm)


def _position_error(metadata: _Metadata) -> float | None:
    """Return the standard deviation of the position in metres. None leaves it to the default for a drone."""
    stated = metadata.xmp.rtk_error() or read_number(metadata.gps_tags, GPS.GPSHPositioningError)
    if stated is not None and stated > 0:
        return stated
    if metadata.xmp.from_drone or not metadata.gps_tags:
        return None
    return PHONE_POSITION_ERROR_M
