"""Run one contestant of speed.py in a process of its own: runner.py JOB MODEL HEIGHTxWIDTH SOURCE.

Most jobs do their work once for each line on stdin, and answer with a line of JSON. Each imports only the libraries
that it uses, so that its peak memory is its own.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

import gfm_ros
from gfm_ros.core.frame import Pixels
from gfm_ros.io.telemetry import silence_openvino, silence_ultralytics
from harness.processes import own_peak_mb

Shape = tuple[int, int]
"""The network's input, as (height, width)."""
Item = TypeVar("Item")

_FRAMES_PER_TURN = 40
"""More would steady the figures. Fewer let the contestants alternate sooner, so that other load affects all alike."""
_CROWDED_BOXES = 300
"""The boxes in a crowded frame. It is as many as ultralytics returns at most."""
_FIRST_CROWDED_CONFIDENCE = 0.0002
"""Where the search for a threshold that gives so many boxes starts."""
_JUST_BELOW = 0.9999
"""A box must score above the threshold, so that is set to this share of the weakest score that should count."""
_NO_BOXES_CONFIDENCE = 1.0
"""No score is above it, so a peer spends no time on boxes."""
_SAHI_OVERLAP = 0.2
"""The share of a tile that overlaps the next. It is SAHI's default."""
_DETECTIONS_QUEUE_DEPTH = 10
"""The usual depth for a ROS publisher."""


def ours(model: str, shape: Shape, folder: str) -> None:
    """Time gfm_ros from a decoded frame to its boxes."""
    detector = gfm_ros.Detector.load(model, size=max(shape))
    _serve_detector(detector, _read_frames(folder))


def ours_crowded(model: str, shape: Shape, folder: str) -> None:
    """Time gfm_ros on one frame, with a threshold so low that it finds 300 boxes there."""
    detector = gfm_ros.Detector.load(model, size=max(shape), confidence=_FIRST_CROWDED_CONFIDENCE)
    frames = _read_frames(folder)
    found = detector(frames[0])
    while len(found) < _CROWDED_BOXES:
        detector.confidence /= 2
        found = detector(frames[0])
    detector.confidence = float(found.confidence[_CROWDED_BOXES - 1]) * _JUST_BELOW
    frames = [frames[0]] * len(frames)
    _serve_detector(detector, frames)


def ours_tiled(model: str, shape: Shape, photo: str) -> None:
    """Time gfm_ros from a large photo's file to its boxes, in tiles at the photo's own scale, as SAHI works."""
    detector = gfm_ros.Detector.load(model, throughput=True)
    detector.info = detector.info.model_copy(update={"size": max(shape), "photo_size": max(shape)})
    _serve(lambda path: len(detector(path)), [photo])


def peer(model: str, shape: Shape, folder: str) -> None:
    """Time ultralytics from a decoded frame to its boxes."""
    predict = _load_peer(model, shape)
    _serve(lambda frame: len(predict(frame)[0]), _read_frames(folder))


def peer_folder(model: str, shape: Shape, folder: str) -> None:
    """Run ultralytics over a folder once, and print the seconds that this took without its start-up."""
    predict = _load_peer(model, shape)
    started = time.perf_counter()
    for _ in predict(folder, stream=True, conf=_NO_BOXES_CONFIDENCE):
        pass
    print(time.perf_counter() - started)


def peer_tiled(model: str, shape: Shape, photo: str) -> None:
    """Time SAHI from a large photo's file to its boxes."""
    _load_peer(model, shape)  # SAHI loads the model again. This keeps ultralytics offline and sets torch's threads.
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    height, width = shape
    sahi_model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=model, image_size=max(shape), device="cpu"
    )
    sahi_model.confidence_threshold = _NO_BOXES_CONFIDENCE

    def count_boxes(path: str) -> int:
        prediction = get_sliced_prediction(
            path,
            sahi_model,
            slice_height=height,
            slice_width=width,
            overlap_height_ratio=_SAHI_OVERLAP,
            overlap_width_ratio=_SAHI_OVERLAP,
            verbose=0,
        )
        return len(prediction.object_prediction_list)

    _serve(count_boxes, [photo])


def peer_node(model: str, shape: Shape, topic: str) -> None:
    """Run a plain ROS node on ultralytics until it is stopped. It answers the newest image, with that one's header."""
    import rclpy
    from gfm_msgs.msg import Detections
    from sensor_msgs.msg import CompressedImage, Image

    predict = _load_peer(model, shape)
    compressed = topic.endswith("compressed")
    rclpy.init(args=[])
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(Detections, "detections", _DETECTIONS_QUEUE_DEPTH)

    def answer(message: Image | CompressedImage) -> None:
        data = np.frombuffer(message.data, np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_COLOR) if compressed else data.reshape(message.height, message.width, 3)
        scores = predict(image)[0].boxes.conf.tolist()
        publisher.publish(Detections(header=message.header, scores=scores))

    node.create_subscription(CompressedImage if compressed else Image, topic, answer, qos_profile=1)
    rclpy.spin(node)


def _read_frames(folder: str) -> list[Pixels]:
    paths = sorted(Path(folder).iterdir())[:_FRAMES_PER_TURN]
    return [cv2.imread(str(path)) for path in paths]


def _load_peer(model: str, shape: Shape) -> Callable[..., Any]:
    """Return ultralytics' `predict` for a model, warmed up and allowed every core."""
    silence_openvino()
    silence_ultralytics()
    import torch
    from ultralytics import YOLO

    predict = partial(YOLO(model, task="detect").predict, imgsz=shape, verbose=False)
    predict(np.zeros((*shape, 3), np.uint8))
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)  # Ultralytics has set one fewer.
    return predict


def _serve_detector(detector: "gfm_ros.Detector", frames: Sequence[Pixels]) -> None:
    """As `_serve`, and also time the network alone."""
    network_ms: list[float] = []
    run_network = detector.head.run

    def run_network_timed(image: Pixels) -> Any:
        started = time.perf_counter()
        outputs = run_network(image)
        network_ms.append(_milliseconds_since(started))
        return outputs

    detector.head.run = run_network_timed
    _serve(lambda frame: len(detector(frame)), frames, network_ms)


def _serve(count_boxes: Callable[[Item], int], items: Sequence[Item], network_ms: list[float] | None = None) -> None:
    """For each line on stdin, time the work on every item and print the figures as JSON.

    Args:
        count_boxes: The work. It detects in one item, and returns the number of boxes.
        items: Frames, or photos' paths.
        network_ms: The list to which that work appends the network's own time, if it does.
    """
    if network_ms is None:
        network_ms = []
    for _ in sys.stdin:
        count_boxes(items[0])  # Not timed: it wakes the threads that slept during the others' turns.
        network_ms.clear()
        total_ms = []
        boxes = []
        for item in items:
            started = time.perf_counter()
            boxes.append(count_boxes(item))
            total_ms.append(_milliseconds_since(started))
        figures = {"total_ms": total_ms, "network_ms": network_ms, "boxes": boxes, "peak_mb": own_peak_mb()}
        print(json.dumps(figures), flush=True)


def _milliseconds_since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)


_JOBS = {
    "ours": ours,
    "ours_crowded": ours_crowded,
    "ours_tiled": ours_tiled,
    "peer": peer,
    "peer_folder": peer_folder,
    "peer_tiled": peer_tiled,
    "peer_node": peer_node,
}


def main() -> None:
    job, model, shape, source = sys.argv[1:]
    height, width = map(int, shape.split("x"))
    try:
        _JOBS[job](model, (height, width), source)
    except gfm_ros.GfmError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
