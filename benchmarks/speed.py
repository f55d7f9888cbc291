"""Race gfm_ros against stock YOLO. Both sides get the same frames, input size and cores, and take turns in one run.

Needs the train extra, ROS, and `pip install --no-deps sahi shapely fire terminaltables pybboxes tqdm click`.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import decode_photo, encode_jpeg
from gfm_ros.simulate.scene import render
from harness import GFM, Camera, measure, mosaic, resident, running, write_video

HERE = Path(__file__).parent
RUNNER = [sys.executable, str(HERE / "runner.py")]
SHAPES = ("256x320", "288x384", "480x640")
SUFFIXES = {"ONNX Runtime": ".onnx", "OpenVINO FP32": "_openvino_model", "OpenVINO INT8": "_int8_openvino_model"}


class Bench:
    def __init__(self, work: Path, models: list[str], images: list[Pixels]) -> None:
        self.work, self.models, self.images = work, models, images
        self.fastest = "yolo26n-{}_int8_openvino_model"
        (work / "photos").mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(islice(cycle(map(encode_jpeg, images)), 1000)):
            (work / f"photos/{number:04}.jpg").write_bytes(data)
        if not (work / "done").exists():
            subprocess.run([sys.executable, HERE / "peers.py", work, *SHAPES, "640x640"], check=True, stdout=sys.stderr)

    def race(self, title: str, sides: dict[str, tuple[str, object]], shape: str, source: Path, rounds: int) -> str:
        """Print a table, and return the fastest peer."""
        results: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in sides}
        with ExitStack() as stack:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            commands = {name: [*RUNNER, job, str(model), shape, str(source)] for name, (job, model) in sides.items()}
            runners = {name: stack.enter_context(subprocess.Popen(each, **pipes)) for name, each in commands.items()}
            for number in range(rounds + 1):
                for name, runner in runners.items():
                    time.sleep(0.1)  # The last side's threads stop spinning.
                    print(file=runner.stdin)
                    answer = json.loads(next(line for line in runner.stdout if line.startswith("{")))
                    for key, values in answer.items() if number else ():
                        results[name][key] += np.ravel(values).tolist()
        medians = {name: np.median(each["ms"]) for name, each in results.items()}
        peer = min((name for name, (job, _) in sides.items() if job.startswith("peer")), key=medians.get)
        print(f"\n| {title} | Median ms | p99 | Speed | Peak MB | Boxes | Outside the network |\n" + "|---" * 7 + "|")
        for name, each in results.items():
            outside = f"{1 - np.median(each['network']) / medians[name]:.0%}" if each["network"] else ""
            figures = (
                f"{medians[name]:.1f} | {np.percentile(each['ms'], 99):.1f} | {medians[peer] / medians[name]:.2f}x"
            )
            print(
                f"| {name} | {figures} | {max(each['mb']):.0f} | {np.mean(each['boxes']):.0f} | {outside} |", flush=True
            )
        return Path(str(sides[peer][1])).name

    def frames(self) -> None:
        for shape in SHAPES:
            sides: dict[str, tuple[str, object]] = {model: ("ours", model) for model in self.models}
            sides[f"{self.models[0]}, crowded"] = "ours_crowded", self.models[0]
            for name in ("yolo26n", "yolov8n"):
                sides[f"{name}, PyTorch"] = "peer", self.work / f"{name}.pt"
                sides |= {
                    f"{name}, {how}": ("peer", self.work / f"{name}-{shape}{end}") for how, end in SUFFIXES.items()
                }
            sides["yolov8s, PyTorch"] = "peer", self.work / "yolov8s.pt"
            self.fastest = self.race(f"A frame, {shape}", sides, shape, self.work / "photos", 4).replace(shape, "{}")

    def folder(self) -> None:
        photos, runs = self.work / "photos", defaultdict(list)
        commands = {model: [*GFM, "detect", photos, "--model", model, "--size", 640] for model in self.models}
        commands["peer"] = [*RUNNER, "peer_folder", self.work / self.fastest.format(SHAPES[-1]), SHAPES[-1], photos]
        for _ in range(2):
            for name, command in commands.items():
                runs[name].append(measure(*command))
        working = np.median([float(output.split()[-1]) for *_, output in runs["peer"]])
        print(f"\n| 1,000 photos | Seconds | Speed against the peer's {working:.1f} s without start-up | Peak MB |")
        for name, each in runs.items():
            seconds = np.median([run[0] for run in each])
            print(
                f"| {name} | {seconds:.1f} | {working / seconds:.2f}x | {max(run[1] for run in each):.0f} |", flush=True
            )

    def tiled(self) -> None:
        (photo := self.work / "20mp.jpg").write_bytes(encode_jpeg(mosaic(self.images, 5472, 3648)))
        sides: dict[str, tuple[str, object]] = {model: ("ours_tiled", model) for model in self.models}
        sides["SAHI"] = "peer_tiled", self.work / self.fastest.format("640x640")
        self.race("A 20 MP photo, from its file", sides, "640x640", photo, 3)

    def topic(self) -> None:
        import rclpy
        from std_msgs.msg import Header

        from gfm_ros.nodes.messages import jpeg_image, raw_image

        frames = [cv2.resize(each[60:420], (1920, 1080)) for each in self.images[:4]]
        kinds = {
            "raw": [raw_image(each, Header()) for each in frames],
            "compressed": [jpeg_image(encode_jpeg(each), Header()) for each in frames],
        }
        rclpy.init(args=[])
        print("\n| A 1080p topic | Frames/s at 30 | Median delay, ms | p99 | Frames/s at 90 | Peak MB |")
        for kind, messages in kinds.items():
            ours = [*GFM, "live", "role:=drone", "size:=640", f"model:={self.models[0]}", f"source:=ours/{kind}"]
            peer = [*RUNNER, "peer_node", self.work / "yolov8n.pt", "384x640", f"peer/{kind}"]
            with running(*ours) as first, running(*peer) as second:
                nodes = {side: rclpy.create_node(f"{side}_{kind}") for side in ("ours", "peer")}
                cameras = {side: Camera(node, f"{side}/{kind}", messages) for side, node in nodes.items()}
                heard: dict[tuple[str, int], list[float]] = defaultdict(list)
                for camera in cameras.values():
                    camera.film(0, 0.5)
                    while not camera.film(5, 1):
                        pass
                for rate in (30, 90, 30, 90):
                    for side, camera in cameras.items():
                        camera.film(0, 1)
                        heard[side, rate] += camera.film(rate, 5)
                for (side, node), process in zip(nodes.items(), (first, second), strict=True):
                    median, worst = np.percentile(heard[side, 30], [50, 99])
                    rates = len(heard[side, 30]) / 10, len(heard[side, 90]) / 10
                    figures = f"{rates[0]:.1f} | {median:.0f} | {worst:.0f} | {rates[1]:.1f}"
                    print(f"| {side}, {kind} | {figures} | {resident(process, 'VmHWM'):.0f} |", flush=True)
                    node.destroy_node()

    def memory(self) -> None:
        wide, large = mosaic(self.images, 4800, 1080), encode_jpeg(mosaic(self.images, 8000, 6000))
        print("\n| gfm detect | Seconds | Peak MB |")
        for times in (1, 10):
            images = (wide[:, 4 * step : 4 * step + 1920] for step in range(60 * times))
            video = write_video(self.work / f"{times}.mp4", images, (1920, 1080))
            (folder := self.work / f"48mp-{times}").mkdir(exist_ok=True)
            for number in range(2 * times):
                (folder / f"{number}.jpg").write_bytes(large)
            jobs: dict[str, list[Any]] = {f"{60 * times} frames of 1080p, tiled": [video]}
            jobs |= {f"{60 * times} frames at 640 px": [video, "--size", 640], f"{2 * times} photos of 48 MP": [folder]}
            for name, arguments in jobs.items():
                seconds, megabytes, _ = measure(*GFM, "detect", *arguments, "--model", self.models[0])
                print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["frames", "folder", "tiled", "topic", "memory"])
    parser.add_argument("--models", nargs="+", default=["torreya-sim"], help="Shipped names or ONNX files.")
    parser.add_argument("--photos", type=Path, help="A folder of photos. Default: renders.")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="Keeps the peers' exports.")
    options = parser.parse_args()
    images = [render(np.random.default_rng(seed), (0.6, 0.2))[0] for seed in range(0 if options.photos else 40)]
    for path in sorted(options.photos.iterdir()) if options.photos else ():
        image = decode_photo(path.read_bytes())[0]
        images.append(cv2.resize(np.rot90(image) if image.shape[0] > image.shape[1] else image, (640, 480)))
    bench = Bench(options.work.absolute(), options.models, images[:40])
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
