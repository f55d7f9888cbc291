"""Convert between an observation and `gfm_msgs/Detections`."""

import math
from array import array
from datetime import datetime

import numpy as np
from gfm_msgs import msg
from std_msgs.msg import Header

from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, Position, camera_named_in, content_id
from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import FrameError
from gfm_ros.core.observation import FrameFeatures, Observation
from gfm_ros.core.times import from_iso, plausible_time
from gfm_ros.nodes.messages import from_stamp, or_nan


def from_observation(observation: Observation, header: Header) -> msg.Detections:
    """Return one frame's message."""
    found, features = observation.detections, observation.features
    width, height = observation.size or (0, 0)
    return msg.Detections(
        header=header,
        width=width,
        height=height,
        stages=list(found.stages),
        labels=array("H", found.class_id.astype(np.uint16).tobytes()),
        scores=array("f", found.confidence.tobytes()),
        boxes=array("f", found.xyxy.tobytes()),
        model=observation.model,
        capture=_from_capture(observation.capture),
        scale=or_nan(features.scale),
        sharpness=or_nan(features.sharpness),
        tags=list(features.tags),
        thumbnail=array("B", features.thumbnail),
        close_ups=array("B", features.close_ups),
    )


def to_observation(message: msg.Detections) -> Observation:
    """Return what a message says. Any node may publish detections, and need not fill in `capture`.

    Raises:
        FrameError: The message contradicts itself.
    """
    found = _to_detections(message)
    size = (message.width, message.height) if message.width and message.height else None
    scale = _if_positive(message.scale)
    # A publisher that leaves the scale at zero has not measured the sharpness either.
    sharpness = _if_finite(message.sharpness) if scale else None
    thumbnail, close_ups = message.thumbnail.tobytes(), message.close_ups.tobytes()
    features = FrameFeatures(scale, sharpness, tuple(message.tags), thumbnail, close_ups)
    return Observation(_to_capture(message), size, found, message.model, features)


def _from_capture(capture: Capture) -> msg.Capture:
    position = capture.position or Position(math.nan, math.nan)
    geometry = capture.geometry
    return msg.Capture(
        id=capture.id,
        source=capture.source,
        time=capture.time.isoformat() if capture.time else "",
        tree_id=capture.tree or "",
        folders=list(capture.folders),
        latitude=position.lat,
        longitude=position.lon,
        altitude=or_nan(position.alt),
        heading=or_nan(capture.heading),
        simulated=capture.simulated,
        pitch=or_nan(geometry.pitch),
        roll=or_nan(geometry.roll),
        lens=list(geometry.intrinsics or ()),
        position_error=or_nan(geometry.position_error),
        heading_error=or_nan(geometry.heading_error),
        edited=capture.edited,
    )


def _to_detections(message: msg.Detections) -> Detections:
    count = len(message.labels)
    if len(message.boxes) != 4 * count or len(message.scores) != count:
        raise FrameError("its labels, scores and boxes differ in number")
    if count and max(message.labels) >= len(message.stages):
        raise FrameError("a label is not an index into its stages")
    if not (np.isfinite(message.boxes).all() and np.isfinite(message.scores).all()):
        raise FrameError("a box or score is not a number")
    return Detections.of(message.stages, message.boxes, message.labels, message.scores)


def _to_capture(message: msg.Detections) -> Capture:
    given = message.capture
    source = given.source or message.header.frame_id
    has_lens = len(given.lens) == len(Intrinsics._fields) and all(map(_if_positive, given.lens))
    geometry = CameraGeometry(
        pitch=_if_finite(given.pitch),
        roll=_if_finite(given.roll),
        intrinsics=Intrinsics(*given.lens) if has_lens else None,
        position_error=_if_positive(given.position_error),
        heading_error=_if_positive(given.heading_error),
    )
    return Capture(
        id=given.id or content_id(str(message.header), given.time, given.tree_id, message.boxes.tobytes()),
        source=source,
        camera=camera_named_in(source),
        time=_parse_time(given.time) if given.time else from_stamp(message.header.stamp),
        tree=given.tree_id or None,
        folders=tuple(given.folders),
        position=Position.checked(given.latitude, given.longitude, given.altitude),
        heading=_if_finite(given.heading),
        geometry=geometry,
        edited=given.edited,
        simulated=given.simulated,
    )


def _parse_time(text: str) -> datetime | None:
    try:
        return plausible_time(from_iso(text))
    except ValueError as error:
        raise FrameError(f"'{text}' is not an ISO 8601 time") from error


def _if_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _if_positive(value: float) -> float | None:
    return value if 0 < value < math.inf else None
