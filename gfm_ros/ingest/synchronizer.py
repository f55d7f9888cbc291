"""Join ROS images to the tree id and pose that held when they were taken, alike for a bag and for live topics."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.camera import apply_rig, camera_angles
from gfm_ros.core.capture import (
    DEFAULT_HEADING_ERROR_DEG,
    DEFAULT_POSITION_ERROR_M,
    CameraGeometry,
    Capture,
    Intrinsics,
    Position,
    content_id,
)
from gfm_ros.core.frame import Frame
from gfm_ros.core.settings import Rig
from gfm_ros.core.times import from_microseconds, plausible_time
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.ros_images import picture_of

T = TypeVar("T")

TREE, STAMPED_TREE = "std_msgs/msg/String", "std_msgs/msg/Header"
FIX, INFO = "sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/CameraInfo"
IMU, ODOMETRY, POSE = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseStamped"
ATTITUDES = (IMU, ODOMETRY, POSE)

POSE_LIFE_NS = 1_000_000_000
_DRIFT_M_S, _DRIFT_DEGREES_S = 2.0, 20.0
"""How fast a pose that has no later sample is taken to go wrong."""
_HISTORY = 20_000


def context_topics(rig: Rig, image_topic: str) -> dict[str, tuple[str, ...]]:
    """The topics that say where the camera is, with the types that each may have."""
    camera = image_topic.removesuffix("/compressed").rpartition("/")[0]
    return {
        "tree_id": (TREE,),
        "tree_id/stamped": (STAMPED_TREE,),
        rig.fix_topic: (FIX,),
        rig.attitude_topic: ATTITUDES,
        rig.info_topic or (f"{camera}/camera_info" if camera else "camera_info"): (INFO,),
    }


class _Timeline(Generic[T]):
    """Recent values, each holding from its time until the next."""

    def __init__(self) -> None:
        self._times: list[int] = []
        self._values: list[T | None] = []

    def add(self, time: int, value: T | None) -> None:
        place = bisect_right(self._times, time)
        self._times.insert(place, time)
        self._values.insert(place, value)
        if len(self._times) > _HISTORY:
            # Trim the end that is farther from the newcomer, so that a clock that jumped back is followed.
            stale = slice(_HISTORY // 4) if place > _HISTORY // 2 else slice(-_HISTORY // 4, None)
            del self._times[stale], self._values[stale]

    def reaches(self, time: int) -> bool:
        return bool(self._times) and self._times[-1] >= time

    def at(self, time: int) -> T | None:
        place = bisect_right(self._times, time) - 1
        return self._values[place] if place >= 0 else None

    def around(self, time: int) -> tuple[T, T, float, float] | None:
        """The fresh values before and after, the share of the way between them, and a lone one's age in seconds."""
        place = bisect_right(self._times, time) - 1
        if place < 0 or time - self._times[place] > POSE_LIFE_NS or (before := self._values[place]) is None:
            return None
        since = time - self._times[place]
        after = self._values[place + 1] if place + 1 < len(self._times) else None
        if after is not None and self._times[place + 1] - time <= POSE_LIFE_NS:
            return before, after, since / (self._times[place + 1] - self._times[place]), 0.0
        return before, before, 0.0, since / 1e9


class PoseSynchronizer:
    """Times are nanoseconds. `sent` orders messages of different topics; stamps place them in the recording.

    Topics are not delivered in step. An image is held until each kind in `expected` has caught up with it, but for
    no longer than `wait`.
    """

    def __init__(self, name: str, *, wait: int, rig: Rig | None = None) -> None:
        self._name, self._wait, self._rig = name, wait, rig or Rig()
        self.expected: Collection[str] = ()
        self._waiting: deque[tuple[Any, int, int, int]] = deque()
        self._trees, self._stamped_trees = _Timeline[str](), _Timeline[str]()
        self._fixes, self._attitudes = _Timeline[tuple[Position, float | None]](), _Timeline[NDArray[np.float64]]()
        self._lenses = _Timeline[Intrinsics]()
        self._timelines: dict[str, _Timeline[Any]] = dict.fromkeys(ATTITUDES, self._attitudes)
        self._timelines |= {TREE: self._trees, STAMPED_TREE: self._stamped_trees, FIX: self._fixes, INFO: self._lenses}
        self._count = 0

    def add(self, kind: str, message: Any, *, sent: int, clock: int, arrived: int) -> None:
        """Take a message of type `kind`. `clock` stands in for a zero stamp; `arrived` starts an image's wait."""
        if kind == TREE:
            self._trees.add(sent, message.data.strip())
        elif kind == STAMPED_TREE:
            self._stamped_trees.add(nanoseconds(message.stamp) or clock, message.frame_id.strip())
        elif kind == FIX:
            self._fixes.add(_stamp(message) or clock, _fix(message))
        elif kind in ATTITUDES:
            self._attitudes.add(_stamp(message) or clock, _attitude(kind, message))
        elif kind == INFO:
            self._lenses.add(_stamp(message), _lens(message))
        else:
            self._waiting.append((message, sent, clock, arrived))

    def release(self, now: float = math.inf) -> Iterator[Frame]:
        """Yield the images that need wait no longer at `now`, on the clock of `arrived`."""
        while self._waiting:
            message, sent, clock, arrived = self._waiting[0]
            stamp = _stamp(message)
            needed = {TREE: sent, INFO: 0}
            ready = all(self._timelines[kind].reaches(needed.get(kind, stamp or clock)) for kind in self.expected)
            if not ready and now < arrived + self._wait:
                return
            self._waiting.popleft()
            picture = picture_of(message)
            position, heading, geometry = self._pose(stamp or clock)
            capture = Capture(
                # The stamp stands for the index, which a subscriber cannot know.
                id=content_id(picture.data, str(stamp)),
                source=f"{self._name}#{self._count}",
                camera=self._name,
                time=plausible_time(from_microseconds(stamp // 1000))
                or plausible_time(from_microseconds(clock // 1000)),
                tree=self._stamped_trees.at(stamp or clock) or self._trees.at(sent) or None,
                position=position,
                heading=heading,
                geometry=geometry,
                simulated=isinstance(picture, EncodedPicture) and picture.simulated,
            )
            self._count += 1
            yield Frame(apply_rig(capture, self._rig), picture, (stamp, message.header.frame_id))

    def _pose(self, time: int) -> tuple[Position | None, float | None, CameraGeometry]:
        position = error = heading = pitch = roll = swing = None
        if fixes := self._fixes.around(time):
            (first, error), (second, _), share, age = fixes
            position = first.interpolate(second, share)
            error = math.hypot(error or DEFAULT_POSITION_ERROR_M, _DRIFT_M_S * age) if age else error
        if attitudes := self._attitudes.around(time):
            from scipy.spatial.transform import Rotation

            start, end, share, age = attitudes
            blend = (1 - share) * start + math.copysign(share, start @ end) * end
            heading, pitch, roll = camera_angles(Rotation.from_quat(blend), self._rig)
            swing = math.hypot(DEFAULT_HEADING_ERROR_DEG, _DRIFT_DEGREES_S * age) if age else None
        return (
            position,
            heading,
            CameraGeometry(pitch, roll, self._lenses.at(time) or self._lenses.at(2**63), error, swing),
        )


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def _stamp(message: Any) -> int:
    return nanoseconds(message.header.stamp)


def _fix(fix: Any) -> tuple[Position, float | None] | None:
    """A receiver without a fix still sends plausible coordinates."""
    position = Position.checked(fix.latitude, fix.longitude, fix.altitude)
    variance = max(fix.position_covariance[0], fix.position_covariance[4])
    known = fix.position_covariance_type and 0 < variance < math.inf
    return (position, math.sqrt(variance) if known else None) if position and fix.status.status >= 0 else None


def _attitude(kind: str, message: Any) -> NDArray[np.float64] | None:
    """ArduPilot's experimental Imu is refused by its frame's name: its quaternion's order differs between builds."""
    q = (message if kind == IMU else message.pose.pose if kind == ODOMETRY else message.pose).orientation
    if (kind == IMU and message.orientation_covariance[0] < 0) or not 0.9 < math.hypot(q.x, q.y, q.z, q.w) < 1.1:
        return None
    return None if message.header.frame_id.endswith("_ned") else np.array([q.x, q.y, q.z, q.w])


def _lens(info: Any) -> Intrinsics | None:
    """An uncalibrated camera sends zeros."""
    fx, _, cx, _, fy, cy, *_ = map(float, info.k if hasattr(info, "k") else info.K)
    if not all(0 < value < math.inf for value in (fx, fy, cx, cy, info.width, info.height)):
        return None
    diagonal = math.hypot(info.width, info.height)
    return Intrinsics(fx / diagonal, fy / diagonal, cx / info.width, cy / info.height)
