"""Read position, attitude and intrinsics from ROS messages, whether rclpy or rosbags made them.

Each reader returns None for a message that holds no usable value.
"""

import math
from typing import Any, NamedTuple

from gfm_ros.core.capture import Intrinsics, Position

Quaternion = tuple[float, float, float, float]
"""An attitude as x, y, z and w. It is a plain tuple because an IMU sends hundreds a second, and few are used."""

_MIN_QUATERNION_NORM = 0.9
"""A rotation has norm 1. The margin allows for rounding, but not for the zeros of a field that was never set."""
_MAX_QUATERNION_NORM = 1.1
"""The same margin above 1."""


class Fix(NamedTuple):
    """One reading of a satellite receiver."""

    position: Position
    error: float | None
    """The horizontal standard deviation in metres, if the receiver states it."""


def read_fix(message: Any) -> Fix | None:
    """Read a sensor_msgs/NavSatFix."""
    position = Position.checked(message.latitude, message.longitude, message.altitude)
    # A receiver without a fix may still send plausible coordinates. Only its negative status tells.
    if position is None or message.status.status < 0:
        return None
    east_variance = message.position_covariance[0]
    north_variance = message.position_covariance[4]
    variance = max(east_variance, north_variance)
    if message.position_covariance_type and 0 < variance < math.inf:  # Type 0 means "unknown".
        return Fix(position, math.sqrt(variance))
    return Fix(position, None)


def read_imu(message: Any) -> Quaternion | None:
    """Read the attitude of a sensor_msgs/Imu."""
    if message.orientation_covariance[0] < 0:  # This is how an IMU says that it does not estimate orientation.
        return None
    return _quaternion(message.orientation, message.header.frame_id)


def read_odometry(message: Any) -> Quaternion | None:
    """Read the attitude of a nav_msgs/Odometry."""
    return _quaternion(message.pose.pose.orientation, message.header.frame_id)


def read_pose_stamped(message: Any) -> Quaternion | None:
    """Read the attitude of a geometry_msgs/PoseStamped."""
    return _quaternion(message.pose.orientation, message.header.frame_id)


def _quaternion(orientation: Any, frame_id: str) -> Quaternion | None:
    # ArduPilot's experimental Imu topic has such a frame, and the order of its components differs between builds.
    if frame_id.endswith("_ned"):
        return None
    quaternion = (orientation.x, orientation.y, orientation.z, orientation.w)
    if not _MIN_QUATERNION_NORM < math.hypot(*quaternion) < _MAX_QUATERNION_NORM:
        return None
    return quaternion


def read_camera_info(message: Any) -> Intrinsics | None:
    """Read a sensor_msgs/CameraInfo. An uncalibrated camera sends zeros, which give None."""
    matrix = message.k if hasattr(message, "k") else message.K  # ROS 1 names it in upper case.
    fx, _, cx, _, fy, cy, *_ = map(float, matrix)
    if not all(0 < value < math.inf for value in (fx, fy, cx, cy, message.width, message.height)):
        return None
    diagonal = math.hypot(message.width, message.height)
    return Intrinsics(fx / diagonal, fy / diagonal, cx / message.width, cy / message.height)
