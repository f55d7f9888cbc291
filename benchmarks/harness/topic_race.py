"""Compare the gfm_ros nodes with a plain YOLO node, on a 1080p image topic."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import encode_jpeg
from gfm_ros.nodes.messages import jpeg_image, raw_image
from harness.camera import Camera
from harness.processes import GFM, BackgroundProcess, Command, isolate_ros, run_in_background
from harness.race import RUNNER
from harness.tables import print_row

_FRAME_SIZE_PX = (1920, 1080)
_WIDESCREEN_ROWS = slice(60, 420)
"""The middle of a 640 by 480 view, which has a frame's 16:9 shape."""
_DISTINCT_FRAMES = 4
"""Few, because a raw frame takes 6 MB."""
_INPUT_SIZE_PX = 640
"""The longer side at which both detectors see a frame. It is YOLO's usual size."""
_PEER_SHAPE = f"384x{_INPUT_SIZE_PX}"
"""A frame at that size, padded to a multiple of the network's stride of 32."""

_CAMERA_RATE_HZ = 30
"""An ordinary camera's rate, at which the delay is measured."""
_OVERLOAD_RATE_HZ = 90
"""Meant to be more than either side can answer, to show its limit."""
_TURN_S = 5
"""How long one side is timed at one rate. Short turns share out any other load on the machine."""
_ROUNDS = 2
"""Turns for each side at each rate. More would steady the figures, and take longer."""
_PAUSE_S = 1
"""Before a turn, so that the last one's frames are finished."""
_DISCOVERY_S = 0.5
"""Lets DDS match the topics before the first frame is sent."""
_WARM_UP_RATE_HZ = 5
"""Low, so that few frames queue up for a detector that is still starting."""
_WARM_UP_S = 1
"""How often it is checked whether that detector has answered."""


@dataclass
class _Side:
    """One detector, with its camera."""

    process: BackgroundProcess
    camera: Camera
    delays_ms: dict[int, list[float]] = field(default_factory=dict)
    """The delay of every answer, by the rate in Hz at which frames were sent."""

    def answers_per_second(self, rate_hz: int) -> float:
        return len(self.delays_ms[rate_hz]) / (_ROUNDS * _TURN_S)


def race_on_topics(model: str, peer_model: Path, views: Sequence[Pixels]) -> None:
    """Print each side's frame rate, delay and memory, for raw and for compressed images.

    Args:
        model: Our model, as a shipped name or an ONNX file.
        peer_model: The file that the plain node runs.
        views: (480, 640, 3) images, from which the frames are made.
    """
    frames = [cv2.resize(view[_WIDESCREEN_ROWS], _FRAME_SIZE_PX) for view in views[:_DISTINCT_FRAMES]]
    messages_by_kind = {
        "raw": [raw_image(frame, Header()) for frame in frames],
        "compressed": [jpeg_image(encode_jpeg(frame), Header()) for frame in frames],
    }
    isolate_ros()
    rclpy.init(args=[])
    print()
    print_row(
        "A 1080p topic",
        f"Frames/s at {_CAMERA_RATE_HZ}",
        "Median delay, ms",
        "p99",
        f"Frames/s at {_OVERLOAD_RATE_HZ}",
        "Peak MB",
    )
    for kind, messages in messages_by_kind.items():
        ours = [*GFM, "live", "role:=drone", f"size:={_INPUT_SIZE_PX}", f"model:={model}", f"source:=ours/{kind}"]
        peer = [*RUNNER, "peer_node", peer_model, _PEER_SHAPE, f"peer/{kind}"]
        with ExitStack() as stack:
            sides = [_start(stack, "ours", kind, ours, messages), _start(stack, "peer", kind, peer, messages)]
            for side in sides:
                _wait_for_first_answer(side.camera)
            _take_turns(sides)
            for side in sides:
                _print_side(side)


def _start(
    stack: ExitStack, name: str, kind: str, command: Command, messages: Sequence[Image | CompressedImage]
) -> _Side:
    """Start a detector and a camera on its topic, `NAME/KIND`. Both last until `stack` closes."""
    process = stack.enter_context(run_in_background(f"{name}, {kind}", command))
    node = rclpy.create_node(f"{name}_{kind}")
    stack.callback(node.destroy_node)
    return _Side(process, Camera(node, f"{name}/{kind}", messages, process))


def _wait_for_first_answer(camera: Camera) -> None:
    camera.listen(_DISCOVERY_S)
    while not camera.publish(_WARM_UP_RATE_HZ, _WARM_UP_S):
        pass


def _take_turns(sides: Sequence[_Side]) -> None:
    for _ in range(_ROUNDS):
        for rate_hz in (_CAMERA_RATE_HZ, _OVERLOAD_RATE_HZ):
            for side in sides:
                side.camera.listen(_PAUSE_S)
                delays_ms = side.camera.publish(rate_hz, _TURN_S)
                side.delays_ms.setdefault(rate_hz, []).extend(delays_ms)


def _print_side(side: _Side) -> None:
    median_ms, p99_ms = np.percentile(side.delays_ms[_CAMERA_RATE_HZ], [50, 99])
    print_row(
        side.process.name,
        f"{side.answers_per_second(_CAMERA_RATE_HZ):.1f}",
        f"{median_ms:.0f}",
        f"{p99_ms:.0f}",
        f"{side.answers_per_second(_OVERLOAD_RATE_HZ):.1f}",
        f"{side.process.peak_mb():.0f}",
    )
