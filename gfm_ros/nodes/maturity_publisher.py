"""Publish on `maturity` so that a late subscriber gets every tree's current state."""

from gfm_msgs.msg import TreeMaturity
from rclpy.node import Node

from gfm_ros.nodes.base import FLUSH_TIMEOUT, transient_local_qos

MIN_HISTORY = 400


class MaturityPublisher:
    """The history is at least twice the orchard, and a tree about to fall out of it is published again."""

    def __init__(self, node: Node, trees: int) -> None:
        self._node = node
        self._latest: dict[str, tuple[int, TreeMaturity]] = {}
        """Each tree's last message and its number, oldest first."""
        self.published = 0
        self._open(trees)

    def _open(self, trees: int) -> None:
        self._depth = max(MIN_HISTORY, 4 * trees)
        self._publisher = self._node.create_publisher(TreeMaturity, "maturity", transient_local_qos(self._depth))

    def publish(self, message: TreeMaturity) -> None:
        self._send(message)
        if 2 * len(self._latest) > self._depth:
            self.flush()
            self._node.destroy_publisher(self._publisher)
            self._open(len(self._latest))
            for _, each in list(self._latest.values()):
                self._send(each)
        while (oldest := next(iter(self._latest.values())))[0] <= self.published - self._depth + 1:
            self._send(oldest[1])

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(FLUSH_TIMEOUT)

    def _send(self, message: TreeMaturity) -> None:
        self._publisher.publish(message)
        self.published += 1
        self._latest.pop(message.tree_id, None)
        self._latest[message.tree_id] = (self.published, message)
