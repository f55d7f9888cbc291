"""Read the flight log that DJI drones write beside a video, as SRT subtitles.

Its layout varies between models and firmware. Values come either as pairs, such as `[latitude: 30.25]`, or as groups,
such as `GPS (119.5, 30.25, 15)`.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from gfm_ros.core.camera import intrinsics_from_focal_length
from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, Position
from gfm_ros.core.errors import SourceError
from gfm_ros.core.times import plausible_time

MAX_LOG_BYTES = 256 * 2**20
"""A log is held in memory whole. With one cue for each video frame, this is still hours of flight."""
_MAX_CUE_GAP_S = 1.1
"""A cue gives no pose to a frame that is farther from it than this. The slowest logs have one cue a second."""
_PRECISE_DECIMALS = 5
"""Coordinates with this many decimals are rounded to about a metre. With fewer, rounding is their main error."""
_METRES_PER_DEGREE = 111_000
"""Of latitude, roughly. A degree of longitude is no longer."""

_NUMBER = r"([-+]?\d{1,9}(?:\.\d{1,15})?)"
_CUE_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) ?-->")
"""As in `00:00:01,000 -->`."""
_DATE_TIME = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
"""As in `2027-04-08 09:00:00.000` or `2017.8.5 14:11:51`."""
_GPS_GROUP = re.compile(rf"\bGPS ?\({_NUMBER}, ?{_NUMBER}, ?{_NUMBER}(M?)\)")
"""As in `GPS (119.5, 30.25, 15)` or `GPS(30.25,119.5,0.0M)`."""
_GIMBAL_GROUP = re.compile(rf"G\.PRY ?\({_NUMBER}[^,]{{0,3}}, ?{_NUMBER}[^,]{{0,3}}, ?{_NUMBER}")
"""Pitch, roll and yaw, as in `G.PRY (-24.4°, 0.0°, 110.4°)`."""
_PAIR = re.compile(rf"\b([a-z_]{{1,20}}) ?: ?{_NUMBER}")
"""As in `focal_len: 24.00`."""


@dataclass(frozen=True)
class Cue:
    """One subtitle: the state of the drone at one moment of the video."""

    start: float
    """Seconds into the video."""
    time: datetime | None
    """Local time, without a zone."""
    position: Position | None
    heading: float | None
    geometry: CameraGeometry


class FlightLog:
    """The cues in the text of an SRT file, in time order."""

    def __init__(self, text: str) -> None:
        self.cues = sorted(_parse_cues(text), key=lambda cue: cue.start)
        self._cue_starts = [cue.start for cue in self.cues]
        self._video_start = _video_start(self.cues)

    @classmethod
    def beside(cls, video: Path) -> "FlightLog":
        """Read the .srt file that has a video's name, in any letter case. Without one, the log is empty.

        Raises:
            SourceError: The file is too large.
        """
        wanted = f"{video.stem}.srt".casefold()
        for path in sorted(video.parent.iterdir()):
            if path.name.casefold() != wanted:
                continue
            if path.stat().st_size > MAX_LOG_BYTES:
                raise SourceError(f"{path.name} is larger than the limit of 256 MiB")
            return cls(path.read_text("utf-8-sig", "replace"))
        return cls("")

    def apply_to(self, capture: Capture, seconds: float) -> Capture:
        """Return the capture with the time and pose that held this far into the video, where the log has them."""
        if self._video_start:
            capture = replace(capture, time=self._video_start + timedelta(seconds=seconds))
        if not self.cues:
            return capture
        index = max(0, bisect_right(self._cue_starts, seconds) - 1)
        cue = self.cues[index]
        if abs(seconds - cue.start) > _MAX_CUE_GAP_S:
            return capture

        position = cue.position
        heading = cue.heading
        next_cue = self.cues[min(index + 1, len(self.cues) - 1)]
        if cue.start < seconds < next_cue.start < cue.start + _MAX_CUE_GAP_S:
            fraction = (seconds - cue.start) / (next_cue.start - cue.start)
            if position and next_cue.position:
                position = position.interpolate(next_cue.position, fraction)
            if heading is not None and next_cue.heading is not None:
                shortest_turn = (next_cue.heading - heading + 180) % 360 - 180
                heading = (heading + fraction * shortest_turn) % 360
        return replace(capture, position=position, heading=heading, geometry=cue.geometry)


def _video_start(cues: list[Cue]) -> datetime | None:
    """Return when the video began, from the first cue that has a time."""
    for cue in cues:
        if cue.time:
            return cue.time - timedelta(seconds=cue.start)
    return None


def _parse_cues(text: str) -> list[Cue]:
    cues = []
    parts = _CUE_START.split(text)[1:]  # Five for each cue: the four numbers of its start, and then its text.
    for index in range(0, len(parts), 5):
        hours, minutes, seconds, milliseconds, cue_text = parts[index : index + 5]
        start = 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000
        cues.append(_parse_cue(start, cue_text))
    return cues


def _parse_cue(start: float, text: str) -> Cue:
    pairs = dict(_PAIR.findall(text))
    position, position_error = _parse_position(text, pairs)
    pitch, roll, yaw = _parse_gimbal(text, pairs)
    heading = None if yaw is None else yaw % 360
    geometry = CameraGeometry(pitch, roll, _parse_intrinsics(pairs), position_error)
    return Cue(start, _parse_time(text), position, heading, geometry)


def _parse_position(text: str, pairs: dict[str, str]) -> tuple[Position | None, float | None]:
    """Return the position and, if it is coarsely rounded, its standard deviation in metres."""
    group = _GPS_GROUP.search(text)
    if group is None:
        lat = pairs.get("latitude")
        lon = pairs.get("longitude") or pairs.get("longtitude")  # Some firmware misspells it.
    elif group[4] == "M":  # The Matrice 300 writes latitude, longitude and a number of metres.
        lat, lon = group.group(1, 2)
    else:  # The other models write longitude, latitude and the number of satellites.
        lon, lat = group.group(1, 2)
    if lat is None or lon is None:
        return None, None

    position = Position.checked(float(lat), float(lon), _optional_float(pairs.get("abs_alt")))
    decimals = max(len(coordinate.partition(".")[2]) for coordinate in (lat, lon))
    if decimals >= _PRECISE_DECIMALS:
        return position, None
    rounding_step_m = _METRES_PER_DEGREE / 10**decimals
    return position, rounding_step_m / 3  # A rounding error's standard deviation is about a third of the step.


def _parse_gimbal(text: str, pairs: dict[str, str]) -> tuple[float | None, float | None, float | None]:
    """Return the gimbal's pitch, roll and yaw, in degrees."""
    group = _GIMBAL_GROUP.search(text)
    if group:
        pitch, roll, yaw = group.groups()
    else:
        pitch, roll, yaw = pairs.get("gb_pitch"), pairs.get("gb_roll"), pairs.get("gb_yaw")
    return _optional_float(pitch), _optional_float(roll), _optional_float(yaw)


def _parse_intrinsics(pairs: dict[str, str]) -> Intrinsics | None:
    focal_text = pairs.get("focal_len", "0")
    focal_mm = float(focal_text)
    if "." not in focal_text:  # Older firmware writes tenths of a millimetre, without a decimal point.
        focal_mm /= 10
    zoom_text = pairs.get("dzoom_ratio", "")
    if "." in zoom_text:  # Only a digital zoom with a decimal point is taken for a plain factor.
        focal_mm *= float(zoom_text)
    return intrinsics_from_focal_length(focal_mm)


def _parse_time(text: str) -> datetime | None:
    match = _DATE_TIME.search(text)
    if match is None:
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, match.groups(default="0"))
    try:
        return plausible_time(datetime(year, month, day, hour, minute, second, 1000 * milliseconds))
    except ValueError:
        return None


def _optional_float(text: str | None) -> float | None:
    return None if text is None else float(text)
