"""Convert between the core's types and ROS messages."""

import math
from array import array
from datetime import datetime

import numpy as np
from builtin_interfaces.msg import Time
from gfm_msgs import msg
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from gfm_ros.alerts.alerts import Alert
from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, Position, camera_named_in, content_id
from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import Frame, Pixels
from gfm_ros.core.observation import FrameFeatures, Observation
from gfm_ros.core.times import from_microseconds, plausible_time, to_microseconds
from gfm_ros.ingest.synchronizer import nanoseconds
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.forecast import TimeRange
from gfm_ros.maturity.monitor import Update

_AIM = ("pitch", "roll", "position_error", "heading_error")


def stamp(time: datetime | int | None) -> Time:
    """Convert a time or nanoseconds. An unknown time, or one past ROS's last second in 2038, is zero."""
    seconds, rest = divmod(to_microseconds(time) * 1000 if isinstance(time, datetime) else time or 0, 10**9)
    return Time(sec=seconds, nanosec=rest) if 0 <= seconds < 2**31 else Time()


def time_of(time: Time) -> datetime | None:
    return plausible_time(from_microseconds(nanoseconds(time) // 1000))


def frame_header(frame: Frame, time: datetime | None) -> Header:
    when, frame_id = frame.header or (time, "camera")
    return Header(stamp=stamp(when), frame_id=frame_id)


def raw_image(pixels: Pixels, header: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array("B", pixels.tobytes())
    return Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data)


def jpeg_image(data: bytes, header: Header) -> CompressedImage:
    return CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=array("B", data))


def from_observation(observation: Observation, header: Header) -> msg.Detections:
    capture, found, features = observation.capture, observation.detections, observation.features
    width, height = observation.size or (0, 0)
    at = capture.position or Position(math.nan, math.nan)
    return msg.Detections(
        header=header,
        width=width,
        height=height,
        stages=list(found.stages),
        labels=array("H", found.class_id.astype(np.uint16).tobytes()),
        scores=array("f", found.confidence.tobytes()),
        boxes=array("f", found.xyxy.tobytes()),
        model=observation.model,
        capture=msg.Capture(
            id=capture.id,
            source=capture.source,
            time=capture.time.isoformat() if capture.time else "",
            tree_id=capture.tree or "",
            folders=list(capture.folders),
            latitude=at.lat,
            longitude=at.lon,
            altitude=_or_nan(at.alt),
            heading=_or_nan(capture.heading),
            simulated=capture.simulated,
            lens=list(capture.geometry.intrinsics or ()),
            edited=capture.edited,
            **{name: _or_nan(getattr(capture.geometry, name)) for name in _AIM},
        ),
        scale=_or_nan(features.scale),
        sharpness=_or_nan(features.sharpness),
        tags=list(features.tags),
        thumbnail=array("B", features.thumbnail),
        close_ups=array("B", features.close_ups),
    )


def to_observation(message: msg.Detections) -> Observation:
    """Any node may publish detections, so the message is checked, and need not fill in `capture`."""
    about, count = message.capture, len(message.labels)
    if (len(message.boxes), len(message.scores)) != (4 * count, count):
        raise FrameError("its labels, scores and boxes differ in number")
    if count and max(message.labels) >= len(message.stages):
        raise FrameError("a label is not an index into its stages")
    try:
        time = datetime.fromisoformat(about.time.replace("Z", "+00:00")) if about.time else None
    except ValueError as error:
        raise FrameError(f"'{about.time}' is not an ISO 8601 time") from error
    if not (np.isfinite(message.boxes).all() and np.isfinite(message.scores).all()):
        raise FrameError("a box or score is not a number")
    lens = Intrinsics(*about.lens) if len(about.lens) == 4 and all(map(_positive, about.lens)) else None
    capture = Capture(
        id=about.id or content_id(str(message.header), about.time, about.tree_id, message.boxes.tobytes()),
        source=about.source or message.header.frame_id,
        camera=camera_named_in(about.source or message.header.frame_id),
        time=plausible_time(time) if time else time_of(message.header.stamp),
        tree=about.tree_id or None,
        folders=tuple(about.folders),
        position=Position.checked(about.latitude, about.longitude, about.altitude),
        heading=_finite(about.heading),
        geometry=CameraGeometry(
            _finite(about.pitch), _finite(about.roll), lens, *(_positive(getattr(about, name)) for name in _AIM[2:])
        ),
        edited=about.edited,
        simulated=about.simulated,
    )
    size = (message.width, message.height) if message.width and message.height else None
    found = Detections.of(message.stages, message.boxes, message.labels, message.scores)
    pictures = message.thumbnail.tobytes(), message.close_ups.tobytes()
    # A publisher that leaves the scale at zero has not measured the sharpness either.
    scale = _positive(message.scale)
    features = FrameFeatures(scale, scale and _finite(message.sharpness), tuple(message.tags), *pictures)
    return Observation(capture, size, found, message.model, features)


def from_update(update: Update, *, simulated: bool) -> msg.TreeMaturity:
    status = update.status
    at = status.position or Position(math.nan, math.nan)
    intervals = status.intervals or [(0.0, 1.0)] * len(status.stages)
    return msg.TreeMaturity(
        header=Header(stamp=stamp(status.seen)),
        tree_id=status.tree,
        latitude=at.lat,
        longitude=at.lon,
        state=int(status.state),
        reason=status.reason,
        settled=update.settled,
        simulated=simulated,
        frames=status.frames,
        stages=list(status.stages),
        counts=list(status.counts),
        shares=list(status.shares or [0.0] * len(status.stages)),
        shares_low=[low for low, _ in intervals],
        shares_high=[high for _, high in intervals],
        opens=_from_range(status.opens),
        closes=_from_range(status.closes),
    )


def to_status(message: msg.TreeMaturity) -> Assessment:
    return Assessment(
        tree=message.tree_id,
        state=State(message.state),
        reason=message.reason,
        position=Position.checked(message.latitude, message.longitude),
        seen=time_of(message.header.stamp),
        frames=message.frames,
        stages=tuple(message.stages),
        counts=tuple(message.counts),
        intervals=tuple(zip(message.shares_low, message.shares_high, strict=True)) if any(message.counts) else None,
        opens=_to_range(message.opens),
        closes=_to_range(message.closes),
    )


def from_alert(alert: Alert, *, simulated: bool) -> msg.PollinationAlert:
    return msg.PollinationAlert(
        header=Header(stamp=stamp(alert.seen)),
        tree_id=alert.tree,
        block=alert.block,
        kind=int(alert.kind),
        simulated=simulated,
        opens=_from_range(alert.opens),
        closes=_from_range(alert.closes),
        text=alert.text,
    )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _positive(value: float) -> float | None:
    return value if 0 < value < math.inf else None


def _from_range(window: TimeRange | None) -> msg.TimeRange:
    times = {name: stamp(time) for name, time in vars(window).items()} if window else {}
    return msg.TimeRange(known=bool(window), **times)


def _to_range(message: msg.TimeRange) -> TimeRange | None:
    earliest, likely, latest = map(time_of, (message.earliest, message.likely, message.latest))
    return TimeRange(earliest, likely, latest) if earliest and likely and latest else None
