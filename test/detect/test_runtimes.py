import subprocess
import sys

import numpy as np
import pytest

from gfm_ros.core.detections import iou_xyxy
from gfm_ros.core.errors import ConfigError, ModelError, SetupError
from gfm_ros.detect.decode import anchors, sides_to_xyxy
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.heads import pad_to_stride
from gfm_ros.io.images import scale_to
from gfm_ros.io.resources import shipped_folder
from support import renders


@pytest.fixture(scope="module")
def on_onnxruntime():
    return Detector.load("torreya-sim", backend="onnxruntime")


def test_both_back_ends_give_the_same_box_and_scores_in_every_cell(detector, on_onnxruntime):
    image = pad_to_stride(scale_to(renders(3)[0], 3 * detector.info.size))

    def decode(head):
        logits, sides = head.run(image)
        return 1 / (1 + np.exp(-logits)), sides_to_xyxy(sides, anchors(*image.shape[:2]))

    scores, boxes = decode(detector.head)
    other_scores, other_boxes = decode(on_onnxruntime.head)
    clear = scores.max(axis=1) > 0.4
    assert clear.sum() > 200
    assert np.abs(boxes - other_boxes)[clear].max() < 1
    assert np.abs(scores - other_scores).max() < 0.1


def test_both_back_ends_find_the_same_objects(detector, on_onnxruntime):
    """Suppression and the joining of tiles use thresholds, so rounding can add or replace a few objects."""
    image, _ = renders(3)
    first, second = detector(image), on_onnxruntime(image)
    clear = first[first.confidence > 0.4]
    nearest = second[iou_xyxy(clear.xyxy, second.xyxy).argmax(axis=1)]
    same_box = np.abs(clear.xyxy - nearest.xyxy).max(axis=1) < 3
    same_score = np.abs(clear.confidence - nearest.confidence) < 0.1
    assert len(clear) > 50
    assert len(second) == pytest.approx(len(first), rel=0.05)
    assert (same_box & same_score).mean() > 0.95


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_device_is_an_error(device):
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine may have one")
    with pytest.raises(SetupError, match=f"'{device}' is not available"):
        Detector.load("strawberry", device=device)


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"backend": "tf"}, {"backend": "openvino", "device": "cuda"}])
def test_a_wrong_choice_is_named(options):
    with pytest.raises(ConfigError):
        Detector.load("strawberry", **options)


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("length", [0, 100, 300_000, -50])
def test_a_truncated_model_is_an_error(tmp_path, backend, length):
    (tmp_path / "cut.onnx").write_bytes((shipped_folder("weights") / "strawberry.onnx").read_bytes()[:length])
    with pytest.raises(ModelError, match=r"cut\.onnx"):
        Detector.load(tmp_path / "cut.onnx", backend=backend)


def test_a_signal_is_handled_after_two_detectors_have_gone_in_the_order_they_came():
    program = """
import gc, signal, numpy, gfm_ros
signal.signal(signal.SIGINT, lambda *_: print("handled"))
detectors = [gfm_ros.Detector.load("torreya-sim") for _ in range(2)]
for index in range(2):
    detectors[index](numpy.zeros((64, 64, 3), "uint8"))
while detectors:
    del detectors[0]
    gc.collect()
signal.raise_signal(signal.SIGINT)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "handled\n")
