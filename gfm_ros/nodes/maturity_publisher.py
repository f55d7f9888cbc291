"""Publish on `maturity` so that a late subscriber gets every tree's current state."""

from typing import NamedTuple

from gfm_msgs.msg import TreeMaturity
from rclpy.node import Node

from gfm_ros.nodes.qos import FLUSH_TIMEOUT, transient_local_qos

MIN_HISTORY = 400
"""Messages kept for even the smallest orchard, so that a late subscriber also sees recent changes."""
_HISTORY_PER_TREE = 4
"""Messages kept for each tree when the publisher is made, which leaves room for the orchard to double."""
_MIN_HISTORY_PER_TREE = 2
"""With fewer, most messages would be repeats, so the publisher is made again with a longer history."""


class _Sent(NamedTuple):
    number: int
    message: TreeMaturity


class MaturityPublisher:
    """Keeps each tree's last message in the topic's history, by publishing it again just before it would fall out.

    Attributes:
        published: Messages so far, repeats included.
    """

    def __init__(self, node: Node, trees: int) -> None:
        self.published = 0
        self._node = node
        self._latest: dict[str, _Sent] = {}
        """By tree, oldest first."""
        self._create_publisher(trees)

    def publish(self, message: TreeMaturity) -> None:
        """Publish a tree's new state."""
        self._send(message)
        if _MIN_HISTORY_PER_TREE * len(self._latest) > self._depth:
            self._lengthen_history()
        while self._oldest().number <= self.published - self._depth + 1:
            self._send(self._oldest().message)

    def flush(self) -> None:
        """Wait a little for subscribers to acknowledge every message."""
        self._publisher.wait_for_all_acked(FLUSH_TIMEOUT)

    def _create_publisher(self, trees: int) -> None:
        self._depth = max(MIN_HISTORY, _HISTORY_PER_TREE * trees)
        self._publisher = self._node.create_publisher(TreeMaturity, "maturity", transient_local_qos(self._depth))

    def _lengthen_history(self) -> None:
        self.flush()
        self._node.destroy_publisher(self._publisher)
        self._create_publisher(len(self._latest))
        for sent in list(self._latest.values()):
            self._send(sent.message)

    def _oldest(self) -> _Sent:
        return next(iter(self._latest.values()))

    def _send(self, message: TreeMaturity) -> None:
        self._publisher.publish(message)
        self.published += 1
        self._latest.pop(message.tree_id, None)
        self._latest[message.tree_id] = _Sent(self.published, message)
