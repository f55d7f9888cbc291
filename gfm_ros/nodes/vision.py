"""Detections as vision_msgs, for the tools that expect those. Imported only where that package is installed."""

from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from gfm_ros.core.detections import Detections

_DEPTH = 10
"""ROS's default history."""


class VisionPublisher:
    """Publishes on `detections_2d` while someone subscribes."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Detection2DArray, "detections_2d", _DEPTH)

    def publish(self, found: Detections, header: Header) -> None:
        """Publish one frame's objects."""
        if not self._publisher.get_subscription_count():
            return
        message = Detection2DArray(header=header)
        for box, class_id, score in zip(found.xyxy.tolist(), found.class_id, found.confidence.tolist(), strict=True):
            message.detections.append(_detection(box, found.stages[class_id], score, header))
        self._publisher.publish(message)


def _detection(box: list[float], stage: str, score: float, header: Header) -> Detection2D:
    left, top, right, bottom = box
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id = stage
    result.hypothesis.score = score
    detection = Detection2D(header=header, results=[result])
    detection.bbox.center.position.x = (left + right) / 2
    detection.bbox.center.position.y = (top + bottom) / 2
    detection.bbox.size_x = right - left
    detection.bbox.size_y = bottom - top
    return detection
