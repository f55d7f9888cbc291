"""Print each tree's state as it changes. This needs only rclpy and gfm_msgs."""

from contextlib import suppress

import rclpy
from gfm_msgs.msg import TreeMaturity
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions


def show(tree: TreeMaturity) -> None:
    ready = tree.state in (TreeMaturity.OPEN, TreeMaturity.CLOSING) and not tree.collected.sec
    print(tree.tree_id, "ready" if ready else "not ready", dict(zip(tree.stages, tree.counts, strict=True)), flush=True)


# rclpy's own handler can end the context in the middle of a wait, which makes Ctrl-C print a traceback.
rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
node = rclpy.create_node("maturity_listener")
# Transient local with all history: every tree arrives, however late this starts.
qos = QoSProfile(history=HistoryPolicy.KEEP_ALL, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(TreeMaturity, "maturity", show, qos)
with suppress(KeyboardInterrupt):
    while True:
        rclpy.spin_once(node, timeout_sec=0.5)
