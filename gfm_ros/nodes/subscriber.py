"""A subscription that matches whatever its publisher offers."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Header, String

from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE
from gfm_ros.ingest.synchronizer import FIX, IMU, INFO, ODOMETRY, POSE, STAMPED_TREE, TREE

_TYPES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage, FIX: NavSatFix, IMU: Imu, TREE: String, STAMPED_TREE: Header}
_TYPES |= {INFO: CameraInfo, ODOMETRY: Odometry, POSE: PoseStamped}
_LATCHED_WAIT_S = 4.0
_LIVE_DEPTH = 100
"""Deep enough that frames are dropped by the camera node, which can always count them, and not by DDS."""


class AdaptiveSubscriber:
    """Listens at once for the first of `kinds`, reliably, so that a replay's first message is not missed.

    `adapt` changes that if the publisher turns out to differ. The callback gets the type, the message and when it
    was sent, in nanoseconds (0 on Humble, which does not say).
    """

    def __init__(
        self, node: Node, topic: str, kinds: Sequence[str], callback: Callable[[str, Any, int], None], *, lossless: bool
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self._node, self._name, self._kinds, self._callback, self._lossless = node, topic, kinds, callback, lossless
        self.heard_of = False
        """The topic has had a publisher."""
        self._terms = (kinds[0], True, False)
        self._subscription = self._subscribe(*self._terms)
        self._latched_due, self._alone = 0.0, False
        self._number: int | None = None
        self.lost = 0
        """Messages that DDS dropped on the way, where it numbers them: after Humble, and from one publisher."""

    @property
    def awaited(self) -> bool:
        """A latched message should be on its way."""
        return time.monotonic() < self._latched_due

    @property
    def kind(self) -> str:
        return self._terms[0]

    @property
    def reliable(self) -> bool:
        return self._terms[1]

    def adapt(self) -> None:
        offers = [
            each for each in self._node.get_publishers_info_by_topic(self.topic) if each.topic_type in self._kinds
        ]
        if not offers:
            return
        self.heard_of, self._alone = True, len(offers) == 1
        kind, profiles = offers[0].topic_type, [each.qos_profile for each in offers]
        reliable = all(each.reliability == ReliabilityPolicy.RELIABLE for each in profiles)
        # A latched id or lens still holds when we join; an old image or fix does not.
        latched = kind in {TREE, STAMPED_TREE, INFO} and all(
            each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles
        )
        if (kind, reliable, latched) != self._terms:
            self._terms = (kind, reliable, latched)
            self._latched_due = time.monotonic() + _LATCHED_WAIT_S * latched
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(*self._terms)

    def _subscribe(self, kind: str, reliable: bool, latched: bool) -> Subscription:
        def with_info(message: Any, info: dict[str, Any]) -> None:
            self._latched_due, before, self._number = 0.0, self._number, info.get("publication_sequence_number")
            if before and self._number and self._alone:
                self.lost += max(0, self._number - before - 1)
            self._callback(kind, message, info["source_timestamp"])

        def without_info(message: Any) -> None:
            with_info(message, {"source_timestamp": 0})

        qos = QoSProfile(
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            history=HistoryPolicy.KEEP_ALL if self._lossless else HistoryPolicy.KEEP_LAST,
            depth=_LIVE_DEPTH,
        )
        callback = with_info if hasattr(Subscription, "CallbackType") else without_info
        return self._node.create_subscription(_TYPES[kind], self._name, callback, qos)
