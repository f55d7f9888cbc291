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

CROP = "torreya"
MODEL = "torreya-sim"
"""The shipped detector that was trained on rendered views."""
TIMEZONE = "Asia/Shanghai"
START = datetime(2027, 4, 4, 9, tzinfo=ZoneInfo(TIMEZONE))
"""When the first frame is taken."""
_DAY = timedelta(days=1)
_RANDOM_STREAM = 0
"""The first number of every seed in this module, so that no view of a season also appears in a training set."""

_ORIGIN = Position(30.25, 119.72)
"""The first tree, at the orchard's south-west corner. It is in Zhejiang, where Torreya is grown."""
_GROUND_ALTITUDE_M = 120.0
_METRES_PER_DEGREE_LAT = 110_860
"""At the origin's latitude."""
_METRES_PER_DEGREE_LON = 111_410
"""At the origin's latitude, before it is multiplied by that latitude's cosine."""
_TREES_PER_ROW = 4
"""Rows run east. They are short, so that even the default orchard has two."""
_TREE_SPACING_M = 5.0
"""Between trunks in a row."""
_ROW_SPACING_M = 7.0
"""Wider than the spacing in a row, to leave a lane for the camera."""
_MIN_TREES_FOR_A_BARE_ONE = 4
"""A smaller orchard cannot spare a tree to show what too little evidence looks like."""

_FIRST_RIPENING = 0.3
"""When the earliest tree is half mature, as a share of the time from the first visit to the last."""
_LAST_RIPENING = 1.1
"""The same for the latest tree. It is after the last visit, so that the season ends with trees in several states."""
_RIPENING_JITTER_DAYS = 0.4
"""The most that a tree's date differs from even spacing between those two."""
_MATURE_RANGE_DAYS = (4.5, 5.5)
"""How long a tree's cones stay mature. It is long enough for two visits at the default interval."""
_SPREAD_RANGE_DAYS = (1.8, 2.4)
"""The range of `SimulatedTree.spread`. It is near the default interval, so that several visits see mixed stages."""

_BEARING_SHOOTS = 4
"""The shoots with cones in each view of a tree that has any."""
_STAND_OFF_M = 2.5
"""From the camera's path to the trunks."""
_PASS_LENGTH_M = 2
"""A tree's views are spread over this much of that path."""
_CAMERA_HEIGHT_RANGE_M = (2, 4)
"""Above the ground. It only varies the recorded altitude, and not the picture."""
_POSITION_NOISE_M = 0.1
"""The standard deviation of the camera's position about its path."""
_HEADING_NOISE_DEG = 3
"""The standard deviation of its heading about north."""
_FRAME_INTERVAL_S = 5
"""Between two views of one tree."""
_INTERVALS_BETWEEN_TREES = 4
"""The extra frame intervals that it takes to move to the next tree."""


@dataclass(frozen=True)
class SimulatedTree:
    """A tree whose cones ripen at normally distributed times."""

    name: str
    east: float
    """Metres from the first tree, as is `north`."""
    north: float
    half_mature: datetime
    """When half of its cones are mature or overripe."""
    half_overripe: datetime
    spread: timedelta
    """The standard deviation of its cones' ripening times."""
    bearing: bool
    """Whether it has any cones."""

    def reached(self, time: datetime) -> tuple[float, float]:
        """Return the true shares of its cones that are at least mature, and that are overripe."""
        at_least_mature = NormalDist().cdf((time - self.half_mature) / self.spread)
        overripe = NormalDist().cdf((time - self.half_overripe) / self.spread)
        return at_least_mature, overripe


@dataclass(frozen=True)
class RenderedView:
    """A frame, and the cones that are truly in it."""

    frame: Frame
    truth: Detections


@dataclass(frozen=True, kw_only=True)
class SimulatedSeason:
    """A season of visits to a small orchard. Iterate over it to render its frames, in order of time.

    The camera passes south of each row, looking north, and every frame shows different shoots.
    """

    seed: int = 0
    size: int = 6
    """The number of trees. If there are four or more, the last bears no cones."""
    visits: int = 7
    days_apart: int = 2
    views: int = 4
    """Frames of each tree at each visit."""

    @cached_property
    def trees(self) -> list[SimulatedTree]:
        """The trees, in the order that they are visited."""
        rng = np.random.default_rng([_RANDOM_STREAM, self.seed])
        bearing_trees = self.size - 1 if self.size >= _MIN_TREES_FOR_A_BARE_ONE else self.size
        season_days = (self.visits - 1) * self.days_apart
        ripening_days = rng.permutation(np.linspace(_FIRST_RIPENING, _LAST_RIPENING, bearing_trees)) * season_days
        ripening_days += rng.uniform(-_RIPENING_JITTER_DAYS, _RIPENING_JITTER_DAYS, bearing_trees)

        trees = []
        for index in range(self.size):
            row, column = divmod(index, _TREES_PER_ROW)
            # The bare tree has no cones to ripen, and just repeats the first tree's date.
            half_mature = START + ripening_days[index % bearing_trees] * _DAY
            tree = SimulatedTree(
                name=f"T{index + 1}",
                east=column * _TREE_SPACING_M,
                north=row * _ROW_SPACING_M,
                half_mature=half_mature,
                half_overripe=half_mature + rng.uniform(*_MATURE_RANGE_DAYS) * _DAY,
                spread=rng.uniform(*_SPREAD_RANGE_DAYS) * _DAY,
                bearing=index < bearing_trees,
            )
            trees.append(tree)
        return trees

    def tree_list(self) -> TreeList:
        """Return the trees' names and positions, as a grower would list them."""
        return {tree.name: Tree(_position(tree.east, tree.north)) for tree in self.trees}

    def time(self, visit: int, tree: int, view: int) -> datetime:
        """Return when a frame is taken. All three indexes count from 0."""
        intervals = tree * (self.views + _INTERVALS_BETWEEN_TREES) + view
        return START + visit * self.days_apart * _DAY + timedelta(seconds=_FRAME_INTERVAL_S * intervals)

    def source(self) -> Source:
        """Return the frames without their truth, to be surveyed like those of any camera."""
        return Source((view.frame for view in self), len(self))

    def __len__(self) -> int:
        return self.visits * self.size * self.views

    def __iter__(self) -> Iterator[RenderedView]:
        for visit, tree_index, view in np.ndindex(self.visits, self.size, self.views):
            yield self._render_view(visit, tree_index, view)

    def _render_view(self, visit: int, tree_index: int, view: int) -> RenderedView:
        rng = np.random.default_rng([_RANDOM_STREAM, self.seed, 1 + visit, tree_index, view])
        tree = self.trees[tree_index]
        time = self.time(visit, tree_index, view)

        share_of_pass = (view + 0.5) / self.views
        east = tree.east + _PASS_LENGTH_M * (share_of_pass - 0.5) + rng.normal(0, _POSITION_NOISE_M)
        north = tree.north - _STAND_OFF_M + rng.normal(0, _POSITION_NOISE_M)
        position = _position(east, north, rng.uniform(*_CAMERA_HEIGHT_RANGE_M))
        heading = float(rng.normal(0, _HEADING_NOISE_DEG) % 360)

        image, truth = render(rng, tree.reached(time), bearing=_BEARING_SHOOTS if tree.bearing else 0)
        jpeg = encode_jpeg(image, _exif(time, position, heading))
        capture = Capture(
            id=content_id(jpeg),
            source=f"{time:%Y-%m-%d}/{tree.name}/{view + 1:03}.jpg",
            time=time,
            tree=tree.name,
            position=position,
            heading=heading,
            simulated=True,
        )
        return RenderedView(Frame(capture, EncodedPicture(jpeg)), truth)


def _position(east: float, north: float, height: float | None = None) -> Position:
    """Return the point at these metres from the first tree and above the ground, rounded as a receiver would."""
    lat = _ORIGIN.lat + north / _METRES_PER_DEGREE_LAT
    lon = _ORIGIN.lon + east / (_METRES_PER_DEGREE_LON * math.cos(math.radians(_ORIGIN.lat)))
    alt = None if height is None else round(_GROUND_ALTITUDE_M + height, 2)
    return Position(round(lat, 8), round(lon, 8), alt)


def _exif(time: datetime, position: Position, heading: float) -> Image.Exif:
    """Return the tags that a camera would write, and one that marks the photo as simulated."""
    exif = Image.Exif()
    exif[Base.Software] = SIMULATION_MARK.decode()
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}",
        Base.OffsetTimeOriginal: time.isoformat()[-len("+08:00") :],
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: _degrees_minutes_seconds(position.lat),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: _degrees_minutes_seconds(position.lon),
        GPS.GPSAltitude: position.alt,
        GPS.GPSImgDirection: round(heading, 2),
    }
    return exif


def _degrees_minutes_seconds(degrees: float) -> tuple[float, float, float]:
    minutes = degrees * 60 % 60
    seconds = degrees * 3600 % 60
    return degrees // 1, minutes // 1, round(seconds, 5)
