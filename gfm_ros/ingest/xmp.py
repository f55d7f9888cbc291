"""Read what a drone writes into a photo's XMP metadata: its position, gimbal angles and calibration."""

import math
import re

from gfm_ros.core.camera import FILM_DIAGONAL_MM
from gfm_ros.core.capture import Position

_FIELD = re.compile(
    rb"""
    \b(drone-dji|drone|Camera|xmp):(\w{1,40})  # The prefix and the name,
    \s{0,8}(?:=\s{0,8}["']|>)                  # of an attribute or an element,
    ([^"'<]{1,200})                            # and the value.
    """,
    re.VERBOSE,
)
"""One field. The prefixes are fixed in practice, so no XML parser has to be exposed to an untrusted file."""
_MAX_GIMBAL_OFFSET_DEG = 20.0
"""Some DJI Minis write 0 for a gimbal yaw that they do not record. A yaw of exactly 0 is believed only if the
aircraft's own yaw is within this of it. More would keep more true zeros, and more false ones."""
_MAX_ROLL_DEG = 45.0
"""A gimbal keeps the roll near 0. A larger one is taken to have flipped by 180 degrees, and the yaw with it."""


class Xmp:
    """The fields of an XMP packet, by their lower-case names. Those of Pix4D's schema start with `camera:`."""

    def __init__(self, packet: bytes | str) -> None:
        if isinstance(packet, str):
            packet = packet.encode()
        self._fields: dict[str, str] = {}
        for prefix, name, value in _FIELD.findall(packet):
            key = name.decode().lower()
            if prefix == b"Camera":
                key = f"camera:{key}"
            self._fields.setdefault(key, value.decode("utf-8", "replace").strip())

    def text(self, name: str) -> str:
        """Return a field's text, or an empty string if it is absent."""
        return self._fields.get(name, "")

    def number(self, *names: str) -> float | None:
        """Return the first of these fields that holds a finite number."""
        for name in names:
            try:
                value = float(self.text(name))
            except ValueError:
                continue
            if math.isfinite(value):
                return value
        return None

    @property
    def from_drone(self) -> bool:
        """Whether the photo has angles that only a drone records."""
        return self.number("flightyawdegree", "gimbalpitchdegree", "gimbalyawdegree", "camera:pitch") is not None

    @property
    def thermal_or_single_band(self) -> bool:
        """Whether the photo comes from a thermal camera, or is one band of a multispectral one."""
        return self.text("imagesource").startswith(("Infrared", "MS_")) or self.text("bandname") != ""

    def position(self) -> Position | None:
        """Return where the photo was taken."""
        lat = self.number("gpslatitude", "latitude")
        lon = self.number("gpslongitude", "gpslongtitude", "longitude")  # Some DJI firmware misspells it.
        if lat is None or lon is None:
            return None
        return Position.checked(lat, lon, self.number("absolutealtitude"))

    def rtk_error(self) -> float:
        """Return the standard deviation in metres that an RTK receiver states for the position, or else 0."""
        return max(self.number("rtkstdlat") or 0, self.number("rtkstdlon") or 0)

    def focal_mm(self) -> float | None:
        """Return the focal length from DJI's calibration, as on 35 mm film."""
        focal_px = self.number("calibratedfocallength")
        centre_x = self.number("calibratedopticalcenterx")
        centre_y = self.number("calibratedopticalcentery")
        if not (focal_px and centre_x and centre_y):
            return None
        # These are pixels of the original photo, which may have been reduced since. Its centre tells its size.
        half_diagonal_px = math.hypot(centre_x, centre_y)
        return focal_px / half_diagonal_px * (FILM_DIAGONAL_MM / 2)

    def angles(self) -> tuple[float, float, float] | None:
        """Return the camera's heading, pitch (0 is level) and roll in degrees, or None if they are absent or doubtful.

        The aircraft's yaw is never used as the heading, because a gimbal can point elsewhere.
        """
        yaw = self.number("gimbalyawdegree")
        pitch = self.number("gimbalpitchdegree")
        roll = self.number("gimbalrolldegree") or 0.0
        pitch_from_nadir = self.number("camera:pitch")
        if yaw is None and pitch_from_nadir is not None:
            yaw = self.number("camera:yaw")
            pitch = pitch_from_nadir - 90
            roll = self.number("camera:roll") or 0.0
        if yaw is None or pitch is None:
            return None
        aircraft_yaw = self.number("flightyawdegree") or 0.0
        yaw_is_placeholder = yaw == 0 and abs(aircraft_yaw) > _MAX_GIMBAL_OFFSET_DEG
        if yaw_is_placeholder or abs(roll) > _MAX_ROLL_DEG:
            return None
        return yaw % 360, pitch, roll
