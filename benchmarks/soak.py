"""Run the four nodes at camera rate, then at ten times that, and watch their memory, delay and dropped frames."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from gfm_ros.io.images import encode_jpeg
from gfm_ros.nodes.messages import jpeg_image
from harness.camera import Camera
from harness.inputs import render_pan
from harness.processes import GFM, BackgroundProcess, isolate_ros, run_in_background
from harness.tables import print_row

_TOPIC = "image/compressed"
_VIEWS = 6
"""The width of the scene, in rendered views. A wider one takes longer to prepare."""
_PAN_STEP_PX = 8
"""Between frames. It is slow enough that each object is tracked through many of them."""

_STEADY_PERIODS = 6
"""The run at camera rate is reported in this many rows, so that any growth in memory or delay shows."""
_BURST_RATE_FACTOR = 10
"""Meant to be far more than the nodes can answer, so that they must drop frames."""
_BURST_S = 20
"""Long enough for a queue without a limit to show in the delay."""
_RECOVERY_S = 20
"""At camera rate again, to show that the delay falls back."""
_START_UP_POLL_S = 3
"""How often it is checked whether the nodes have subscribed."""
_FINAL_WAIT_S = 10
"""Lets the nodes finish their frames and publish their last counters."""

_DIAGNOSTICS_QUEUE_DEPTH = 10
"""Holds more than one report from each of the four nodes."""
_REPORTED_COUNTERS = (("camera", "frames"), ("camera", "dropped"), ("detector", "frames"), ("maturity", "frames"))
"""As (node, key). Together they account for every frame that was sent."""


def _panning_messages() -> list[CompressedImage]:
    """Return a pan across a scene and back, which can be repeated without a jump."""
    forwards = [jpeg_image(encode_jpeg(image), Header()) for image in render_pan(_VIEWS, _PAN_STEP_PX)]
    return forwards + forwards[::-1]


def _watch_diagnostics(node: Node) -> dict[tuple[str, str], str]:
    """Return a dict that holds the nodes' latest diagnostic values, by (node, key), for as long as `node` spins."""
    latest = {}

    def update(report: DiagnosticArray) -> None:
        for status in report.status:
            node_name = status.name.removeprefix("gfm_ros: ")
            for item in status.values:
                latest[node_name, item.key] = item.value

    node.create_subscription(DiagnosticArray, "diagnostics", update, _DIAGNOSTICS_QUEUE_DEPTH)
    return latest


def _run_period(camera: Camera, nodes: BackgroundProcess, rate_hz: float, seconds: float) -> None:
    """Publish at one rate, and print a row of the table."""
    delays_ms = camera.publish(rate_hz, seconds)
    median_ms, p99_ms = np.percentile(delays_ms, [50, 99])
    print_row(
        f"{rate_hz:g}",
        f"{seconds:g}",
        f"{len(delays_ms) / seconds:.1f}",
        f"{median_ms:.0f}",
        f"{p99_ms:.0f}",
        f"{nodes.current_mb():.0f}",
    )


def _soak(camera: Camera, nodes: BackgroundProcess, rate_hz: float, minutes: float) -> None:
    while not camera.has_subscriber():
        camera.listen(_START_UP_POLL_S)
    print_row("Rate", "Seconds", "Answers/s", "Median delay, ms", "p99", "MB")
    for _ in range(_STEADY_PERIODS):
        _run_period(camera, nodes, rate_hz, 60 * minutes / _STEADY_PERIODS)
    _run_period(camera, nodes, _BURST_RATE_FACTOR * rate_hz, _BURST_S)
    _run_period(camera, nodes, rate_hz, _RECOVERY_S)
    camera.listen(_FINAL_WAIT_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="How long to run before the burst.")
    parser.add_argument("--rate", type=float, default=30, help="The camera's frames per second.")
    options = parser.parse_args()

    messages = _panning_messages()
    isolate_ros()
    rclpy.init(args=[])
    node = rclpy.create_node("soak")
    diagnostics = _watch_diagnostics(node)
    with TemporaryDirectory() as folder:
        command = [*GFM, "live", f"source:={_TOPIC}", "model:=torreya-sim", "tree:=T1", f"store:={folder}/season.db"]
        with run_in_background("gfm live", command) as nodes:
            camera = Camera(node, _TOPIC, messages, nodes)
            _soak(camera, nodes, options.rate, options.minutes)
            store_mb = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6

    counters = [f"{name} {key} {diagnostics[name, key]}" for name, key in _REPORTED_COUNTERS]
    print(f"sent {camera.sent}", *counters, f"store {store_mb:.0f} MB", sep="; ")


if __name__ == "__main__":
    main()
