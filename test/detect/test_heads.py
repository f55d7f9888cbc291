"""Reading the metadata of an ultralytics export, with a stand-in for its network."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gfm_ros.detect.heads import head_of
from gfm_ros.detect.runtimes import ModelFile


def test_an_end_to_end_export_loads_although_its_arguments_are_not_literals():
    metadata = {"names": "{0: 'ripe'}", "imgsz": "[32, 32]", "end2end": "True", "args": "{'data': PosixPath('a.yaml')}"}
    runtime = SimpleNamespace(
        file=ModelFile(Path("model.onnx"), b""),
        metadata=metadata,
        input_shape=[1, 3, 32, 32],
        run=lambda tensor: [np.array([[[1, 2, 11, 12, 0.9, 0]]], np.float32)],
    )
    found = head_of(runtime).propose(np.zeros((32, 32, 3), np.uint8), 0.5)
    assert found.xyxy.tolist() == [[1, 2, 11, 12]]
