import numpy as np
import pytest

from gfm_ros.core.detections import Detections, iou_xyxy
from gfm_ros.core.errors import DatasetError, ModelError
from gfm_ros.datasets.yolo import Dataset
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.conditions import CONDITIONS
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.evaluation.metrics import average_precision, confusion, match
from gfm_ros.io.images import encode_jpeg
from gfm_ros.simulate.labelled import write_dataset
from support import gradient, shared


def boxes(*rows):
    rows = np.array(rows).reshape(-1, 6)
    return Detections.of("ab", rows[:, :4], rows[:, 4], rows[:, 5])


def dataset(folder, label, names="[a, b]"):
    for name in ("images", "labels"):
        (folder / name / "val").mkdir(parents=True)
    (folder / "images/val/x.1.JPG").write_bytes(encode_jpeg(gradient()))
    (folder / "labels/val/x.1.txt").write_bytes(label)
    (folder / "data.yaml").write_text(f"val: images/val\nnc: 2\nnames: {names}")
    return Dataset(folder / "data.yaml")


@pytest.mark.parametrize(
    ("other", "expected"), [([0, 0, 2, 2], 1), ([1, 0, 3, 2], 1 / 3), ([5, 5, 6, 6], 0), ([1, 1, 1, 1], 0)]
)
def test_iou(other, expected):
    assert iou_xyxy(np.float32([[0, 0, 2, 2]]), np.float32([other]))[0, 0] == pytest.approx(expected)


def test_an_object_is_matched_once_by_the_best_score_of_its_own_stage():
    found = boxes([0, 0, 10, 10, 0, 0.5], [0, 0, 10, 7.2, 0, 0.9], [0, 0, 10, 10, 1, 1.0])
    assert match(found, boxes([0, 0, 10, 10, 0, 1])).tolist() == [
        [False] * 5 + [True] * 5,
        [True] * 5 + [False] * 5,
        [False] * 10,
    ]
    assert not match(found, boxes()).any()


@pytest.mark.parametrize(
    ("hits", "objects", "expected"),
    [([1, 1], 2, 1), ([], 2, 0), ([0, 0], 2, 0), ([1], 2, 51 / 101), ([1, 0, 1], 2, (51 + 50 * 2 / 3) / 101)],
)
def test_average_precision(hits, objects, expected):
    assert average_precision(np.array(hits, bool), objects) == pytest.approx(expected)


@pytest.mark.parametrize("names", ["[no, 007]", "{1: 007, 0: no}"])
@pytest.mark.parametrize("label", [b"1 0.5 0.5 0.2 0.4", b"\xef\xbb\xbf1\t.5 .5 .2 .4 \r\n\r\n"])
def test_labels_as_editors_save_them(tmp_path, names, label):
    (photo,) = dataset(tmp_path, label, names).photos("val")
    assert photo.stages[photo.labels[0]] == "007"
    assert photo.boxes[0] == pytest.approx([0.4, 0.3, 0.6, 0.7])


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        (b"2 .5 .5 .1 .1", r"x\.1\.txt:1: class 2"),
        (b"0 320 240 10 10", "from 0 to 1"),
        (b"0 nan .5 .1 .1", "from 0 to 1"),
        (b"0 .1 .1 .5 .1 320 .5", "from 0 to 1"),
        (b"0 .5 .5", "expected"),
        (b"", "no labelled photos"),
    ],
)
def test_bad_labels_are_named(tmp_path, label, cause):
    with pytest.raises(DatasetError, match=cause):
        dataset(tmp_path, label).photos("val")


def test_a_model_is_not_scored_on_another_crop(tmp_path, detector):
    with pytest.raises(ModelError, match="lack the data set's a, b"):
        evaluate(detector, dataset(tmp_path, b"0 .5 .5 .1 .1").photos("val"))


def test_torreya_sim_on_fresh_renders(tmp_path, detector):
    list(write_dataset(tmp_path, photos=30, seed=99))
    assert evaluate(detector, Dataset(tmp_path).photos("train")).map50 >= 0.95


def test_strawberry_on_real_photos():
    assert evaluate(Detector.load("strawberry"), Dataset(shared("data/strawberry")).photos("val")).map50 >= 0.70


def test_confusion_counts_wrong_stages_misses_and_false_alarms():
    truth = boxes([0, 0, 10, 10, 0, 1], [20, 0, 30, 10, 1, 1])
    found = boxes([0, 0, 10, 10, 1, 0.9], [0, 0, 10, 9, 0, 0.5])
    assert confusion(found, truth).tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_hard_condition_lowers_the_score(tmp_path, detector, name):
    list(write_dataset(tmp_path, photos=6, seed=99))
    photos = Dataset(tmp_path).photos("train")
    assert evaluate(detector, photos, CONDITIONS[name]).map50_95 < evaluate(detector, photos).map50_95
