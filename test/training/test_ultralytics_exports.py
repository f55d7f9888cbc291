import numpy as np
import pytest
import torch

from gfm_ros.core.detections import iou_xyxy
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import scale_to
from gfm_ros.training.deploy import to_input
from support import renders


@pytest.mark.parametrize(
    ("name", "options", "backend"),
    [
        ("yolov8n", {}, "openvino"),
        ("yolo11n", {"dynamic": True}, "onnxruntime"),
        ("yolo26n", {}, "openvino"),
        ("yolo26n", {"nms": False}, "onnxruntime"),
    ],
)
def test_a_users_own_export_gives_the_boxes_that_ultralytics_does(condition, tmp_path, name, options, backend):
    from ultralytics import YOLO
    from ultralytics.nn import DetectionModel
    from ultralytics.utils import DEFAULT_CFG_DICT

    image = np.ascontiguousarray(renders(1)[0][100:356, 200:456])
    like_it = to_input(torch.tensor(scale_to(image, 128)[None]))
    model = YOLO(f"{name}.yaml")
    model.model = condition(DetectionModel(f"{name}.yaml", nc=2, verbose=False), like_it)
    model.model.task, model.model.args, model.model.names = "detect", dict(DEFAULT_CFG_DICT), {0: "青", 1: "it's ripe"}
    head = model.model.model[-1]
    for branch in [*head.cv2, *getattr(head, "one2one_cv2", ())]:  # Else an untrained YOLO26 turns boxes inside out.
        branch[-1].weight.data *= 0.01
    model.model.pt_path = str(tmp_path / "m.pt")
    path = model.export(format="onnx", imgsz=128, simplify=False, **options)

    theirs = YOLO(path, task="detect").predict(image, imgsz=128, conf=1e-6, max_det=1, verbose=False)[0].boxes
    detector = Detector.load(path, backend=backend, confidence=float(theirs.conf[0]) * 0.9)
    found = detector(image)
    assert found.stages == ("青", "it's ripe")
    assert (found.class_id[0], found.confidence[0]) == pytest.approx(
        (int(theirs.cls[0]), float(theirs.conf[0])), rel=0.01
    )
    assert iou_xyxy(found.xyxy[:1], theirs.xyxy.numpy()) > 0.98
    wide = detector(np.tile(image, (1, 3, 1))).xyxy
    assert ((wide >= 0) & (wide <= [768, 256] * 2)).all()
