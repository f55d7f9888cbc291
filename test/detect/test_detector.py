import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.capture import Capture
from gfm_ros.core.detections import iou_xyxy
from gfm_ros.core.errors import ConfigError, ModelError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.detect.decode import anchors
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.heads import RawHead
from gfm_ros.detect.info import ModelInfo
from gfm_ros.ingest.pictures import DecodedPicture, EncodedPicture
from gfm_ros.io.resources import shipped_folder
from gfm_ros.observe.pipeline import observe_all
from gfm_ros.simulate.scene import render


class OneObject(RawHead):
    """Head outputs for one box, a stride from the first cell's centre to its right and two below, in both stages."""

    info, identity = ModelInfo(stages=("a", "b"), size=64, box_bins=4), "fixed"

    def run(self, image):
        cells = len(anchors(*image.shape[:2]))
        logits, sides = np.full((cells, 2), -20, np.float32), np.zeros((cells, 4, 4), np.float32)
        logits[0] = [0, 2]
        sides[0, range(4), [0, 0, 1, 2]] = 50
        return logits, sides.reshape(cells, 16)


def test_an_object_gets_one_stage_and_a_box_in_source_pixels():
    found = Detector(OneObject())(np.zeros((320, 640, 3), np.uint8), source_size=(1280, 640))
    assert found.counts() == {"a": 0, "b": 1}
    assert found.xyxy[0] == pytest.approx(np.array([4, 4, 12, 20]) * 20)
    assert found.confidence[0] == pytest.approx(0.8808, abs=1e-4)


def test_ranking_keeps_the_weaker_stage():
    assert Detector(OneObject()).rank(np.zeros((64, 64, 3), np.uint8)).class_id.tolist() == [1, 0]


@given(st.integers(1, 900), st.integers(1, 900))
def test_boxes_lie_inside_an_image_of_any_shape(width, height):
    boxes = Detector(OneObject())(np.zeros((height, width, 3), np.uint8)).xyxy
    assert ((boxes >= 0) & (boxes <= [width, height] * 2)).all()
    assert (boxes[:, 2:] > boxes[:, :2]).all()


@pytest.mark.parametrize(("zoom", "turned"), [(1, False), (5, False), (1, True)])
def test_the_shipped_model_finds_rendered_cones(detector, zoom, turned):
    image, truth = render(np.random.default_rng(11), (0.66, 0.33))
    boxes = truth.xyxy * zoom
    image = cv2.resize(image, None, fx=zoom, fy=zoom)
    if turned:
        image, boxes = image.transpose(1, 0, 2), boxes[:, [1, 0, 3, 2]]
    found = detector(image)
    overlaps = iou_xyxy(boxes, found.xyxy)
    assert ((overlaps.max(axis=1) > 0.5) & (found.class_id[overlaps.argmax(axis=1)] == truth.class_id)).mean() >= 0.9
    assert len(found) <= 1.15 * len(truth)


@pytest.mark.parametrize("level", [0, 114, 255])
def test_a_blank_frame_shows_nothing(detector, level):
    assert len(detector(np.full((480, 640, 3), level, np.uint8))) == 0


@pytest.mark.parametrize(
    ("name", "stages", "simulated"),
    [("strawberry", ("unripe", "ripe"), False), ("torreya-sim", ("immature", "mature", "overripe"), True)],
)
def test_shipped_models_describe_themselves(name, stages, simulated):
    info = Detector.load(name).info
    assert (info.stages, info.simulated, info.precision) == (stages, simulated, "int8")
    first = info.provenance
    while first["start"]:
        first = first["start"]
    assert [each["name"] for each in first["data"]] == ["strawberry", "cherry", "cones"]
    assert (shipped_folder("weights") / f"{name}.md").is_file()


def test_bad_models_are_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes((shipped_folder("weights") / "strawberry.onnx").read_bytes()[:5000])
    with pytest.raises(ModelError, match=r"cut\.onnx is not a readable"):
        Detector.load(tmp_path / "cut.onnx")
    with pytest.raises(ConfigError, match="strawberry, torreya-sim"):
        Detector.load("torreya")
    with pytest.raises(ModelError, match="gfm train"):
        Detector.load(None)


def test_a_failing_source_gives_up_its_frames_in_order_first():
    def frames():
        for index in range(6):
            picture = EncodedPicture(b"junk") if index == 2 else DecodedPicture(np.zeros((8, 8, 3), np.uint8))
            yield Frame(Capture(id=str(index), source=str(index)), picture)
        raise SourceError("cut short")

    results = []
    with pytest.raises(SourceError, match="cut short"):
        results.extend(observe_all(frames(), Detector(OneObject())))
    assert [None if isinstance(each, SkippedFrame) else each.capture.id for each in results] == [
        "0",
        "1",
        None,
        "3",
        "4",
        "5",
    ]
