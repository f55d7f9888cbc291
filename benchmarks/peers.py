"""Export the stock YOLO networks that speed.py compares with: peers.py FOLDER HEIGHTxWIDTH...

The networks are untrained and find few boxes or none, so they spend almost no time on post-processing.
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import gfm_ros.training  # noqa: F401  It must come before ultralytics, to keep that off the network.
from gfm_ros.simulate.labelled import write_dataset

# isort: split
import torch
from ultralytics import YOLO
from ultralytics.nn import DetectionModel
from ultralytics.utils import DEFAULT_CFG_DICT, USER_CONFIG_DIR

_EXPORTED_NETWORKS = ("yolo26n", "yolov8n")
_BASELINE_NETWORK = "yolov8s"
"""The paper's baseline, which is timed in PyTorch only."""
_CLASSES = 3
"""As many as Torreya has stages."""
_CALIBRATION_PHOTOS = 15
"""For INT8. Few are enough, because only the speed of the result matters."""
_CALIBRATION_SEED = 2

_NOISE_BATCH_SHAPE = (2, 3, 128, 128)
"""Of the random images from which batch normalisation gets its statistics. Any small batch will do."""
_BATCH_NORM_SCALE_RANGE = (0.5, 1.0)
"""Near 1, so that the signal keeps its size, but different between channels, as in a trained network."""
_CLASS_WEIGHT_FACTOR = 0.001
"""Shrinks the last layer's weights, so that every class score stays near its bias."""
_CLASS_BIAS = -10
"""A logit. It gives scores of about 0.00005, far below the usual threshold."""


def untrained_model(name: str) -> YOLO:
    """Build a stock network with random weights, which finds few boxes or none."""
    model = YOLO(f"{name}.yaml")
    network = DetectionModel(f"{name}.yaml", nc=_CLASSES, verbose=False)
    network.task = "detect"
    network.args = dict(DEFAULT_CFG_DICT)
    with torch.no_grad():
        _initialise_batch_norm(network)
        _lower_class_scores(network)
    model.model = network
    return model


def _initialise_batch_norm(network: DetectionModel) -> None:
    """Give batch normalisation the statistics of one batch, so that no layer's output fades to zero."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(*_BATCH_NORM_SCALE_RANGE)
    network.train()
    network(torch.rand(_NOISE_BATCH_SHAPE))
    network.eval()


def _lower_class_scores(network: DetectionModel) -> None:
    head = network.model[-1]
    # `cv3` holds the class branches. YOLO26 has a second set, for inference without NMS.
    for branch in [*head.cv3, *getattr(head, "one2one_cv3", ())]:
        last_layer = branch[-1]
        last_layer.weight *= _CLASS_WEIGHT_FACTOR
        last_layer.bias.fill_(_CLASS_BIAS)


def _save(model: YOLO, path: Path) -> None:
    torch.save({"model": model.model, "train_args": {}}, path)


def _export(model: YOLO, stem: Path, shape: str, calibration_data: Path) -> None:
    """Write `STEM.onnx`, `STEM_openvino_model` and `STEM_int8_openvino_model`, for one input shape."""
    model.model.pt_path = f"{stem}.pt"  # Ultralytics names its exports after this file, which need not exist.
    size = [int(side) for side in shape.split("x")]
    model.export(imgsz=size, format="onnx", simplify=False)
    model.export(imgsz=size, format="openvino")
    model.export(imgsz=size, format="openvino", quantize=8, data=str(calibration_data))


def _write_calibration_data(folder: Path) -> Path:
    """Write a small rendered data set, and return its data.yaml."""
    shutil.rmtree(folder, ignore_errors=True)
    list(write_dataset(folder, photos=_CALIBRATION_PHOTOS, seed=_CALIBRATION_SEED))
    return folder / "data.yaml"


def export_peers(folder: Path, shapes: Sequence[str]) -> None:
    """Write every network into a folder, and then a file called `done`."""
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Otherwise ultralytics downloads this font.
    calibration_data = _write_calibration_data(folder / "data")
    for name in _EXPORTED_NETWORKS:
        model = untrained_model(name)
        _save(model, folder / f"{name}.pt")
        for shape in shapes:
            _export(model, folder / f"{name}-{shape}", shape, calibration_data)
    _save(untrained_model(_BASELINE_NETWORK), folder / f"{_BASELINE_NETWORK}.pt")
    (folder / "done").touch()


if __name__ == "__main__":
    export_peers(Path(sys.argv[1]), sys.argv[2:])
