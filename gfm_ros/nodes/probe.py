"""Look at the ROS graph for `gfm doctor`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.parameter import Parameter

from gfm_ros.core.frame import Frame
from gfm_ros.core.settings import Rig
from gfm_ros.nodes.camera import SILENCE_S, CameraNode, published_images

_KEPT = 20


@contextmanager
def _started() -> Iterator[None]:
    rclpy.init(args=[])
    try:
        yield
    finally:
        rclpy.try_shutdown()


def _spin(node: Any, seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield rclpy.spin_once(node, timeout_sec=0.05)


def image_topics() -> list[str]:
    with _started():
        node = rclpy.create_node("gfm_doctor")
        list(_spin(node, 1.5))
        return published_images(node)


def listen(topic: str, rig: Rig) -> tuple[list[Frame], list[tuple[bool, str]]]:
    """Run a camera node for a few seconds. Return some of its frames, and its findings with whether they are faults."""
    with _started():
        values = rig.model_dump() | {"source": topic}
        camera = CameraNode(parameter_overrides=[Parameter(name, value=value) for name, value in values.items()])
        frames: list[Frame] = []
        for _ in _spin(camera, SILENCE_S + 0.5):
            if len(camera.frame_queue) and len(frames) < _KEPT:
                frames.append(next(iter(camera.frame_queue)))
        problem, _ = camera.health()
        findings = [
            (False, f"{each.topic}: {each.kind}, {'reliable' if each.reliable else 'best effort'}.")
            for each in camera.subscribers
            if each.heard_of
        ]
        camera.close()
        return frames, findings + [(True, problem)] * bool(problem)
