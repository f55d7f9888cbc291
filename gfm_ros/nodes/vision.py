"""Detections as vision_msgs, for the tools that expect those. Imported only where that package is installed."""

from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from gfm_ros.core.detections import Detections

MESSAGE = Detection2DArray


def to_message(found: Detections, header: Header) -> Detection2DArray:
    message = Detection2DArray(header=header)
    for (left, top, right, bottom), label, score in zip(
        found.xyxy.tolist(), found.class_id, found.confidence, strict=True
    ):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = found.stages[label], float(score)
        each = Detection2D(header=header, results=[result])
        each.bbox.center.position.x, each.bbox.center.position.y = (left + right) / 2, (top + bottom) / 2
        each.bbox.size_x, each.bbox.size_y = right - left, bottom - top
        message.detections.append(each)
    return message
