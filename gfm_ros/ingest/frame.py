"""A frame: a picture that is decoded only when needed, and what is known of how it was taken."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Protocol

import xxhash

from gfm_ros.ingest.images import Pixels, Side, decode_photo, open_photo, upright_extent

SIMULATION_MARK = b"gfm_ros simulation"
"""Rendered JPEGs carry this in their header, so that they are known in a folder, a bag or on a topic."""


@dataclass(frozen=True)
class Position:
    """WGS-84 degrees, and metres as the receiver gave them."""

    lat: float
    lon: float
    alt: float | None = None

    @classmethod
    def checked(cls, lat: float, lon: float, alt: float | None = None) -> "Position | None":
        """Return None for what receivers write without a fix: NaN, values out of range, or 0, 0."""
        if not (abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon)):
            return None
        return cls(lat, lon, alt if alt is not None and abs(alt) < 1e5 else None)

    def towards(self, other: "Position", share: float) -> "Position":
        """The point this share of the way to a nearby one."""
        alt = None if self.alt is None or other.alt is None else self.alt + share * (other.alt - self.alt)
        return Position(self.lat + share * (other.lat - self.lat), self.lon + share * (other.lon - self.lon), alt)


Lens = tuple[float, float, float, float]
"""Focal lengths across and down, in image diagonals; the principal point, as shares of the width and height."""


@dataclass(frozen=True)
class Aim:
    """With position and heading, what it takes to cast a ray through a pixel. Errors are standard deviations."""

    POSITION_ERROR: ClassVar[float] = 0.7
    """Assumed of a drone that does not say."""
    HEADING_ERROR: ClassVar[float] = 3.0

    pitch: float | None = None
    """Degrees above level."""
    roll: float | None = None
    lens: Lens | None = None
    position_error: float | None = None
    """Metres."""
    heading_error: float | None = None


@dataclass(frozen=True, kw_only=True)
class Capture:
    """Everything about a frame but its pixels."""

    id: str
    """A hash of the content. Cameras reuse file names, so a path identifies nothing."""
    source: str
    time: datetime | None = None
    """Without a zone where the camera recorded none."""
    tree: str | None = None
    """An explicit id, which wins over the folders."""
    folders: tuple[str, ...] = ()
    """From the folder that the user gave down to the file's own."""
    position: Position | None = None
    heading: float | None = None
    """Degrees clockwise from north."""
    aim: Aim = Aim()
    edited: bool = False
    """An editor saved it, and may have turned or cropped its pixels."""
    simulated: bool = False


def clip_of(source: str) -> str:
    """The video, bag, topic or camera that a source is a numbered frame of, if any."""
    name, _, index = source.rpartition("#")
    return name if index.isdecimal() else ""


class Picture(Protocol):
    @property
    def extent(self) -> tuple[int, int]:
        """The upright (width, height), without decoding."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""

    def decode(self, size: Side = None) -> tuple[Pixels, tuple[int, int]]:
        """Return upright pixels, perhaps reduced to no less than `size`, and the full (width, height)."""


@dataclass(frozen=True)
class Encoded:
    """A JPEG, PNG or the like."""

    data: bytes

    @property
    def nbytes(self) -> int:
        return len(self.data)

    @property
    def extent(self) -> tuple[int, int]:
        with open_photo(self.data) as photo:
            return upright_extent(photo)

    @property
    def simulated(self) -> bool:
        return SIMULATION_MARK in self.data[:1024]

    def decode(self, size: Side = None) -> tuple[Pixels, tuple[int, int]]:
        return decode_photo(self.data, size)


@dataclass(frozen=True, eq=False)
class Decoded:
    """Pixels that are ready."""

    pixels: Pixels
    full: tuple[int, int] | None = None
    """The (width, height) that they were reduced from, if they were."""

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    @property
    def extent(self) -> tuple[int, int]:
        return self.full or (self.pixels.shape[1], self.pixels.shape[0])

    def decode(self, size: Side = None) -> tuple[Pixels, tuple[int, int]]:
        return self.pixels, self.extent


@dataclass(frozen=True)
class Frame:
    capture: Capture
    picture: Picture
    header: tuple[int, str] | None = None
    """The stamp in nanoseconds and the frame_id of the ROS image that this was."""


@dataclass(frozen=True)
class Skipped:
    """Stands in a stream of frames for one that could not be read."""

    source: str
    reason: str

    def __str__(self) -> str:
        return f"Skipped {self.source}: {self.reason}."


@dataclass(frozen=True)
class Source:
    """Frames to be read once, in order."""

    frames: Iterable[Frame | Skipped]
    total: int | None = None
    """How many to expect, where that is known."""


def content_id(*parts: bytes | memoryview | str) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(part.encode("utf-8", "replace") if isinstance(part, str) else part)
        digest.update(b"\0")
    return digest.hexdigest()
