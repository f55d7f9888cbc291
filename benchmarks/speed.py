"""Compare the speed of gfm_ros with that of stock YOLO, which is called the peer.

Both sides get the same frames, input size and cores, and take turns in one run.
To install what this needs, run: scripts/setup train benchmarks
"""

import argparse
import subprocess
import sys
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

import gfm_ros
from gfm_ros.core.frame import Pixels
from gfm_ros.io.images import decode_photo, encode_jpeg
from gfm_ros.nodes.main import require_ros
from harness.inputs import VIEW_HEIGHT_PX, VIEW_WIDTH_PX, mosaic, render_views, write_video
from harness.processes import GFM, Command, Measurement, exit_because_child_died, measure
from harness.race import RUNNER, Contestant, race
from harness.tables import print_row

_PARTS = ("frames", "folder", "tiled", "topic", "memory")
_PARTS_WITH_PEERS = {"frames", "folder", "tiled", "topic"}
_TRAIN_MODULES = ("nncf", "onnx", "onnxruntime", "safetensors", "torch", "torch_pruning", "ultralytics")
"""The modules of the train extra that exporting and running the peers takes."""
_PEER_SUFFIXES = {"ONNX Runtime": ".onnx", "OpenVINO FP32": "_openvino_model", "OpenVINO INT8": "_int8_openvino_model"}
"""How ultralytics ends the name of each kind of export."""

_VIEWS = 40
"""The number of different images. It is as many as a contestant gets in one turn."""
_FRAME_SHAPES = ("256x320", "288x384", "480x640")
"""Network inputs as HEIGHTxWIDTH: a 4:3 frame at 320, 384 and 640 px, padded to the stride of 32."""
_FRAME_ROUNDS = 4
"""Timed turns for each contestant. More would steady the figures, and take longer."""

_FOLDER_PHOTOS = 1000
"""Enough that most of the time of `gfm detect` is not its start-up."""
_FOLDER_SHAPE = f"{VIEW_HEIGHT_PX}x{VIEW_WIDTH_PX}"
"""Those photos are not scaled."""
_FOLDER_ROUNDS = 2
"""Few, because each takes the peer about half a minute."""

_TILED_PHOTO_SIZE_PX = (5472, 3648)
"""20 MP, to stand for a drone's still photo."""
_TILE_SHAPE = "640x640"
"""YOLO's usual input."""
_TILED_ROUNDS = 3
"""Few, because each takes seconds."""

_LENGTH_FACTORS = (1, 10)
"""Memory is measured on an input and on one ten times as long, to show that it does not grow with the length."""
_SHORT_VIDEO_FRAMES = 60
"""Two seconds, so that even the longer video is quick to write and to detect in."""
_VIDEO_SIZE_PX = (1920, 1080)
_VIDEO_STEP_PX = 4
"""How far the picture moves between frames, so that no two are the same."""
_PANORAMA_SIZE_PX = (4800, 1080)
"""Of the picture that the video pans across. It is wide enough for the longer video."""
_FEW_LARGE_PHOTOS = 2
"""More than one, so that the shorter run too can hold several photos at once."""
_LARGE_PHOTO_SIZE_PX = (8000, 6000)
"""48 MP, as from a phone at its full resolution."""


class SpeedBenchmark:
    """The parts of the benchmark, each of which prints a table.

    Args:
        work: The folder for inputs and for the peers' exports, which later runs use again.
        models: Our models, as shipped names or ONNX files. A part that times only one takes the first.
        views: (480, 640, 3) images, from which all the inputs are made.
    """

    def __init__(self, work: Path, models: Sequence[str], views: Sequence[Pixels]) -> None:
        self._work = work
        self._models = models
        self._views = views
        self._photos = work / "photos"
        # The file name of the peer that `folder` and `tiled` use. `frames` replaces it with the one it finds fastest.
        self._fastest_peer_name = "yolo26n-{shape}_int8_openvino_model"
        self._write_photos()

    def export_peers(self) -> None:
        """Export the peers, which takes minutes, unless an earlier run has done so."""
        if (self._work / "done").exists():
            return
        command = [sys.executable, Path(__file__).with_name("peers.py"), self._work, *_FRAME_SHAPES, _TILE_SHAPE]
        exit_code = subprocess.call(command, stdout=sys.stderr)
        if exit_code:
            exit_because_child_died("exporting the peers", exit_code)

    def frames(self) -> None:
        """Time a decoded frame to its boxes, at each input shape."""
        for shape in _FRAME_SHAPES:
            fastest = race(f"A frame, {shape}", self._frame_contestants(shape), shape, self._photos, _FRAME_ROUNDS)
            self._fastest_peer_name = Path(fastest.model).name.replace(shape, "{shape}")

    def folder(self) -> None:
        """Time `gfm detect` on a folder with its start-up, against the fastest peer without its own."""
        commands: dict[str, Command] = {
            model: [*GFM, "detect", self._photos, "--model", model, "--size", VIEW_WIDTH_PX] for model in self._models
        }
        commands["peer"] = [*RUNNER, "peer_folder", self._fastest_peer(_FOLDER_SHAPE), _FOLDER_SHAPE, self._photos]
        runs: dict[str, list[Measurement]] = {name: [] for name in commands}
        for _ in range(_FOLDER_ROUNDS):
            for name, command in commands.items():
                runs[name].append(measure(name, command))

        # The peer ends its output with the seconds that it took after start-up.
        peer_seconds = np.median([float(run.stdout.split()[-1]) for run in runs["peer"]])
        speed_heading = f"Speed against the peer's {peer_seconds:.1f} s without start-up"
        print()
        print_row(f"{_FOLDER_PHOTOS:,} photos", "Seconds", speed_heading, "Peak MB")
        for name, its_runs in runs.items():
            seconds = np.median([run.seconds for run in its_runs])
            peak_mb = max(run.peak_mb for run in its_runs)
            print_row(name, f"{seconds:.1f}", f"{peer_seconds / seconds:.2f}x", f"{peak_mb:.0f}")

    def tiled(self) -> None:
        """Time a large photo from its file to its boxes, against SAHI on the fastest peer."""
        photo = self._work / "20mp.jpg"
        photo.write_bytes(encode_jpeg(mosaic(self._views, *_TILED_PHOTO_SIZE_PX)))
        contestants = [Contestant(model, "ours_tiled", model) for model in self._models]
        contestants.append(Contestant("SAHI", "peer_tiled", self._fastest_peer(_TILE_SHAPE)))
        race("A 20 MP photo, from its file", contestants, _TILE_SHAPE, photo, _TILED_ROUNDS)

    def topic(self) -> None:
        """Time an image topic to its detections, against a plain node on YOLOv8n."""
        from harness.topic_race import race_on_topics  # Only this part needs ROS.

        race_on_topics(self._models[0], self._work / "yolov8n.pt", self._views)

    def memory(self) -> None:
        """Measure the peak memory of `gfm detect` on short and long videos, and on few and many large photos."""
        print()
        print_row("gfm detect", "Seconds", "Peak MB")
        for factor in _LENGTH_FACTORS:
            frames = _SHORT_VIDEO_FRAMES * factor
            video = self._write_panning_video(frames)
            photos = _FEW_LARGE_PHOTOS * factor
            folder = self._write_large_photos(photos)
            cases: dict[str, Command] = {
                f"{frames} frames of 1080p, tiled": [video],
                f"{frames} frames at {VIEW_WIDTH_PX} px": [video, "--size", VIEW_WIDTH_PX],
                f"{photos} photos of 48 MP": [folder],
            }
            for name, arguments in cases.items():
                run = measure(name, [*GFM, "detect", *arguments, "--model", self._models[0]])
                print_row(name, f"{run.seconds:.1f}", f"{run.peak_mb:.0f}")

    def _frame_contestants(self, shape: str) -> list[Contestant]:
        contestants = [Contestant(model, "ours", model) for model in self._models]
        contestants.append(Contestant(f"{self._models[0]}, crowded", "ours_crowded", self._models[0]))
        for network in ("yolo26n", "yolov8n"):
            contestants.append(Contestant(f"{network}, PyTorch", "peer", self._work / f"{network}.pt"))
            for runtime, suffix in _PEER_SUFFIXES.items():
                export = self._work / f"{network}-{shape}{suffix}"
                contestants.append(Contestant(f"{network}, {runtime}", "peer", export))
        contestants.append(Contestant("yolov8s, PyTorch", "peer", self._work / "yolov8s.pt"))
        return contestants

    def _fastest_peer(self, shape: str) -> Path:
        return self._work / self._fastest_peer_name.format(shape=shape)

    def _write_photos(self) -> None:
        self._photos.mkdir(parents=True, exist_ok=True)
        jpegs = [encode_jpeg(view) for view in self._views]
        for number, jpeg in enumerate(islice(cycle(jpegs), _FOLDER_PHOTOS)):
            (self._photos / f"{number:04}.jpg").write_bytes(jpeg)

    def _write_panning_video(self, frames: int) -> Path:
        panorama = mosaic(self._views, *_PANORAMA_SIZE_PX)
        width, height = _VIDEO_SIZE_PX
        lefts = range(0, frames * _VIDEO_STEP_PX, _VIDEO_STEP_PX)
        path = self._work / f"{frames}-frames.mp4"
        write_video(path, (panorama[:, left : left + width] for left in lefts), width, height)
        return path

    def _write_large_photos(self, count: int) -> Path:
        jpeg = encode_jpeg(mosaic(self._views, *_LARGE_PHOTO_SIZE_PX))
        folder = self._work / f"{count}-large-photos"
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(jpeg)
        return folder


def _require_installed(parts: Collection[str]) -> None:
    """Exit with one line if these parts need something that is missing. Nothing slow is imported to find out."""
    missing = []
    if _PARTS_WITH_PEERS.intersection(parts) and not all(find_spec(module) for module in _TRAIN_MODULES):
        missing.append("the train extra")
    if "tiled" in parts and not find_spec("sahi"):
        missing.append("SAHI")
    if "topic" in parts:
        try:
            require_ros()
        except gfm_ros.SetupError:
            missing.append("ROS 2 with gfm_msgs")
    if missing:
        sys.exit(
            f"Error: this Python lacks {', '.join(missing)}. In the repository, run: scripts/setup train benchmarks"
        )


def _read_views(folder: Path) -> list[Pixels]:
    """Return a folder's first photos as (480, 640, 3) images. An upright one is turned on its side."""
    views = []
    for path in sorted(folder.iterdir())[:_VIEWS]:
        image, _ = decode_photo(path.read_bytes())
        height, width = image.shape[:2]
        if height > width:
            image = np.rot90(image)
        views.append(cv2.resize(image, (VIEW_WIDTH_PX, VIEW_HEIGHT_PX)))
    return views


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=_PARTS, help=f"Any of {', '.join(_PARTS)}. Default: all.")
    parser.add_argument("--models", nargs="+", default=["torreya-sim"], help="Shipped names or ONNX files.")
    parser.add_argument("--photos", type=Path, help="A folder of photos. Default: renders.")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="Keeps the peers' exports.")
    options = parser.parse_args()
    for part in options.parts:
        if part not in _PARTS:
            parser.error(f"'{part}' is not a part: choose from {', '.join(_PARTS)}")
    return options


def main() -> None:
    options = _parse_arguments()
    _require_installed(options.parts)
    views = _read_views(options.photos) if options.photos else render_views(_VIEWS)
    benchmark = SpeedBenchmark(options.work.absolute(), options.models, views)
    if _PARTS_WITH_PEERS.intersection(options.parts):
        benchmark.export_peers()

    run_part = {
        "frames": benchmark.frames,
        "folder": benchmark.folder,
        "tiled": benchmark.tiled,
        "topic": benchmark.topic,
        "memory": benchmark.memory,
    }
    for part in options.parts:
        run_part[part]()


if __name__ == "__main__":
    main()
