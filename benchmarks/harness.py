"""What the benchmarks share: inputs, commands with their peak memory, and a camera on a topic."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from gfm_ros.core.frame import Pixels

GFM = [sys.executable, "-m", "gfm_ros.cli"]
# A child starts with its parent's peak, so a small process in between starts it. The doctor may find faults.
_MEASURED = (
    "import resource, subprocess, sys, time; t = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check='doctor' not in sys.argv); "
    "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
)
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(70 + os.getpid() % 30))


def measure(*command: object) -> tuple[float, float, str]:
    """Seconds, peak megabytes, and the rest of stdout."""
    done = subprocess.run([sys.executable, "-c", _MEASURED, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *output, last = done.stdout.splitlines()
    seconds, megabytes = map(float, last.split())
    return seconds, megabytes, "\n".join(output)


def mosaic(images: Sequence[Pixels], width: int, height: int) -> Pixels:
    across, down, supply = -(-width // 640), -(-height // 480), cycle(images)
    return np.vstack([np.hstack(list(islice(supply, across))) for _ in range(down)])[:height, :width].copy()


def write_video(path: Path, images: Iterable[Pixels], size: tuple[int, int]) -> Path:
    with av.open(str(path), "w") as video:
        video.metadata["creation_time"] = "2027-04-08T01:00:00Z"
        stream = video.add_stream("h264", rate=30, width=size[0], height=size[1], options={"preset": "ultrafast"})
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")))
        video.mux(stream.encode())
    return path


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def resident(process: subprocess.Popen[bytes], field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


class Camera:
    """Publishes images, and times the detections that come back."""

    def __init__(self, node: Any, topic: str, messages: Sequence[Any]) -> None:
        from gfm_msgs.msg import Detections
        from rclpy.executors import SingleThreadedExecutor

        self._node, self._messages, self._delays = node, cycle(messages), list[float]()
        self.publisher, self.sent = node.create_publisher(type(messages[0]), topic, 5), 0
        node.create_subscription(Detections, "detections", self._heard, 100)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def _heard(self, message: Any) -> None:
        self._delays.append((time.time() - message.header.stamp.sec - message.header.stamp.nanosec / 1e9) * 1000)

    def film(self, rate: float, seconds: float) -> list[float]:
        """Return the delay of each answer, in milliseconds. A rate of 0 only listens."""
        self._delays, due, end = [], time.monotonic(), time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if rate and now >= due:
                (message := next(self._messages)).header.stamp = self._node.get_clock().now().to_msg()
                self.publisher.publish(message)
                self.sent, due = self.sent + 1, max(due + 1 / rate, now - 0.1)
            self._executor.spin_once(timeout_sec=max(0, due - time.monotonic()) if rate else 0.05)
        return self._delays
