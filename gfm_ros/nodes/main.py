"""Run nodes until Ctrl-C. ROS is imported late, so that an early Ctrl-C or a missing ROS gives no traceback."""

import signal
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from gfm_ros.core.errors import GfmError, SetupError

if TYPE_CHECKING:
    from gfm_ros.nodes.base import OrchardNode

ALL = ("alert", "maturity", "detector")
_DRAIN_S = 2.0


@cache
def hold_signals() -> list[int]:
    """From now on Ctrl-C only adds to the list returned. Raised inside a native import, it would be a traceback."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    return signals


def require_ros() -> None:
    if not find_spec("rclpy"):
        raise SetupError(
            "ROS 2 (rclpy) was not found. Source your ROS 2, or run scripts/setup in the repository to get it as "
            "wheels. 'gfm demo', 'gfm survey' and 'gfm status' need no ROS."
        )
    # In the repository's root, the folder of .msg files would pass for the package.
    if not (spec := find_spec("gfm_msgs")) or not spec.origin:
        raise SetupError(
            "The gfm_msgs package was not found. In the repository, run scripts/setup; with your own ROS 2, "
            "then 'source install/setup.bash'. In a workspace, build with: "
            "colcon build --base-paths src src/gfm_ros/gfm_msgs"
        )


def run(
    parts: Collection[str], *, namespace: str = "", parameters: dict[str, Any] | None = None, once: bool = False
) -> None:
    """Run some of `ALL` in this process; with `once`, only until a file's last frame has gone through them all."""
    signals = hold_signals()
    require_ros()

    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.parameter import Parameter
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(args=sys.argv if parameters is None else [], signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        # Frames are taken on a thread of their own, so that they never queue behind the store.
        executor, camera_executor = SingleThreadedExecutor(), SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        stack.callback(camera_executor.shutdown)
        overrides = [Parameter(name, value=value) for name, value in (parameters or {}).items()]
        nodes: dict[str, Any] = {}

        def start(kind: Callable[..., "OrchardNode[Any]"], *arguments: Any) -> Any:
            node = kind(*arguments, namespace=namespace or None, parameter_overrides=overrides)
            stack.callback(node.destroy_node)
            stack.callback(node.close)
            (camera_executor if node.get_name() == "camera" else executor).add_node(node)
            return nodes.setdefault(node.get_name(), node)

        def finished() -> bool:
            if not (maturity := nodes.get("maturity")):
                return once and nodes["detector"].delivered
            return once and maturity.finished and nodes["alert"].received >= maturity.publisher.published

        _start_parts(parts, start)
        with _spinning(camera_executor, nodes.get("camera")):
            while not (signals or finished() or any(node.failure for node in nodes.values())):
                executor.spin_once(timeout_sec=0.1)
        _drain(executor)
    for node in nodes.values():
        if node.failure:
            raise node.failure


def _start_parts(parts: Collection[str], start: Callable[..., Any]) -> None:
    if "alert" in parts:
        from gfm_ros.nodes.alert import AlertNode

        start(AlertNode)
    if "maturity" in parts:
        from gfm_ros.nodes.maturity import MaturityNode

        start(MaturityNode)
    if "detector" in parts:
        from gfm_ros.nodes.camera import CameraNode
        from gfm_ros.nodes.detector import DetectorNode

        start(DetectorNode, start(CameraNode))


@contextmanager
def _spinning(executor: Any, node: "OrchardNode[Any] | None") -> Iterator[None]:
    stop = Event()

    def spin() -> None:
        while node and not (stop.is_set() or node.failure):
            try:
                executor.spin_once(timeout_sec=0.1)
            except Exception as error:
                node.failure = error

    (thread := Thread(target=spin)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _drain(executor: Any) -> None:
    """Handle the messages that have already arrived."""
    deadline = time.monotonic() + _DRAIN_S
    while (started := time.monotonic()) < deadline:
        executor.spin_once(timeout_sec=0.01)
        if time.monotonic() - started >= 0.01:
            return


def _executable(part: str) -> None:
    try:
        run([part])
    except GfmError as error:
        sys.exit(f"Error: {error}")


def detector() -> None:
    """The camera and detector nodes, which share a process so that pixels need not cross one."""
    _executable("detector")


def maturity() -> None:
    _executable("maturity")


def alert() -> None:
    _executable("alert")
