"""Where a camera points. Angles are an aircraft's, in degrees: heading clockwise from north, pitch up, roll right."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gfm_ros.ingest.frame import Capture, Lens
from gfm_ros.settings import Rig

Matrix = NDArray[np.float64]

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_ENU_TO_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
_FRD_TO_FLU = np.diag([1.0, -1, -1])


def lens_of(equivalent_mm: float | None) -> Lens | None:
    """The lens with this focal length on 35 mm film."""
    if not (equivalent_mm and 5 < equivalent_mm < 5000):
        return None
    return equivalent_mm / _FILM_DIAGONAL_MM, equivalent_mm / _FILM_DIAGONAL_MM, 0.5, 0.5


def rotation(heading: float, pitch: float, roll: float) -> Matrix:
    """Takes a direction from forward, right and down to north, east and down."""
    angles = np.radians([heading, pitch, roll])
    (ch, cp, cr), (sh, sp, sr) = np.cos(angles), np.sin(angles)
    turn, tilt = np.array([[ch, -sh, 0], [sh, ch, 0], [0, 0, 1]]), np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    return turn @ tilt @ np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])


def angles_of(matrix: Matrix) -> tuple[float, float, float]:
    """The inverse of `rotation`."""
    heading, roll = math.atan2(matrix[1, 0], matrix[0, 0]), math.atan2(matrix[2, 1], matrix[2, 2])
    return math.degrees(heading) % 360, math.degrees(math.asin(np.clip(-matrix[2, 0], -1, 1))), math.degrees(roll)


def camera_angles(quaternion: Matrix, rig: Rig) -> tuple[float, float, float]:
    """The camera's angles on a vehicle whose attitude is (x, y, z, w), in ROS's axes."""
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    body = _ENU_TO_NED @ (np.eye(3) + 2 * w * cross + 2 * cross @ cross) @ _FRD_TO_FLU
    if rig.stabilised:
        body = rotation(angles_of(body)[0], 0, 0)
    return angles_of(body @ rotation(rig.camera_yaw, rig.camera_pitch, rig.camera_roll))


def rigged(capture: Capture, rig: Rig) -> Capture:
    """Let what the user says of the camera win over what it recorded."""
    if not (rig.focal_mm or rig.position_error or rig.heading_error):
        return capture
    aim = replace(
        capture.aim,
        lens=None if capture.edited else lens_of(rig.focal_mm) or capture.aim.lens,
        position_error=rig.position_error or capture.aim.position_error,
        heading_error=rig.heading_error or capture.aim.heading_error,
    )
    return replace(capture, aim=aim)
