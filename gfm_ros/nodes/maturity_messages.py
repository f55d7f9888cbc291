"""Convert trees' states and alerts to and from `gfm_msgs/TreeMaturity` and `gfm_msgs/PollinationAlert`."""

import math

from gfm_msgs import msg
from std_msgs.msg import Header

from gfm_ros.alerts.alerts import Alert
from gfm_ros.core.capture import Position
from gfm_ros.maturity.assess import Assessment, State
from gfm_ros.maturity.forecast import TimeRange
from gfm_ros.maturity.monitor import Update
from gfm_ros.nodes.messages import from_stamp, to_stamp


def from_update(update: Update, *, simulated: bool) -> msg.TreeMaturity:
    """Return one tree's message."""
    status = update.status
    position = status.position or Position(math.nan, math.nan)
    intervals = status.intervals or [(0.0, 1.0)] * len(status.stages)
    return msg.TreeMaturity(
        header=Header(stamp=to_stamp(status.seen)),
        tree_id=status.tree,
        latitude=position.lat,
        longitude=position.lon,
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


def to_assessment(message: msg.TreeMaturity) -> Assessment:
    """Return what a message says of its tree."""
    return Assessment(
        tree=message.tree_id,
        state=State(message.state),
        reason=message.reason,
        position=Position.checked(message.latitude, message.longitude),
        seen=from_stamp(message.header.stamp),
        frames=message.frames,
        stages=tuple(message.stages),
        counts=tuple(message.counts),
        intervals=tuple(zip(message.shares_low, message.shares_high, strict=True)) if any(message.counts) else None,
        opens=_to_range(message.opens),
        closes=_to_range(message.closes),
    )


def from_alert(alert: Alert, *, simulated: bool) -> msg.PollinationAlert:
    """Return one alert's message."""
    return msg.PollinationAlert(
        header=Header(stamp=to_stamp(alert.seen)),
        tree_id=alert.tree,
        block=alert.block,
        kind=int(alert.kind),
        simulated=simulated,
        opens=_from_range(alert.opens),
        closes=_from_range(alert.closes),
        text=alert.text,
    )


def _from_range(times: TimeRange | None) -> msg.TimeRange:
    if not times:
        return msg.TimeRange(known=False)
    return msg.TimeRange(
        known=True, earliest=to_stamp(times.earliest), likely=to_stamp(times.likely), latest=to_stamp(times.latest)
    )


def _to_range(message: msg.TimeRange) -> TimeRange | None:
    earliest, likely, latest = map(from_stamp, (message.earliest, message.likely, message.latest))
    return TimeRange(earliest, likely, latest) if earliest and likely and latest else None
