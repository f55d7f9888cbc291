"""Export stock YOLO for the benchmarks: peers.py FOLDER HEIGHTxWIDTH...

The networks are untrained and find few boxes or none, which spares them the cost of boxes.
"""

import shutil
import sys
from pathlib import Path

from gfm_ros.simulate.labelled import write_dataset
from gfm_ros.training import ultralytics  # Imported this way, it stays off the network.

# isort: split
import torch
from ultralytics.utils import DEFAULT_CFG_DICT, USER_CONFIG_DIR

FORMATS = ({"format": "onnx", "simplify": False}, {"format": "openvino"}, {"format": "openvino", "quantize": 8})


def blind(name: str) -> ultralytics.YOLO:
    model = ultralytics.YOLO(f"{name}.yaml")
    model.model = network = ultralytics.nn.DetectionModel(f"{name}.yaml", nc=3, verbose=False)
    network.task, network.args = "detect", dict(DEFAULT_CFG_DICT)
    with torch.no_grad():
        # Give batch normalisation some statistics, so that no layer's output fades to nothing.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.5, 1.0)
        network.train()(torch.rand(2, 3, 128, 128))
        head = network.eval().model[-1]
        for branch in [*head.cv3, *getattr(head, "one2one_cv3", ())]:
            branch[-1].weight *= 0.001
            branch[-1].bias.fill_(-10)
    return model


def main(folder: Path, *shapes: str) -> None:
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Else ultralytics downloads it.
    shutil.rmtree(folder / "data", ignore_errors=True)
    list(write_dataset(folder / "data", photos=15, seed=2))
    for name in ("yolo26n", "yolov8n", "yolov8s"):
        torch.save({"model": (model := blind(name)).model, "train_args": {}}, folder / f"{name}.pt")
        for shape in shapes if name != "yolov8s" else ():
            model.model.pt_path = str(folder / f"{name}-{shape}.pt")
            for options in FORMATS:
                calibration = {"data": str(folder / "data/data.yaml")} if "quantize" in options else {}
                model.export(imgsz=list(map(int, shape.split("x"))), **options, **calibration)
    (folder / "done").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
