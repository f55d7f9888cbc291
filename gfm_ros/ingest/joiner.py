"""Join ROS images to the tree id and pose that held when they were taken, alike for a bag and for live topics."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, Generic, TypeVar

from gfm_ros.ingest.frame import Capture, Encoded, Frame, Position, content_id
from gfm_ros.ingest.ros_images import picture_of
from gfm_ros.times import from_microseconds, plausible

T = TypeVar("T")

TREE, STAMPED_TREE = "std_msgs/msg/String", "std_msgs/msg/Header"
FIX, IMU = "sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/Imu"
CONTEXT_TOPICS = {TREE: "tree_id", STAMPED_TREE: "tree_id/stamped", FIX: "fix", IMU: "imu"}

POSE_LIFE_NS = 1_000_000_000
_HISTORY = 20_000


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

    def at(self, time: int, life: float = math.inf) -> T | None:
        place = bisect_right(self._times, time) - 1
        return self._values[place] if place >= 0 and time - self._times[place] <= life else None


class Joiner:
    """Times are nanoseconds. `sent` orders messages of different topics; stamps place them in the recording.

    Topics are not delivered in step. An image is held until each kind in `expected` has caught up with it, but for
    no longer than `wait`.
    """

    def __init__(self, name: str, *, wait: int) -> None:
        self._name, self._wait = name, wait
        self.expected: Collection[str] = ()
        self._waiting: deque[tuple[Any, int, int, int]] = deque()
        self._trees, self._stamped_trees = _Timeline[str](), _Timeline[str]()
        self._positions, self._headings = _Timeline[Position](), _Timeline[float]()
        self._count = 0

    def add(self, kind: str, message: Any, *, sent: int, clock: int, arrived: int) -> None:
        """Take a message of type `kind`. `clock` stands in for a zero stamp; `arrived` starts an image's wait."""
        if kind == TREE:
            self._trees.add(sent, message.data.strip())
        elif kind == STAMPED_TREE:
            self._stamped_trees.add(nanoseconds(message.stamp) or clock, message.frame_id.strip())
        elif kind == FIX:
            position = Position.checked(message.latitude, message.longitude, message.altitude)
            self._positions.add(_stamp(message) or clock, position if message.status.status >= 0 else None)
        elif kind == IMU:
            self._headings.add(_stamp(message) or clock, _heading(message))
        else:
            self._waiting.append((message, sent, clock, arrived))

    def release(self, now: float = math.inf) -> Iterator[Frame]:
        """Yield the images that need wait no longer at `now`, on the clock of `arrived`."""
        timelines: dict[str, _Timeline[Any]] = {
            TREE: self._trees,
            STAMPED_TREE: self._stamped_trees,
            FIX: self._positions,
            IMU: self._headings,
        }
        while self._waiting:
            message, sent, clock, arrived = self._waiting[0]
            stamp = _stamp(message)
            ready = all(timelines[kind].reaches(sent if kind == TREE else stamp or clock) for kind in self.expected)
            if not ready and now < arrived + self._wait:
                return
            self._waiting.popleft()
            picture = picture_of(message)
            capture = Capture(
                # The stamp stands for the index, which a subscriber cannot know.
                id=content_id(picture.data, str(stamp)),
                source=f"{self._name}#{self._count}",
                time=plausible(from_microseconds(stamp // 1000)) or plausible(from_microseconds(clock // 1000)),
                tree=self._stamped_trees.at(stamp or clock) or self._trees.at(sent) or None,
                position=self._positions.at(stamp or clock, POSE_LIFE_NS),
                heading=self._headings.at(stamp or clock, POSE_LIFE_NS),
                simulated=isinstance(picture, Encoded) and picture.simulated,
            )
            self._count += 1
            yield Frame(capture, picture, (stamp, message.header.frame_id))


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def _stamp(message: Any) -> int:
    return nanoseconds(message.header.stamp)


def _heading(imu: Any) -> float | None:
    """The compass bearing of the body's x axis. ROS measures yaw anticlockwise from east."""
    q = imu.orientation
    if imu.orientation_covariance[0] < 0 or not 0.9 < math.hypot(q.x, q.y, q.z, q.w) < 1.1:
        return None
    return (90 - math.degrees(math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2)))) % 360
