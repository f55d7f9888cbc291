"""A subscription that matches whatever its publisher offers."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Header, String

from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE
from gfm_ros.ingest.synchronizer import FIX, IMU, INFO, ODOMETRY, POSE, STAMPED_TREE, TREE

LASTING_TYPES = frozenset({TREE, STAMPED_TREE, INFO})
"""A tree id or a lens holds until the next is sent. An image or a pose is soon out of date."""
_MESSAGE_CLASSES = {
    IMAGE: Image,
    COMPRESSED_IMAGE: CompressedImage,
    FIX: NavSatFix,
    IMU: Imu,
    ODOMETRY: Odometry,
    POSE: PoseStamped,
    INFO: CameraInfo,
    TREE: String,
    STAMPED_TREE: Header,
}
_LATCHED_WAIT_S = 4.0
"""How long a latched message may take to arrive. Fast DDS resends a lost one within 3 s."""
_LIVE_DEPTH = 100
"""Deep enough that frames are dropped by the camera node, which can always count them, and not by DDS."""
_GIVES_MESSAGE_INFO = hasattr(Subscription, "CallbackType")
"""Humble's rclpy does not tell a callback when its message was sent."""


class _Offer(NamedTuple):
    """How a topic is published."""

    message_type: str
    reliable: bool
    latched: bool


class AdaptiveSubscriber:
    """Listens at once for the first of `message_types`, reliably, so that a replay's first message is not missed.

    `adapt` changes that if the publisher turns out to differ.

    Args:
        node: The node that subscribes.
        topic: The name, as the user gave it.
        message_types: Those that the topic may have.
        callback: Gets the type, the message, and when it was sent in nanoseconds (0 on Humble).
        lossless: Keep every message until it is taken.

    Attributes:
        topic: The full name.
        discovered: The topic has had a publisher.
        lost: Messages that DDS dropped on the way, where it numbers them: after Humble, and from one publisher.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        message_types: Sequence[str],
        callback: Callable[[str, Any, int], None],
        *,
        lossless: bool,
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self.discovered = False
        self.lost = 0
        self._node = node
        self._given_name = topic
        self._message_types = message_types
        self._callback = callback
        self._lossless = lossless
        self._latched_deadline = 0.0
        self._has_one_publisher = False
        self._last_number: int | None = None
        self._offer = _Offer(message_types[0], reliable=True, latched=False)
        self._subscription = self._subscribe(self._offer)

    @property
    def awaits_latched(self) -> bool:
        """Whether a latched message should be on its way."""
        return time.monotonic() < self._latched_deadline

    @property
    def message_type(self) -> str:
        """The type that it listens for."""
        return self._offer.message_type

    @property
    def reliable(self) -> bool:
        """Whether lost messages are sent again."""
        return self._offer.reliable

    def adapt(self) -> None:
        """Look at the topic's publishers, and subscribe again if they offer something else."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        publishers = [publisher for publisher in publishers if publisher.topic_type in self._message_types]
        if not publishers:
            return
        self.discovered = True
        self._has_one_publisher = len(publishers) == 1
        message_type = publishers[0].topic_type
        profiles = [publisher.qos_profile for publisher in publishers]
        reliable = all(profile.reliability == ReliabilityPolicy.RELIABLE for profile in profiles)
        durable = all(profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles)
        offer = _Offer(message_type, reliable, latched=durable and message_type in LASTING_TYPES)
        if offer != self._offer:
            self._offer = offer
            self._latched_deadline = time.monotonic() + _LATCHED_WAIT_S if offer.latched else 0.0
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(offer)

    def _subscribe(self, offer: _Offer) -> Subscription:
        def with_info(message: Any, info: dict[str, Any]) -> None:
            self._latched_deadline = 0.0
            self._count_lost(info.get("publication_sequence_number"))
            self._callback(offer.message_type, message, info["source_timestamp"])

        def without_info(message: Any) -> None:
            with_info(message, {"source_timestamp": 0})

        qos = QoSProfile(
            reliability=ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
            history=HistoryPolicy.KEEP_ALL if self._lossless else HistoryPolicy.KEEP_LAST,
            depth=_LIVE_DEPTH,
        )
        callback = with_info if _GIVES_MESSAGE_INFO else without_info
        return self._node.create_subscription(_MESSAGE_CLASSES[offer.message_type], self._given_name, callback, qos)

    def _count_lost(self, number: int | None) -> None:
        if number and self._last_number and self._has_one_publisher:
            self.lost += max(0, number - self._last_number - 1)
        self._last_number = number
