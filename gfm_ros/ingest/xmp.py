"""What a drone writes into a photo's XMP: position, gimbal angles and calibration."""

import math
import re
from contextlib import suppress

# Editors rewrite attributes as elements and prefixes are fixed in practice, so no XML parser need see the bytes.
_FIELD = re.compile(rb"""\b(drone-dji|drone|Camera|xmp):(\w{1,40})\s{0,8}(?:=\s{0,8}["']|>)([^"'<]{1,200})""")
_STRAY_YAW = 20.0


class Xmp:
    """Fields go by their lower-case names, with `camera:` before those of Pix4D's schema."""

    def __init__(self, packet: bytes | str) -> None:
        self._fields: dict[str, str] = {}
        for prefix, name, value in _FIELD.findall(packet.encode() if isinstance(packet, str) else packet):
            key = "camera:" * (prefix == b"Camera") + name.decode().lower()
            self._fields.setdefault(key, value.decode("utf-8", "replace").strip())

    def text(self, name: str) -> str:
        return self._fields.get(name, "")

    def number(self, *names: str) -> float | None:
        """The first of these fields that is a number."""
        for name in names:
            with suppress(ValueError):
                if math.isfinite(value := float(self.text(name))):
                    return value
        return None

    @property
    def from_drone(self) -> bool:
        return self.number("flightyawdegree", "gimbalpitchdegree", "gimbalyawdegree", "camera:pitch") is not None

    def angles(self) -> tuple[float, float, float] | None:
        """The camera's heading, pitch (0 is level) and roll. The aircraft's yaw is no stand-in: they can differ."""
        yaw, pitch, roll = (self.number(f"gimbal{axis}degree") for axis in ("yaw", "pitch", "roll"))
        if yaw is None and (down := self.number("camera:pitch")) is not None:
            yaw, pitch, roll = self.number("camera:yaw"), down - 90, self.number("camera:roll")
        if yaw is None or pitch is None:
            return None
        # Some Minis write a zero for the yaw that they do not record, and a flipped roll comes with a flipped yaw.
        if (yaw == 0 and abs(self.number("flightyawdegree") or 0) > _STRAY_YAW) or abs(roll or 0) > 45:
            return None
        return yaw % 360, pitch, roll or 0.0
