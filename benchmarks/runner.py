"""One side of a race, in a process of its own: runner.py JOB MODEL HEIGHTxWIDTH SOURCE.

A job that is timed here does its work once for each line on stdin, and answers with a line of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

CORES = len(os.sched_getaffinity(0))
Shape = tuple[int, int]


def serve(work: Callable[[Any], int], items: Sequence[Any], network: list[float] | None = None) -> None:
    for _ in sys.stdin:
        work(items[0])  # Wakes its threads.
        times, boxes, inside = [], [], len(network or ())
        for item in items:
            started = time.perf_counter()
            boxes.append(work(item))
            times.append(1000 * (time.perf_counter() - started))
        peak = next(
            int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if "HWM" in line
        )
        print(
            json.dumps({"ms": times, "boxes": boxes, "network": (network or [])[inside:], "mb": peak / 1000}),
            flush=True,
        )


def frames_in(source: str) -> list[Any]:
    return [cv2.imread(str(path)) for path in sorted(Path(source).iterdir())[:40]]


def ours(model: str, shape: Shape, source: str, crowded: bool = False) -> None:
    from gfm_ros.detect.detector import Detector

    detector, frames, network = Detector.load(model, size=max(shape)), frames_in(source), []
    if crowded:
        detector.confidence, frames = 0.0002, frames[:1] * len(frames)
        while len(found := detector(frames[0])) < 300:
            detector.confidence /= 2
        detector.confidence = float(found.confidence[299]) * 0.9999
    run = detector.head.run

    def timed(image: Any) -> Any:
        started, outputs = time.perf_counter(), run(image)
        network.append(1000 * (time.perf_counter() - started))
        return outputs

    detector.head.run = timed
    serve(lambda frame: len(detector(frame)), frames, network)


def ours_tiled(model: str, shape: Shape, source: str) -> None:
    """At the photo's own scale, as SAHI works."""
    from gfm_ros.detect.detector import Detector
    from gfm_ros.io.images import decode_photo

    detector = Detector.load(model, throughput=True)
    detector.info = detector.info.model_copy(update={"size": max(shape), "photo_size": max(shape)})
    serve(lambda path: len(detector(decode_photo(path.read_bytes())[0])), [Path(source)])


def predictor(model: str, shape: Shape) -> Callable[..., Any]:
    from gfm_ros.io.telemetry import silence_openvino, silence_ultralytics

    silence_openvino(), silence_ultralytics()
    import torch
    from ultralytics import YOLO

    predict = partial(YOLO(model, task="detect").predict, imgsz=shape, verbose=False)
    predict(np.zeros((*shape, 3), np.uint8))
    torch.set_num_threads(CORES)  # Ultralytics leaves torch a core short.
    return predict


def peer(model: str, shape: Shape, source: str) -> None:
    predict = predictor(model, shape)
    serve(lambda frame: len(predict(frame)[0]), frames_in(source))


def peer_folder(model: str, shape: Shape, source: str) -> None:
    predict, started = predictor(model, shape), time.perf_counter()
    sum(len(result) for result in predict(source, stream=True, conf=1.0))
    print(time.perf_counter() - started)


def peer_tiled(model: str, shape: Shape, source: str) -> None:
    predictor(model, shape)
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    loaded = AutoDetectionModel.from_pretrained("ultralytics", model_path=model, image_size=640, device="cpu")
    loaded.confidence_threshold = 1.0
    options = {"slice_height": 640, "slice_width": 640, "overlap_height_ratio": 0.2, "overlap_width_ratio": 0.2}
    serve(lambda path: len(get_sliced_prediction(path, loaded, verbose=0, **options).object_prediction_list), [source])


def peer_node(model: str, shape: Shape, source: str) -> None:
    """A plain node, which takes the newest image and answers under its header."""
    import rclpy
    from gfm_msgs.msg import Detections
    from sensor_msgs.msg import CompressedImage, Image

    predict = predictor(model, shape)
    rclpy.init(args=[])
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(Detections, "detections", 10)

    def answer(message: Any) -> None:
        data = np.frombuffer(message.data, np.uint8)
        image = cv2.imdecode(data, 1) if packed else data.reshape(message.height, message.width, 3)
        publisher.publish(Detections(header=message.header, scores=predict(image)[0].boxes.conf.tolist()))

    packed = source.endswith("compressed")
    node.create_subscription(CompressedImage if packed else Image, source, answer, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    job, model, shape, source = sys.argv[1:]
    height, width = map(int, shape.split("x"))
    (partial(ours, crowded=True) if job == "ours_crowded" else globals()[job])(model, (height, width), source)
