import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfm_ros import Season
from gfm_ros.core.detections import iou_xyxy
from gfm_ros.core.tree import Tree
from gfm_ros.counting import scene
from gfm_ros.counting.calibration import Calibration
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import write_calibration
from gfm_ros.io.config import load_crop
from gfm_ros.observe.pipeline import observe_all
from gfm_ros.report.rows import SeasonTables
from simulation.flights import Flight
from simulation.pans import pan
from simulation.trials import surveyed
from support import STAGES, day, renders, seen


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def check_objects_add_up_to_visits(counter):
    visits = SeasonTables(counter).visits().records()
    objects = SeasonTables(counter).objects().records()
    counted = Counter({(row["tree"], row["date"], stage): row[stage] for row in visits for stage in STAGES})
    assert Counter((row["tree"], row["date"], row["stage"]) for row in objects) == counted
    assert objects
    return objects


def test_a_visit_and_its_objects_as_rows(store, counter):
    Recorder(counter).record_all([seen((1, 2, 0), "T10", id="a"), seen((0, 0, 1), "T2", day(2), id="b")])
    with Season(store.path) as season:
        later = {"tree": "T2", "date": "2027-04-03", "time": "2027-04-03T09:00:00+08:00", "simulated": False}
        counts = {"immature": 0, "mature": 0, "overripe": 1}
        assert season.visits()[0] == later | counts | {"frames": 1, "found": 1, "by_hand": False}
        box = {"left": 0, "top": 0, "right": 9, "bottom": 9, "source": "a.jpg", "frame_id": "b"}
        assert season.objects()[0] == later | box | {"stage": "overripe", "confidence": 1, "sightings": 1}
        assert [row["stage"] for row in season.objects()[1:]] == ["immature", "mature", "mature"]


def test_an_object_in_a_video_is_one_row_with_its_best_sighting(detector, counter):
    frames = {frame.capture.id: frame for frame in observe_all(pan(renders(2)[0], 640, tree="T1", step=40), detector)}
    Recorder(counter).record_all(frames.values())
    objects = check_objects_add_up_to_visits(counter)
    assert np.median([row["sightings"] for row in objects]) > 5
    for row in objects:
        found = frames[row["frame_id"]].detections
        overlaps = iou_xyxy(np.float32([[row[side] for side in ("left", "top", "right", "bottom")]]), found.xyxy)[0]
        assert overlaps.max() > 0.95
        assert found.confidence[overlaps.argmax()] >= row["confidence"] - 0.001


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([(0.2, 0.1), (1.0, 2.0)]), st.sampled_from([20, scene.MAX_OBJECTS]))
def test_objects_add_up_to_visits_on_any_flight_though_some_are_no_longer_followed(seed, pace, limit):
    flight = Flight(seed=seed, trees=2, step=pace[0], seconds=pace[1], missed=0.1, objects=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene, "MAX_OBJECTS", limit)
        observations = (sighting.observation for sighting in flight)
        with surveyed(observations, load_crop("torreya"), flight.tree_list(shaped=False)) as counter:
            check_objects_add_up_to_visits(counter)


def test_a_calibrated_visit_still_says_how_many_were_found(store, counter):
    Recorder(counter).record(seen((1, 2, 0)))
    doubling = np.vstack([2 * np.eye(3), np.zeros((12, 3))])
    write_calibration(store, Calibration(weights=doubling.tolist(), models=["model"]))
    (visit,) = SeasonTables(counter).visits().records()
    assert (visit["mature"], visit["found"], len(SeasonTables(counter).objects().records())) == (4, 3, 3)


def test_the_tree_lists_columns_reach_both_files_and_stay_text(store, counter, tmp_path):
    Recorder(counter).record_all([seen((0, 1, 0), "007", source="=cmd.jpg"), seen((1, 0, 0), "unlisted")])
    (tmp_path / "trees.csv").write_text(
        "tree,lat,lon,品种,owner,age,plot no,date\n007,-30.25,119.72,细榧,=1+1,-3.5,0012,3-12\n", "utf-8"
    )
    with Season(store.path, trees=tmp_path / "trees.csv") as season:
        season.report(tmp_path)
        listed, unlisted = season.visits()
    extras = {
        "lat": -30.25,
        "品种": "细榧",
        "owner": "=1+1",
        "age": "-3.5",
        "plot no": "0012",
        "date (tree list)": "3-12",
    }
    assert {key: listed[key] for key in extras} == extras
    assert (listed["date"], unlisted["owner"]) == ("2027-04-01", None)

    protected = extras | {
        "tree": "007\t",
        "lat": "-30.25",
        "owner": "'=1+1",
        "plot no": "0012\t",
        "date (tree list)": "3-12\t",
    }
    for name in ("visits.csv", "objects.csv"):
        row = read_csv(tmp_path / name)[0]
        assert {key: row[key] for key in protected} == protected
    assert row["source"] == "'=cmd.jpg"


def test_paths_ids_and_plain_numbers_are_in_the_files_as_they_are(store, counter, tmp_path):
    Recorder(counter).record(seen((0, 1, 0), "12", source="2027-04-01/12/001.jpg", id="4fe0"))
    with Season(store.path) as season:
        season.report(tmp_path)
        assert read_csv(tmp_path / "objects.csv") == [{key: str(value) for key, value in season.objects()[0].items()}]


def test_characters_that_csv_cannot_hold_do_not_stop_a_report(store, counter, tmp_path):
    Recorder(counter).record(seen((0, 1, 0)))
    with Season(store.path, trees={"T1": Tree(attributes={"note": "\0=a\ud800"})}) as season:
        season.report(tmp_path)
    assert read_csv(tmp_path / "visits.csv")[0]["note"] == "'=a?"


def test_a_stage_with_a_columns_name_keeps_its_count():
    crop = load_crop("strawberry").model_copy(update={"stages": ("date", "ripe")})
    with surveyed([seen((3, 1), stages=crop.stages)], crop) as counter:
        (visit,) = SeasonTables(counter).visits().records()
    assert (visit["date"], visit["date (stage)"]) == ("2027-04-01", 3)


def test_a_report_replaces_its_own_tables_but_not_a_growers(store, counter, tmp_path):
    (tmp_path / "visits.csv").write_text("tree,date,time,who\n")
    with Season(store.path) as season:
        for _ in range(2):
            Recorder(counter).record(seen((1, 0, 0)))
            season.report(tmp_path)
    assert (tmp_path / "visits.csv").read_text() == "tree,date,time,who\n"
    assert read_csv(tmp_path / "report-visits.csv")[0]["immature"] == "2"
    assert len(read_csv(tmp_path / "objects.csv")) == 2
    assert not (tmp_path / "report-objects.csv").exists()
