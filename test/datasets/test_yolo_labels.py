"""Training and `gfm dataset` must read the same label file in the same way."""

import numpy as np
import pytest

from gfm_ros.core.errors import DatasetError
from gfm_ros.datasets.formats import find_class_names, read_label_file
from gfm_ros.datasets.yolo import Dataset


def dataset(folder, text, names="[a, b]"):
    (folder / "data.yaml").write_text(f"train: .\nnames: {names}")
    (folder / "x.jpg").touch()
    (folder / "x.txt").write_text(text)
    return Dataset(folder)


@pytest.mark.parametrize("names", ["[a, b]", "{1: b, 0: a}"])
@pytest.mark.parametrize(
    "line",
    [
        pytest.param("1 .5 .5 .25 .5", id="box"),
        pytest.param("1.0 .5 .5 .25 .5 87", id="box and confidence"),
        pytest.param("1 .375 .25 .625 .5 .5 .75", id="polygon"),
        pytest.param("1 .375 .25 .625 .5 .5 .75 .9", id="polygon and confidence"),
    ],
)
def test_every_form_of_line_gives_the_same_box(tmp_path, names, line):
    box = (0.375, 0.25, 0.625, 0.75)
    (photo,) = dataset(tmp_path, line, names).photos("train")
    assert (photo.labels.tolist(), photo.boxes.tolist()) == ([1], [list(box)])
    (labels,) = read_label_file(tmp_path / "x.txt", find_class_names)
    assert labels.objects == [("b", box)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 .5 .5 .1", "expected 'class x y width height'"),
        ("ripe .5 .5 .1 .1", "expected 'class x y width height'"),
        ("2 .5 .5 .1 .1", "class 2 is not among the 2 names"),
        ("0.5 .5 .5 .1 .1", "class 0.5 is not among"),
        ("0 320 240 10 10", "coordinates must be shares"),
        ("0 .1 .1 .2 .2 nan .3", "coordinates must be shares"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(DatasetError, match=rf"x\.txt:3: {cause}"):
        dataset(tmp_path, f"0 .5 .5 .1 .1\n\n{line}").photos("train")
    (labels,) = read_label_file(tmp_path / "x.txt", find_class_names)
    assert labels.error.startswith(f"line 3: {cause}")


def test_training_drops_duplicates_and_sorts_by_class_and_centre(tmp_path):
    """A run's fingerprint hashes the boxes in this order, so another order would stop saved runs from resuming."""
    text = "1 .25 .5 .25 .25\n0 .75 .5 1 .25\n0 .5 .5 .25 .25\n0 .50 .5 .25 .25"
    (photo,) = dataset(tmp_path, text).photos("train")
    assert photo.labels.tolist() == [0, 0, 1]
    assert np.array_equal(photo.boxes[:, ::2], [[0.375, 0.625], [0.25, 1], [0.125, 0.375]])


@pytest.mark.parametrize("names", ["{0: a, 2: b}", "[a, a]", "[]"])
def test_names_with_a_gap_or_a_repeat_are_refused(tmp_path, names):
    with pytest.raises(DatasetError, match=r"data\.yaml: 'names' must be"):
        dataset(tmp_path, "", names)
