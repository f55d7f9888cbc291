"""A seeded orchard whose trees ripen at different times, and a camera that visits them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from statistics import NormalDist
from zoneinfo import ZoneInfo

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from gfm_ros.core.capture import Capture, Position, content_id
from gfm_ros.core.detections import Detections
from gfm_ros.core.frame import Frame, Source
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.ingest.pictures import SIMULATION_MARK, EncodedPicture
from gfm_ros.io.images import encode_jpeg
from gfm_ros.simulate.scene import render

CROP, MODEL, TIMEZONE = "torreya", "torreya-sim", "Asia/Shanghai"
START = datetime(2027, 4, 4, 9, tzinfo=ZoneInfo(TIMEZONE))
_CORNER = Position(30.25, 119.72, 120.0)
_SPACING_M, _ROW_SPACING_M, _STAND_OFF_M, _TREES_IN_A_ROW = 5.0, 7.0, 2.5, 4
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class SimulatedTree:
    name: str
    east: float
    north: float
    half_mature: datetime
    """When half of its cones are mature or overripe."""
    half_overripe: datetime
    spread: timedelta
    """The standard deviation of its cones' ripening times."""
    bearing: bool
    """A tree without cones shows what too little evidence looks like."""

    def reached(self, time: datetime) -> tuple[float, float]:
        """The true shares that are at least mature, and overripe."""
        normal = NormalDist().cdf
        return normal((time - self.half_mature) / self.spread), normal((time - self.half_overripe) / self.spread)


@dataclass(frozen=True)
class RenderedView:
    """A frame, and the cones truly in it."""

    frame: Frame
    truth: Detections


@dataclass(frozen=True, kw_only=True)
class SimulatedSeason:
    seed: int = 0
    size: int = 6
    """The number of trees. From four up, the last bears no cones."""
    visits: int = 7
    days_apart: int = 2
    views: int = 4
    """Frames of each tree at each visit."""

    @cached_property
    def trees(self) -> list[SimulatedTree]:
        rng = np.random.default_rng([0, self.seed])
        bearing = self.size - (self.size >= 4)
        length = (self.visits - 1) * self.days_apart
        middles = rng.permutation(np.linspace(0.3, 1.1, bearing)) * length + rng.uniform(-0.4, 0.4, bearing)
        trees = []
        for index, middle in enumerate(np.resize(middles, self.size)):
            row, place = divmod(index, _TREES_IN_A_ROW)
            mature = START + middle * _DAY
            overripe, spread = mature + rng.uniform(4.5, 5.5) * _DAY, rng.uniform(1.8, 2.4) * _DAY
            east, north = place * _SPACING_M, row * _ROW_SPACING_M
            trees.append(SimulatedTree(f"T{index + 1}", east, north, mature, overripe, spread, index < bearing))
        return trees

    def tree_list(self) -> TreeList:
        return {tree.name: Tree(_position(tree.east, tree.north, None)) for tree in self.trees}

    def time(self, visit: int, tree: int, view: int) -> datetime:
        """When a frame is taken."""
        return START + visit * self.days_apart * _DAY + timedelta(seconds=5 * (tree * (self.views + 4) + view))

    def source(self) -> Source:
        return Source((view.frame for view in self), len(self))

    def __len__(self) -> int:
        return self.visits * self.size * self.views

    def __iter__(self) -> Iterator[RenderedView]:
        """The camera passes south of each row, looking north, and photographs other shoots in every frame."""
        for visit, index, view in np.ndindex(self.visits, self.size, self.views):
            tree, rng = self.trees[index], np.random.default_rng([0, self.seed, 1 + visit, index, view])
            time = self.time(visit, index, view)
            east = tree.east + 2 * ((view + 0.5) / self.views - 0.5) + rng.normal(0, 0.1)
            position = _position(east, tree.north - _STAND_OFF_M + rng.normal(0, 0.1), rng.uniform(2, 4))
            heading = float(rng.normal(0, 3) % 360)
            image, truth = render(rng, tree.reached(time), bearing=4 * tree.bearing)
            data = encode_jpeg(image, _exif(time, position, heading))
            capture = Capture(
                id=content_id(data),
                source=f"{time:%Y-%m-%d}/{tree.name}/{view + 1:03}.jpg",
                time=time,
                tree=tree.name,
                position=position,
                heading=heading,
                simulated=True,
            )
            yield RenderedView(Frame(capture, EncodedPicture(data)), truth)


def _position(east: float, north: float, up: float | None) -> Position:
    lat = _CORNER.lat + north / 110_860
    lon = _CORNER.lon + east / (111_410 * math.cos(math.radians(_CORNER.lat)))
    return Position(round(lat, 8), round(lon, 8), None if up is None else round((_CORNER.alt or 0) + up, 2))


def _exif(time: datetime, position: Position, heading: float) -> Image.Exif:
    def sexagesimal(degrees: float) -> tuple[float, float, float]:
        return degrees // 1, degrees * 60 % 60 // 1, round(degrees * 3600 % 60, 5)

    exif = Image.Exif()
    exif[Base.Software] = SIMULATION_MARK.decode()
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}",
        Base.OffsetTimeOriginal: time.isoformat()[-6:],
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: sexagesimal(position.lat),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: sexagesimal(position.lon),
        GPS.GPSAltitude: position.alt,
        GPS.GPSImgDirection: round(heading, 2),
    }
    return exif
