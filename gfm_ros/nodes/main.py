"""Run nodes until Ctrl-C. ROS is imported late, so that an early Ctrl-C or a missing ROS gives no traceback."""

import signal
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from gfm_ros.core.errors import GfmError, SetupError

if TYPE_CHECKING:
    from gfm_ros.nodes.alert import AlertNode
    from gfm_ros.nodes.base import OrchardNode
    from gfm_ros.nodes.camera import CameraNode
    from gfm_ros.nodes.detector import DetectorNode
    from gfm_ros.nodes.maturity import MaturityNode

N = TypeVar("N", bound="OrchardNode[Any]")

_SPIN_TIMEOUT_S = 0.1
"""How soon Ctrl-C, or a node's failure, is noticed."""
_MAX_DRAIN_S = 2.0
"""How long messages that have already arrived are handled after that. `ros2 launch` allows five seconds in all."""
_IDLE_S = 0.01
"""A spin that waits this long has found nothing more to handle."""


@dataclass
class _Nodes:
    """Those of the four that run in this process."""

    alert: "AlertNode | None" = None
    maturity: "MaturityNode | None" = None
    camera: "CameraNode | None" = None
    detector: "DetectorNode | None" = None

    def failure(self) -> Exception | None:
        """Return the first error that a worker thread has ended with."""
        nodes = (self.alert, self.maturity, self.camera, self.detector)
        return next((node.failure for node in nodes if node and node.failure), None)

    def finished(self) -> bool:
        """Say whether a file's last frame has gone through them all."""
        if self.maturity and self.alert:
            return self.maturity.finished and self.alert.received >= self.maturity.publisher.published
        return self.detector is not None and self.detector.delivered


@cache
def hold_signals() -> list[int]:
    """Make Ctrl-C and SIGTERM only add to the list that is returned.

    Raised inside the import of a native library, a KeyboardInterrupt would end in a traceback.
    """
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    return signals


def require_ros() -> None:
    """Raise `SetupError`, saying what to do, unless rclpy and gfm_msgs can be imported."""
    if not find_spec("rclpy"):
        raise SetupError(
            "ROS 2 (rclpy) was not found. Source your ROS 2, or run scripts/setup in the repository to get it as "
            "wheels. 'gfm demo', 'gfm survey' and 'gfm status' need no ROS."
        )
    # In the repository's root, the folder of .msg files would pass for the package.
    spec = find_spec("gfm_msgs")
    if not (spec and spec.origin):
        raise SetupError(
            "The gfm_msgs package was not found. In the repository, run scripts/setup; with your own ROS 2, "
            "then 'source install/setup.bash'. In a workspace, build with: "
            "colcon build --base-paths src src/gfm_ros/gfm_msgs"
        )


def run(
    parts: Collection[str], *, namespace: str = "", parameters: dict[str, Any] | None = None, once: bool = False
) -> None:
    """Run nodes in this process until Ctrl-C, or until one fails.

    Args:
        parts: Some of `alert`, `maturity` and `detector`, which brings the camera node with it.
        namespace: For every node.
        parameters: For every node. Without them, the process's ROS arguments are read.
        once: Stop when a file's last frame has gone through all the nodes.
    """
    signals = hold_signals()
    require_ros()

    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.parameter import Parameter
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(args=sys.argv if parameters is None else [], signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        # Frames are taken on a thread of their own, so that they never queue behind the store.
        camera_executor = SingleThreadedExecutor()
        stack.callback(camera_executor.shutdown)

        overrides = [Parameter(name, value=value) for name, value in (parameters or {}).items()]
        options = {"namespace": namespace or None, "parameter_overrides": overrides}
        nodes = _start_nodes(parts, options, stack, executor, camera_executor)
        with _spinning_in_thread(camera_executor, nodes.camera):
            while not (signals or nodes.failure() or (once and nodes.finished())):
                executor.spin_once(timeout_sec=_SPIN_TIMEOUT_S)
        _drain(executor)
    if failure := nodes.failure():
        raise failure


def _start_nodes(
    parts: Collection[str], options: dict[str, Any], stack: ExitStack, executor: Any, camera_executor: Any
) -> _Nodes:
    """Start subscribers before their publishers. `stack` closes them in the opposite order."""

    def add(node: N, its_executor: Any) -> N:
        stack.callback(node.destroy_node)
        stack.callback(node.close)
        its_executor.add_node(node)
        return node

    nodes = _Nodes()
    if "alert" in parts:
        from gfm_ros.nodes.alert import AlertNode

        nodes.alert = add(AlertNode(**options), executor)
    if "maturity" in parts:
        from gfm_ros.nodes.maturity import MaturityNode

        nodes.maturity = add(MaturityNode(**options), executor)
    if "detector" in parts:
        from gfm_ros.nodes.camera import CameraNode
        from gfm_ros.nodes.detector import DetectorNode

        nodes.camera = add(CameraNode(**options), camera_executor)
        nodes.detector = add(DetectorNode(nodes.camera, **options), executor)
    return nodes


@contextmanager
def _spinning_in_thread(executor: Any, node: "OrchardNode[Any] | None") -> Iterator[None]:
    """Spin a node's executor while the block runs. An error in a callback becomes the node's `failure`."""
    stop = Event()

    def spin() -> None:
        while node and not (stop.is_set() or node.failure):
            try:
                executor.spin_once(timeout_sec=_SPIN_TIMEOUT_S)
            except Exception as error:
                node.failure = error

    thread = Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _drain(executor: Any) -> None:
    """Handle the messages that have already arrived."""
    deadline = time.monotonic() + _MAX_DRAIN_S
    while time.monotonic() < deadline:
        started = time.monotonic()
        executor.spin_once(timeout_sec=_IDLE_S)
        if time.monotonic() - started >= _IDLE_S:
            return


def _executable(part: str) -> None:
    try:
        run([part])
    except GfmError as error:
        sys.exit(f"Error: {error}")


def detector() -> None:
    """Run the camera and detector nodes, which share a process so that pixels need not cross one."""
    _executable("detector")


def maturity() -> None:
    """Run the maturity node."""
    _executable("maturity")


def alert() -> None:
    """Run the alert node."""
    _executable("alert")
