from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.detections import iou_xyxy
from gfm_ros.datasets.yolo import Dataset
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.info import ModelInfo
from gfm_ros.detect.tiling import finest_side, lay_out, level_sides
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.simulate.scene import render
from simulation.mosaics import write_mosaics
from support import shared

INFO = ModelInfo(stages=("a",), size=512, photo_size=640, object_size=50, box_bins=1)


@given(st.integers(1, 9000), st.integers(1, 9000), st.floats(0, 1), st.floats(0, 1))
def test_tiles_of_one_shape_show_any_small_object_whole(width, height, x, y):
    level = lay_out((width, height), INFO)
    assert len({tuple(shape) for shape in level.tiles[:, 2:] - level.tiles[:, :2]}) == 1
    assert [*level.tiles.min(axis=0)[:2], *level.tiles.max(axis=0)[2:]] == [0, 0, width, height]
    box = np.array([x * width - 24, y * height - 24, x * width + 24, y * height + 24]).clip(0, [width, height] * 2)
    assert level.inside_a_tile(box[None]).all()


@given(st.integers(1, 20_000))
def test_levels_run_from_the_trained_scale_to_the_whole_frame(longer):
    sides = level_sides(finest_side((longer, 1), INFO), INFO.size)
    assert (sides[0], sides[-1]) == (round(0.8 * longer) if longer > 960 else 512, 512)
    assert all(1 < finer / coarser < 3.01 for finer, coarser in pairwise(sides))


@pytest.mark.parametrize("throughput", [False, True])
def test_objects_on_seams_count_once_and_a_size_turns_tiling_off(detector, throughput):
    image, _ = render(np.random.default_rng(2), (0.6, 0.2))
    mosaic = np.tile(image, (4, 4, 1))
    found = Detector.load("torreya-sim", throughput=throughput)(mosaic)
    assert len(found) == pytest.approx(16 * len(detector(image)), rel=0.06)
    assert np.triu(iou_xyxy(found.xyxy, found.xyxy), 1).max() <= 0.56
    assert len(Detector.load("torreya-sim", size=320)(mosaic)) < len(found) / 4


def test_mosaics_of_real_photos_score_as_the_photos_do(tmp_path):
    detector = Detector.load("strawberry")
    photos = Dataset(shared("data/strawberry")).photos("val")
    mosaics = write_mosaics(photos, 4, tmp_path)
    assert evaluate(detector, mosaics).map50 > evaluate(detector, photos).map50 - 0.02


def test_large_objects_are_not_cut_up():
    detector = Detector.load("strawberry")
    singly = 0
    enlarged = 0
    # Enough photos that a few scores which rounding moves across the threshold cannot decide the result.
    for photo in Dataset(shared("data/strawberry")).photos("val")[::2]:
        image = photo.read(None)[0]
        singly += len(detector(image))
        enlarged += len(detector(cv2.resize(image, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)))
    assert enlarged == pytest.approx(singly, rel=0.25)
