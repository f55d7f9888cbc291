"""The flight log that DJI writes beside a video, as subtitles."""

import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from gfm_ros.core.camera import intrinsics_from_focal_length
from gfm_ros.core.capture import CameraGeometry, Capture, Position
from gfm_ros.core.errors import SourceError
from gfm_ros.core.times import plausible_time

MAX_BYTES = 256 * 2**20
_LIFE_S = 1.1
_N = r"([-+]?\d{1,9}(?:\.\d{1,15})?)"
_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) ?-->")
_DATE = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_GPS = re.compile(rf"\bGPS ?\({_N}, ?{_N}, ?{_N}(M?)\)")
_GIMBAL = re.compile(rf"G\.PRY ?\({_N}[^,]{{0,3}}, ?{_N}[^,]{{0,3}}, ?{_N}")
_PAIR = re.compile(rf"\b([a-z_]{{1,20}}) ?: ?{_N}")


@dataclass(frozen=True)
class Cue:
    start: float
    """Seconds into the video."""
    time: datetime | None
    position: Position | None
    heading: float | None
    geometry: CameraGeometry


class FlightLog:
    """Times in it are local, without a zone."""

    def __init__(self, text: str) -> None:
        parts = _START.split(text)
        cues = (_cue(*parts[index : index + 5]) for index in range(1, len(parts), 5))
        self.cues = sorted(cues, key=lambda cue: cue.start)
        self._starts = [cue.start for cue in self.cues]
        self._began = next((cue.time - timedelta(seconds=cue.start) for cue in self.cues if cue.time), None)

    @classmethod
    def beside(cls, video: Path) -> "FlightLog":
        """Read the .srt of the same name; without one, the log is empty."""
        wanted = f"{video.stem}.srt".casefold()
        path = next((each for each in sorted(video.parent.iterdir()) if each.name.casefold() == wanted), None)
        if path and path.stat().st_size > MAX_BYTES:
            raise SourceError(f"{path.name} is larger than the limit of 256 MiB")
        return cls(path.read_text("utf-8-sig", "replace") if path else "")

    def describe(self, capture: Capture, seconds: float) -> Capture:
        """Give a frame the time and pose that held this far into the video."""
        if self._began:
            capture = replace(capture, time=self._began + timedelta(seconds=seconds))
        place = max(0, bisect_right(self._starts, seconds) - 1)
        if not self.cues or abs(seconds - self._starts[place]) > _LIFE_S:
            return capture
        cue, following = self.cues[place], self.cues[min(place + 1, len(self.cues) - 1)]
        position, heading = cue.position, cue.heading
        if cue.start < seconds < following.start < cue.start + _LIFE_S:
            share = (seconds - cue.start) / (following.start - cue.start)
            if position and following.position:
                position = position.interpolate(following.position, share)
            if heading is not None and following.heading is not None:
                heading = (heading + share * ((following.heading - heading + 180) % 360 - 180)) % 360
        return replace(capture, position=position, heading=heading, geometry=cue.geometry)


def _cue(hours: str, minutes: str, seconds: str, milliseconds: str, text: str) -> Cue:
    values = dict(_PAIR.findall(text))
    lat, lon, alt = values.get("latitude"), values.get("longitude") or values.get("longtitude"), values.get("abs_alt")
    if gps := _GPS.search(text):
        # The third number is a count of satellites, but on the Matrice 300, which also puts latitude first.
        lat, lon = gps.group(1, 2) if gps[4] else gps.group(2, 1)
    position = error = None
    if lat and lon:
        position = Position.checked(float(lat), float(lon), float(alt) if alt else None)
        decimals = max(len(each.partition(".")[2]) for each in (lat, lon))
        error = 111_000 / 10**decimals / 3 if decimals < 5 else None

    gimbal = _GIMBAL.search(text)
    pitch, roll, yaw = gimbal.groups() if gimbal else (values.get(f"gb_{axis}") for axis in ("pitch", "roll", "yaw"))
    # Older firmware writes tenths of a millimetre, without a point.
    focal = float(written := values.get("focal_len", "0")) / (1 if "." in written else 10)
    lens = intrinsics_from_focal_length(
        focal * float(zoom) if "." in (zoom := values.get("dzoom_ratio", "")) else focal
    )
    geometry = CameraGeometry(float(pitch) if pitch else None, float(roll) if roll else None, lens, error)
    start = 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000
    return Cue(start, _time(text), position, float(yaw) % 360 if yaw else None, geometry)


def _time(text: str) -> datetime | None:
    if found := _DATE.search(text):
        year, month, day, hour, minute, second, milliseconds = map(int, found.groups("0"))
        with suppress(ValueError):
            return plausible_time(datetime(year, month, day, hour, minute, second, 1000 * milliseconds))
    return None
