"""Time a frame to its boxes, one at a time: gfm_ros against stock YOLO through ultralytics' predict.

Every network is untrained, so that layouts can be compared before any is trained; none finds a box. All get the same
rendered 4:3 frames, input shape and cores, and take turns in one run.
"""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gfm_ros.detect.dataset import Dataset
from gfm_ros.detect.detector import Detector, pad_to_stride
from gfm_ros.detect.info import ModelInfo
from gfm_ros.ingest.images import Pixels, scale_to
from gfm_ros.simulate.labelled import write_dataset
from gfm_ros.training.export import export
from gfm_ros.training.layout import load_layout
from gfm_ros.training.network import Network
from gfm_ros.training.pruning import prune

# isort: split
# These follow gfm_ros.training, which keeps ultralytics off the network.
import torch
import ultralytics
from ultralytics.utils import DEFAULT_CFG_DICT, USER_CONFIG_DIR

Runner = Callable[[Pixels], Any]
PEERS = {
    "ONNX Runtime": {"format": "onnx", "simplify": False},
    "OpenVINO FP32": {"format": "openvino"},
    "OpenVINO INT8": {"format": "openvino", "quantize": 8},
}


def settled(network: ultralytics.nn.DetectionModel) -> None:
    """Give batch normalisation some statistics, so that no layer's output fades to nothing."""
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.5, 1.0)
        network.train()(torch.rand(2, 3, 128, 128))
        # Random class scores would leave each network another number of boxes to suppress.
        head = network.model[-1]
        for branch in [*head.cv3, *getattr(head, "one2one_cv3", ())]:
            branch[-1].weight *= 0.001
            branch[-1].bias.fill_(-10)
    network.eval()


def ours(layout: str, share: float, data: Dataset, folder: Path) -> Path:
    network, path = Network(load_layout(layout), data.stages), folder / f"{layout}-{share}.onnx"
    settled(network)
    if share:
        prune(network, share, "bn-scale")
    info = ModelInfo(stages=data.stages, size=640, photo_size=640, box_bins=network.head.reg_max)
    export(network, info, path, data.photos("val"))
    return path


def peers(name: str, shape: tuple[int, int], data: Dataset, folder: Path, *, exports: bool) -> dict[str, Runner]:
    model = ultralytics.YOLO(f"{name}.yaml")
    model.model = ultralytics.nn.DetectionModel(f"{name}.yaml", nc=len(data.stages), verbose=False)
    model.model.task, model.model.args = "detect", dict(DEFAULT_CFG_DICT)
    settled(model.model)
    model.model.pt_path = str(folder / f"{name}-{shape[1]}.pt")
    models = {"PyTorch": model}
    for label, options in PEERS.items() if exports else ():
        calibration = {"data": str(data.path)} if "quantize" in options else {}
        models[label] = ultralytics.YOLO(model.export(imgsz=list(shape), **options, **calibration), task="detect")
    return {f"{name}, {label}": partial(each.predict, imgsz=shape, verbose=False) for label, each in models.items()}


def race(runners: dict[str, Runner], frames: list[Pixels], rounds: int, threads: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            # Let the last runner's threads stop spinning, and warm this one's. Ultralytics leaves torch a core short.
            time.sleep(0.1)
            found = run(frames[0])
            if len(found[0] if isinstance(found, list) else found):
                sys.exit(f"{name} found boxes, so its time would not be comparable.")
            torch.set_num_threads(threads)
            for frame in frames:
                started = time.perf_counter()
                run(frame)
                times[name].append(1000 * (time.perf_counter() - started))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[320, 640])
    parser.add_argument("--layouts", nargs="+", default=["edge", "gfm-n"])
    parser.add_argument("--rounds", type=int, default=5)
    options, threads = parser.parse_args(), torch.get_num_threads()
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Else ultralytics downloads it.

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        list(write_dataset(folder / "data", photos=15, seed=2))
        data = Dataset(folder / "data")
        frames = [photo.read(640)[0] for photo in data.photos("train")]
        models = {f"gfm_ros {layout}": ours(layout, 0, data, folder) for layout in options.layouts}
        models["gfm_ros edge, pruned"] = ours("edge", 0.51, data, folder)
        for size in options.sizes:
            shape = pad_to_stride(scale_to(frames[0], size)).shape[:2]
            runners: dict[str, Runner] = {name: Detector.load(path, size=size) for name, path in models.items()}
            with redirect_stdout(sys.stderr):
                for name in ("yolo26n", "yolov8n", "yolov8s"):
                    runners |= peers(name, shape, data, folder, exports=name != "yolov8s")
            times = race(runners, frames, options.rounds, threads)
            fastest = min(np.median(each) for name, each in times.items() if name not in models)
            print(f"\n| {shape[1]} x {shape[0]} | median ms | p99 ms | against the fastest peer |\n|---|---|---|---|")
            for name, each in times.items():
                median, p99 = np.percentile(each, [50, 99])
                print(f"| {name} | {median:.1f} | {p99:.1f} | {fastest / median:.2f}x |")


if __name__ == "__main__":
    main()
