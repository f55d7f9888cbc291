import json
import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from support import gfm, ripe_share_folders, shared, status

SIM = ("--model", "torreya-sim")


def test_the_demo_ends_with_every_kind_of_alert_and_a_store(tmp_path):
    done = gfm("demo", "--out", tmp_path / "demo")
    for text in ("is approaching", "is open", "is closing", "has closed", "unknown", "Simulated torreya"):
        assert text in done.stdout
    assert "168/168" in done.stderr
    assert len(status(tmp_path / "demo/season.db")) == 6
    assert Image.open(tmp_path / "demo/annotated.jpg").size == (640, 480)
    assert "exists already" in gfm("demo", "--out", tmp_path / "demo", code=1).stderr


def test_detect_writes_one_line_a_frame_and_skips_what_it_cannot_read(photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "in")
    (folder / "2027-04-04/T1/cut.jpg").write_bytes((folder / "2027-04-04/T1/001.jpg").read_bytes()[:9000])
    done = gfm("detect", folder, *SIM, "--size", 640)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert "Skipped 2027-04-04/T1/cut.jpg" in done.stderr
    assert [line["tree"] for line in lines] == ["T1", "T1", "T2", "T2"] * 2
    assert (lines[0]["time"], lines[0]["width"], lines[0]["height"]) == ("2027-04-04T09:00:00+08:00", 640, 480)
    assert set(lines[0]["detections"][0]) == {"box", "stage", "score"}


def test_detect_overwrites_nothing_by_mistake(photos, tmp_path):
    photo = shutil.copy(photos / "2027-04-04/T1/001.jpg", tmp_path / "a.jpg")
    assert "not overwritten" in gfm("detect", photo, *SIM, "--out", photo, code=1).stderr
    (tmp_path / "old.jsonl").write_text("kept")
    photo.write_text("junk")
    gfm("detect", photo, *SIM, "--out", tmp_path / "old.jsonl", code=1)
    assert (tmp_path / "old.jsonl").read_text() == "kept"


def test_photos_and_their_detections_give_one_season(photos, tmp_path):
    gfm("detect", photos, *SIM, "--out", tmp_path / "d.jsonl")
    gfm("survey", tmp_path / "d.jsonl", "--store", tmp_path / "a.db", "--timezone", "Asia/Shanghai")
    gfm("survey", photos, *SIM, "--store", tmp_path / "b.db", "--timezone", "Asia/Shanghai")
    assert "0 added, 8 already" in gfm("survey", photos, *SIM, "--store", tmp_path / "a.db").stderr
    assert status(tmp_path / "a.db", "--at", "2027-04-06") == status(tmp_path / "b.db", "--at", "2027-04-06")


def test_status_follows_the_truth_through_a_season(bag, season, tmp_path):
    (tmp_path / "trees.csv").write_text((bag / "trees.csv").read_text() + "[b]T5[/b],30.3,119.8\n")
    store = tmp_path / "s.db"
    done = gfm("survey", bag, *SIM, "--store", store, "--trees", tmp_path / "trees.csv", "--timezone", "Asia/Shanghai")
    assert "[b]T5[/b]" in done.stdout
    truth = json.loads((bag / "truth.json").read_text())["trees"]
    for when in ("2027-04-08", "2027-04-16"):
        trees = status(store, "--at", when)
        assert [trees[name]["state"] for name in ("T4", "[b]T5[/b]")] == ["unknown", "unknown"]
        for name in ("T1", "T2", "T3"):
            assert trees[name]["counts"] == pytest.approx(truth[name]["in_view"][when], rel=0.1, abs=4)
    for tree in season.trees[:3]:
        opens = datetime.fromisoformat(trees[tree.name]["opens"]["likely"])
        assert abs((opens - tree.half_mature).total_seconds()) < 86_400
    assert status(store, "--at", "2027-04-01")["T1"]["shares"] is None


def test_the_user_is_told_of_folders_that_name_no_tree(photos, tmp_path):
    shutil.copytree(photos / "2027-04-04/T1", tmp_path / "in/100MEDIA")
    done = gfm("survey", tmp_path / "in", *SIM, "--store", tmp_path / "s.db")
    assert "2 frames name no tree" in done.stderr
    assert "100MEDIA" in done.stderr
    assert status(tmp_path / "s.db") == {}


def test_a_survey_never_guesses_a_date(photos, tmp_path):
    (tmp_path / "in/T1").mkdir(parents=True)
    Image.open(photos / "2027-04-04/T1/001.jpg").save(tmp_path / "in/T1/a.png")
    command = ("survey", tmp_path / "in", *SIM, "--store", tmp_path / "s.db", "--timezone", "Asia/Shanghai")
    assert "--date" in gfm(*command, code=1).stderr
    gfm(*command, "--date", "2027-04-08")
    assert status(tmp_path / "s.db")["T1"]["seen"] == "2027-04-08T12:00:00+08:00"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "gfm train"),
        (("--model", "strawberry", "--crop", "torreya"), "do not match"),
        ((*SIM, "--date", "8/4/2027"), "YYYY-MM-DD"),
        ((*SIM, "--trees", "missing.csv"), "missing.csv"),
    ],
)
def test_a_refused_survey_leaves_no_store(photos, tmp_path, arguments, cause):
    assert cause in gfm("survey", photos, "--store", tmp_path / "s.db", *arguments, code=1).stderr
    assert not (tmp_path / "s.db").exists()


def test_a_survey_needs_no_torch_ros_or_network(photos, tmp_path):
    watched = """
import os, sys
sys.modules.update(torch=None, ultralytics=None, rclpy=None, onnx=None, nncf=None)
sys.addaudithook(lambda event, _: os._exit(9) if event.startswith(("socket.", "os.fork", "subprocess.")) else None)
from gfm_ros.cli import main
main()
"""
    arguments = ["survey", photos, *SIM, "--store", tmp_path / "s.db"]
    assert subprocess.run([sys.executable, "-c", watched, *arguments], capture_output=True).returncode == 0
    assert list(status(tmp_path / "s.db")) == ["T1", "T2"]


def test_ripe_shares_of_real_strawberries(tmp_path):
    truth = ripe_share_folders(tmp_path / "in")
    gfm("survey", tmp_path / "in", "--model", "strawberry", "--store", tmp_path / "s.db", "--date", "2027-01-01")
    trees = status(tmp_path / "s.db")
    assert min(truth.values()) < 0.4
    assert max(truth.values()) == 1
    assert np.mean([abs(trees[name]["shares"]["ripe"] - share) for name, share in truth.items()]) <= 0.10


def test_another_detectors_file_is_a_source(tmp_path):
    data = shared("data/oil_palm")
    gfm("survey", data / "val.jsonl", "--crop", data / "crop.yaml", "--store", tmp_path / "s.db")
    lines = [json.loads(line) for line in (data / "val.jsonl").read_text().splitlines()]
    trees = status(tmp_path / "s.db")
    assert len(trees) == 96
    assert sum(sum(each["counts"].values()) for each in trees.values()) == sum(len(x["detections"]) for x in lines)
