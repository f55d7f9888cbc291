from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import cv2
import numpy as np
import pytest

from gfm_ros.core.capture import Capture, content_id
from gfm_ros.core.frame import Frame
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_visits
from gfm_ros.ingest.pictures import DecodedPicture
from gfm_ros.io.config import load_crop
from gfm_ros.observe.pipeline import observe, observe_all
from gfm_ros.store.corrections import Correction
from gfm_ros.store.store import time_limit
from simulation.flights import Flight
from simulation.pans import pan
from simulation.trials import count_pass, surveyed
from support import day, renders

TORREYA = load_crop("torreya")
STRIP, CONES = renders(2)


def still(detector, image, minute=0, tree="T1"):
    image = np.ascontiguousarray(image)
    time = day(0) + timedelta(minutes=minute)
    capture = Capture(id=content_id(image.data), source=f"{minute}.jpg", time=time, tree=tree, simulated=True)
    return observe(Frame(capture, DecodedPicture(image)), detector)


def visit(observations):
    with surveyed(observations, TORREYA) as counter:
        return read_visits(counter)["T1"][0]


def test_a_pan_counts_each_cone_once_however_long_it_hovers(detector):
    short, long = (visit(observe_all(pan(STRIP, 640, tree="T1", step=24, hover=each), detector)) for each in (10, 100))
    assert short.objects == pytest.approx(CONES, rel=0.1)
    assert long.counts == pytest.approx(short.counts, abs=1)
    assert np.array(long.intervals(0.05)) == pytest.approx(np.array(short.intervals(0.05)), abs=0.02)


def test_a_pass_with_parallax_is_counted_from_its_boxes_alone():
    counted, true = count_pass(Flight(seed=20, trees=2, step=0.05, seconds=0.05, missed=0.1, focal_mm=35))
    assert counted == pytest.approx(true, rel=0.1)


def test_overlapping_stills_count_once_in_any_order(detector):
    turned = cv2.warpAffine(STRIP, cv2.getRotationMatrix2D((640, 240), 4, 1.1), (1280, 480))
    stills = [still(detector, each, n) for n, each in enumerate([STRIP[:, :640], turned[:, 320:960], STRIP[:, 640:]])]
    assert sum(len(each.detections) for each in stills) > 1.2 * CONES
    for order in permutations(stills):
        assert visit(order).objects == pytest.approx(CONES, rel=0.1)


def test_other_shoots_under_one_watermark_are_not_taken_for_the_same(detector):
    images = [STRIP[:, :640].copy(), STRIP[:, 640:].copy()]
    for image in images:
        cv2.putText(image, "SHOT ON A PHONE 2027", (10, 460), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255, 255, 255), 4)
    stills = [still(detector, each, n) for n, each in enumerate(images)]
    assert visit(stills).objects == sum(len(each.detections) for each in stills)


def test_building_scenes_again_gives_the_same_counts_and_a_correction_undoes_cleanly(detector, counter):
    frames, recorder = list(observe_all(pan(STRIP, 640, tree="T1", step=40), detector)), Recorder(counter)
    for each in frames:
        recorder.record(each)
    before, ids = read_visits(counter), [each.capture.id for each in frames[len(frames) // 3 :]]
    counter.correct(ids, Correction(tree=None))
    assert read_visits(counter)["T1"][0].objects < before["T1"][0].objects
    counter.correct(ids, None)
    assert read_visits(counter) == before


@pytest.mark.parametrize(
    "blur", [lambda image: cv2.GaussianBlur(image, (0, 0), 3), lambda image: cv2.blur(image, (13, 1))]
)
def test_a_blurred_frame_is_not_evidence(detector, store, counter, blur):
    recorder = Recorder(counter)
    recorder.record(still(detector, blur(STRIP[:, :640])))
    assert (read_visits(counter), store.frames.named_trees(time_limit(None))) == ({}, {"T1"})
    assert "blurred" in "".join(recorder.notes)


def test_objects_of_too_few_pixels_are_not_evidence(detector):
    seen = still(detector, STRIP[:, :640])
    assert visit([replace(seen, features=replace(seen.features, scale=0.1))]).objects == 0 < len(seen.detections)


@pytest.mark.parametrize("zoom", [1.5, 3, 6])
def test_a_close_up_is_not_taken_for_blurred(detector, zoom):
    seen = still(detector, cv2.resize(STRIP[:, :640], None, fx=zoom, fy=zoom))
    assert visit([seen]).objects == pytest.approx(len(detector(STRIP[:, :640])), rel=0.15)
