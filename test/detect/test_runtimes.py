import numpy as np
import pytest

from gfm_ros.core.detections import iou_xyxy
from gfm_ros.core.errors import ConfigError, ModelError, SetupError
from gfm_ros.detect.detector import Detector
from gfm_ros.io.resources import shipped_folder
from support import renders


def test_both_back_ends_give_the_same_boxes(detector):
    image, _ = renders(3)
    first, second = detector(image), Detector.load("torreya-sim", backend="onnxruntime")(image)
    clear = first[first.confidence > 0.4]
    nearest = iou_xyxy(clear.xyxy, second.xyxy).argmax(axis=1)
    assert len(clear) > 50
    assert abs(len(first) - len(second)) <= 2
    assert np.abs(clear.xyxy - second.xyxy[nearest]).max() < 3
    assert np.abs(clear.confidence - second.confidence[nearest]).max() < 0.1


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
