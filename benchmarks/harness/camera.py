"""A camera on a ROS topic, which times the detections that come back."""

import time
from collections.abc import Sequence
from itertools import cycle

from gfm_msgs.msg import Detections
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from harness.processes import BackgroundProcess

_IMAGE_QUEUE_DEPTH = 5
"""Short, because a deeper queue would hold old frames and much memory."""
_DETECTIONS_QUEUE_DEPTH = 100
"""Deep enough that answers are not lost while this process is busy publishing."""
_MAX_CATCH_UP_S = 0.1
"""A camera that is further behind its schedule than this skips frames, instead of sending them in a burst."""
_LISTEN_POLL_S = 0.05
"""The most by which `Camera.listen` overruns."""


class Camera:
    """Publishes images to a detector, and measures the delay from each image's stamp to its detections.

    Args:
        node: The camera spins it, so the node's other subscriptions are served too.
        topic: Where to publish.
        messages: The images, which are sent in turn and repeated.
        detector: The process that answers. If it dies, the benchmark ends with a message.

    Attributes:
        sent: The number of images published so far.
    """

    def __init__(
        self, node: Node, topic: str, messages: Sequence[Image | CompressedImage], detector: BackgroundProcess
    ) -> None:
        self.sent = 0
        self._node = node
        self._messages = cycle(messages)
        self._detector = detector
        self._delays_ms: list[float] = []
        self._publisher = node.create_publisher(type(messages[0]), topic, _IMAGE_QUEUE_DEPTH)
        node.create_subscription(Detections, "detections", self._record_delay, _DETECTIONS_QUEUE_DEPTH)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def has_subscriber(self) -> bool:
        """Say whether the detector has subscribed to the images yet."""
        return self._publisher.get_subscription_count() > 0

    def listen(self, seconds: float) -> None:
        """Handle incoming messages without publishing, so that late answers do not count in the next measurement."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._executor.spin_once(timeout_sec=_LISTEN_POLL_S)
        self._detector.require_running()

    def publish(self, rate_hz: float, seconds: float) -> list[float]:
        """Publish at a steady rate, and return the delay in milliseconds of each answer that came meanwhile."""
        self._delays_ms = []
        next_due = time.monotonic()
        end = next_due + seconds
        while (now := time.monotonic()) < end:
            if now >= next_due:
                self._publish_next()
                next_due = max(next_due + 1 / rate_hz, now - _MAX_CATCH_UP_S)
            self._executor.spin_once(timeout_sec=max(0, next_due - time.monotonic()))
        self._detector.require_running()
        return self._delays_ms.copy()

    def _publish_next(self) -> None:
        message = next(self._messages)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        self.sent += 1

    def _record_delay(self, message: Detections) -> None:
        stamp = message.header.stamp
        delay_s = time.time() - stamp.sec - stamp.nanosec / 1e9
        self._delays_ms.append(1000 * delay_s)
