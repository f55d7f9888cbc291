import json
import logging
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import asdict
from datetime import date, datetime, timezone
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest
from PIL import Image

import gfm_ros
from gfm_ros import Season
from gfm_ros.store.trees import TreeTable
from support import gfm

ZONE = "Asia/Shanghai"


@pytest.fixture
def surveyed(photos, detector, tmp_path):
    with Season(tmp_path / "s.db", crop="torreya", timezone=ZONE) as season:
        season.survey(photos, detector)
        yield season


def test_the_api_and_the_command_give_one_answer(surveyed, photos, tmp_path):
    gfm("survey", photos, "--model", "torreya-sim", "--store", tmp_path / "command.db", "--timezone", ZONE)
    printed = json.loads(gfm("status", "--store", tmp_path / "command.db", "--json", "--at", "2027-04-07").stdout)
    assert surveyed.summary("2027-04-07") == printed
    assert [asdict(tree) for tree in surveyed.status(at="2027-04-07")] == printed["trees"]


def test_a_path_an_array_and_the_command_give_the_same_boxes(photos, detector):
    photo = photos / "2027-04-04/T1/001.jpg"
    printed = json.loads(gfm("detect", photo, "--model", "torreya-sim").stdout)["detections"]
    for image in (photo, str(photo), np.asarray(Image.open(photo))[..., ::-1]):
        found = detector(image)
        assert [found.stages[class_id] for class_id in found.class_id] == [line["stage"] for line in printed]
        assert found.xyxy == pytest.approx(np.array([line["box"] for line in printed]), abs=0.06)
    assert found[0].confidence.tolist() == [found.confidence.max()]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("missing.jpg", r"missing\.jpg: No such file"),
        (__file__, r"test_season\.py: not a readable image"),
        (cv2.imread(""), "not NoneType"),
        (Image.new("RGB", (8, 8)), "not Image"),
        (np.zeros((8, 8), np.uint8), r"shape \(8, 8\)"),
        (np.zeros((0, 8, 3), np.uint8), r"shape \(0, 8, 3\)"),
        (np.zeros((8, 8, 3)), "float64"),
    ],
)
def test_what_is_no_image_is_named(detector, image, cause):
    with pytest.raises(gfm_ros.FrameError, match=cause):
        detector(image)


@pytest.mark.parametrize("options", [{"confidence": 30}, {"confidence": 0}, {"size": -1}, {"size": 10**6}])
def test_a_detectors_settings_are_checked(options):
    with pytest.raises(gfm_ros.ConfigError, match=next(iter(options))):
        gfm_ros.Detector.load("strawberry", **options)


@pytest.mark.parametrize(
    ("at", "day"),
    [
        ("2027-04-06", "06"),
        (date(2027, 4, 6), "06"),
        ("2027-04-06T08:00", "04"),
        (datetime(2027, 4, 6, 8), "04"),
        (datetime(2027, 4, 6, 8, tzinfo=timezone.utc), "06"),
    ],
)
def test_a_time_is_the_orchards_and_a_day_means_its_end(surveyed, at, day):
    assert surveyed.status(at)[0].seen.startswith(f"2027-04-{day}")
    assert surveyed.visits(at)[-1]["date"] == surveyed.objects(at)[-1]["date"] == f"2027-04-{day}"


def test_a_survey_says_what_it_left_out(photos, detector, tmp_path, caplog):
    folder = shutil.copytree(photos / "2027-04-04/T1", tmp_path / "in/100MEDIA")
    (folder / "cut.jpg").write_text("junk")
    with Season(tmp_path / "s.db", crop="torreya") as season, caplog.at_level(logging.WARNING):
        result = season.survey([tmp_path / "in"], detector)
    assert (result.added, result.unreadable) == (2, ["Skipped 100MEDIA/cut.jpg: not a readable image."])
    assert result.notes[0].startswith("2 frames name no tree")
    assert caplog.messages == result.unreadable + result.notes


def test_undated_photos_need_a_date(photos, detector, tmp_path):
    (tmp_path / "T1").mkdir()
    Image.open(photos / "2027-04-04/T1/001.jpg").save(tmp_path / "T1/a.png")
    with Season(tmp_path / "s.db", crop="torreya", timezone=ZONE) as season:
        with pytest.raises(gfm_ros.SourceError, match="no capture time"):
            season.survey(tmp_path / "T1", detector)
        season.survey(tmp_path / "T1", detector, date=date(2027, 4, 8))
        assert season.visits()[0]["time"] == "2027-04-08T12:00:00+08:00"


@pytest.mark.parametrize(("model", "cause"), [(None, "need a detector"), ("torreya-sim", "do not match")])
def test_photos_need_a_detector_that_fits_the_crop(photos, tmp_path, model, cause):
    with Season(tmp_path / "s.db", crop="strawberry") as season:
        with pytest.raises(gfm_ros.ModelError, match=cause):
            season.survey(photos, gfm_ros.Detector.load(model) if model else None)
        assert season.status() == season.visits() == season.objects() == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"crop": "banana"},
        {"crop": "torreya", "timezone": "Beijing"},
        {"crop": "torreya", "trees": "no.csv"},
        {"crop": "torreya", "trees": ["T1"]},
    ],
)
def test_a_mistake_leaves_no_file(tmp_path, options):
    with pytest.raises(gfm_ros.GfmError):
        Season(tmp_path / "s.db", **options)
    assert list(tmp_path.iterdir()) == []


def test_each_correction_can_be_taken_back(surveyed):
    def frames():
        return [tree.frames for tree in surveyed.status("2027-04-06")]

    before = surveyed.summary("2027-04-06")
    assert surveyed.exclude_photo("2027-04-06/T1/001.jpg") == 1
    assert frames() == [1, 2]
    surveyed.assign_photo("2027-04-06/T1/001.jpg", "T2")
    assert frames() == [1, 3]
    surveyed.set_state("T1", "closed", at="2027-04-06T15:00")
    assert surveyed.status("2027-04-06")[0].state == "closed"
    surveyed.restore_photo("2027-04-06/T1/001.jpg")
    surveyed.clear_state("T1")
    assert surveyed.summary("2027-04-06") == before
    for tree, state in (("T9", "open"), ("T1", "ripe"), ("T1", "unknown")):
        with pytest.raises(gfm_ros.ConfigError):
            surveyed.set_state(tree, state)


def test_each_alert_is_returned_once(surveyed):
    heard = []
    result = surveyed.notify(at="2027-04-06", on_alert=heard.append)
    assert result.alerts == heard != []
    assert surveyed.notify(at="2027-04-06") == gfm_ros.NotifyResult([], sent=0, waiting=0)


def test_an_open_season_takes_up_what_another_process_stores(surveyed, photos, detector, tmp_path):
    (tmp_path / "crop.yaml").write_text(
        "{name: t, stages: [immature, mature, overripe], target: mature, min_objects: 999}"
    )
    (tmp_path / "trees.csv").write_text("tree\nT1\n")
    Season(surveyed.path, crop=tmp_path / "crop.yaml", trees=tmp_path / "trees.csv").close()
    assert surveyed.status("2027-04-06")[0].reason.endswith("needs 999")
    shutil.copytree(photos / "2027-04-04/T1", tmp_path / "in/T7")
    surveyed.survey(tmp_path / "in", detector)
    assert "T7" not in {tree.tree for tree in surveyed.status()}


def test_an_empty_season_takes_up_a_new_zone(photos, detector, tmp_path):
    with Season(tmp_path / "s.db", crop="torreya", timezone="UTC") as season:
        Season(season.path, timezone=ZoneInfo("Pacific/Honolulu")).close()
        season.survey(photos, detector)
        assert season.visits()[0]["date"] == season.objects()[0]["date"] == "2027-04-03"


def test_changes_after_ctrl_c_are_saved_though_it_left_a_transaction_open(surveyed, monkeypatch):
    abandoned = []

    def interrupted(table):
        abandoned.append(surveyed._store.transaction())
        abandoned[0].__enter__()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TreeTable, "all", interrupted)
        with pytest.raises(KeyboardInterrupt):
            surveyed.visits()
    surveyed.set_state("T1", "closed", at="2027-04-06T15:00")
    with Season(surveyed.path) as reopened:
        assert reopened.status("2027-04-06")[0].state == "closed"


def test_a_detector_can_be_sent_to_another_process(photos):
    detector = gfm_ros.Detector.load("torreya-sim", size=416, confidence=0.6)
    copy = pickle.loads(pickle.dumps(detector))
    photo = photos / "2027-04-04/T1/001.jpg"
    assert (copy.signature, copy(photo).counts()) == (detector.signature, detector(photo).counts())


def test_receptive_days_need_a_crop_that_is_sprayed_and_come_in_order(surveyed, tmp_path):
    assert surveyed.set_receptive("2027-04-10") == (date(2027, 4, 10), date(2027, 4, 16))
    with pytest.raises(gfm_ros.ConfigError, match="is before"):
        surveyed.clear_receptive("2027-04-10", "2027-04-01")
    with Season(tmp_path / "b.db", crop="strawberry") as season, pytest.raises(gfm_ros.ConfigError, match="spraying"):
        season.clear_receptive("2027-04-10")


def test_a_closed_season_says_so(surveyed):
    surveyed.close()
    with pytest.raises(gfm_ros.StoreError, match="closed"):
        surveyed.status()


def test_a_change_to_a_read_only_season_is_refused_and_not_silently_lost(surveyed, tmp_path):
    surveyed.close()
    surveyed.path.chmod(0o444)
    script = """
import sys, pytest, gfm_ros
with gfm_ros.Season(sys.argv[1]) as season:
    assert season.objects()
    for change in (
        lambda: season.set_state("T1", "open"),
        lambda: season.exclude_photo("2027-04-04/T1/001.jpg"),
        lambda: season.set_receptive("2027-04-10"),
        lambda: season.notify(at="2027-04-06"),
        season.clear_calibration,
    ):
        with pytest.raises(gfm_ros.StoreError, match="read-only"):
            change()
"""
    without_roots_rights = [] if os.geteuid() else ["setpriv", "--bounding-set", "-dac_override"]
    subprocess.run([*without_roots_rights, sys.executable, "-c", script, surveyed.path], check=True)
