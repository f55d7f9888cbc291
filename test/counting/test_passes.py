from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.capture import Capture, content_id
from gfm_ros.core.frame import Frame
from gfm_ros.core.observation import FrameFeatures
from gfm_ros.core.times import to_microseconds
from gfm_ros.counting.objects import read_objects
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_visits
from gfm_ros.ingest.pictures import DecodedPicture
from gfm_ros.io.config import load_crop
from gfm_ros.observe.pipeline import observe, observe_all
from gfm_ros.store.corrections import Correction
from simulation.flights import Flight
from simulation.pans import pan
from simulation.trials import surveyed
from support import renders, seen

TORREYA = load_crop("torreya")
STRIP, CONES = renders(2)
MIDNIGHT = datetime(2027, 4, 9, tzinfo=timezone.utc)
NOON = MIDNIGHT - timedelta(hours=12)


def at(minutes):
    return MIDNIGHT + timedelta(minutes=minutes)


def changed(observation, **capture):
    return replace(observation, capture=replace(observation.capture, **capture))


def centred_on(moment, observations):
    shift = moment - observations[len(observations) // 2].capture.time
    return [changed(each, time=each.capture.time + shift) for each in observations]


def tagged(observation, tree):
    return replace(changed(observation, tree=None), features=replace(observation.features, tags=(tree,)))


def summary(counter):
    return {tree: [(each.day, each.objects) for each in visits] for tree, visits in read_visits(counter).items()}


def visits(observations, trees=None):
    with surveyed(observations, TORREYA, trees) as counter:
        return summary(counter)


@pytest.fixture(scope="module")
def stills(detector):
    """Three views of one tree, of which the middle one overlaps both others."""
    images = [np.ascontiguousarray(STRIP[:, left : left + 640]) for left in (0, 320, 640)]
    captures = [Capture(id=content_id(image.data), source="a.jpg", tree="T1", simulated=True) for image in images]
    frames = map(Frame, captures, map(DecodedPicture, images))
    return [observe(frame, detector) for frame in frames]


@pytest.mark.parametrize("by_tag", [False, True])
def test_stills_across_midnight_count_as_at_noon_in_any_order(stills, by_tag):
    stills = [changed(each, time=at(minutes)) for each, minutes in zip(stills, (-2, 1, 3), strict=True)]
    stills = [tagged(each, "T1") for each in stills] if by_tag else stills
    assert sum(len(each.detections) for each in stills) > 1.2 * CONES
    for order in permutations(stills):
        assert visits(order) == {"T1": [("2027-04-08", pytest.approx(CONES, rel=0.1))]}


def test_the_same_shoots_at_each_midnight_are_a_visit_each_day_with_its_photo(stills):
    frames = [
        changed(each, id=f"{night} {minutes}", time=at(1440 * night + minutes))
        for night in range(3)
        for each, minutes in zip(stills, (-5, 0, 5), strict=True)
    ]
    for order in (frames, frames[::-1]):
        with surveyed(order, TORREYA) as counter:
            days = ["2027-04-08", "2027-04-09", "2027-04-10"]
            assert summary(counter) == {"T1": [(day, pytest.approx(CONES, rel=0.1)) for day in days]}
            assert {group.day for group in read_objects(counter)} == set(days)
            assert counter.store.frames.example_of("T1", to_microseconds(at(1445))).capture.id.startswith("1 ")


def test_a_video_is_tracked_across_midnight_even_if_its_end_comes_first(detector):
    video = list(observe_all(pan(STRIP, 640, tree="T1", step=40), detector))
    at_night, half = centred_on(MIDNIGHT, video), len(video) // 2
    assert visits(at_night) == visits(centred_on(NOON, video))
    assert visits(at_night[half:] + at_night[:half]) == {"T1": [("2027-04-08", pytest.approx(CONES, rel=0.1))]}


@pytest.mark.parametrize("flight", [Flight(trees=3), Flight(trees=2, step=0.1, seconds=0.1, objects=100)])
def test_a_flight_across_midnight_counts_as_at_noon(flight):
    frames, trees = [sighting.observation for sighting in flight], flight.tree_list(shaped=True)
    at_noon = visits(centred_on(NOON, frames), trees)
    assert len(at_noon) >= flight.trees
    assert visits(centred_on(MIDNIGHT, frames), trees) == at_noon


def test_each_tree_has_its_own_pass():
    frames = [seen((1, 0, 0), tree, at(minutes)) for tree, minutes in [("T1", -5), ("T1", 5), ("T2", 6), ("T1", 600)]]
    by_tag = [replace(changed(each, tree=None), features=FrameFeatures(tags=(each.capture.tree,))) for each in frames]
    expected = {"T1": [("2027-04-08", 2), ("2027-04-09", 1)], "T2": [("2027-04-09", 1)]}
    assert visits(frames) == visits(by_tag) == visits([frames[0], *by_tag[1:]]) == expected


@pytest.mark.parametrize(("start", "counts"), [(-720, [72, 144, 144]), (-60, [18, 132, 144])])
def test_a_camera_that_never_stops_has_a_visit_each_day(start, counts):
    frames = [seen((1, 0, 0), time=at(minutes), camera="fixed") for minutes in range(start, 2 * 1440, 10)]
    expected = {"T1": list(zip(["2027-04-08", "2027-04-09", "2027-04-10"], counts, strict=True))}
    assert visits(frames) == visits(frames[::-1]) == expected


@given(st.lists(st.tuples(st.integers(-7, 7), st.sampled_from("AB")), max_size=40), st.randoms())
def test_the_order_of_import_changes_no_day(sightings, random):
    frames = [seen((1, 0, 0), tree, at(20 * steps)) for steps, tree in sorted(sightings)]
    assert visits(random.sample(frames, len(frames))) == visits(frames)


def test_a_pass_follows_a_correction():
    frames = [seen((1, 0, 0), time=at(minutes)) for minutes in (-2, 3)]
    with surveyed(frames, TORREYA) as counter:
        counter.correct([frames[0].capture.id], Correction("T2"))
        assert summary(counter) == {"T1": [("2027-04-09", 1)], "T2": [("2027-04-08", 1)]}
        counter.correct([frames[0].capture.id], None)
        assert summary(counter) == {"T1": [("2027-04-08", 2)]}
        assert Recorder(counter).record(seen((1, 0, 0), time=at(4))).day.isoformat() == "2027-04-08"
