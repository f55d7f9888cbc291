"""These files were written by released versions. Every later version must open them; never write them again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from gfm_ros import Season
from gfm_ros.detect.detector import Detector
from gfm_ros.store.alerts import Subject
from gfm_ros.store.store import Store
from support import gfm, gradient, status

HERE = Path(__file__).parent


@pytest.mark.parametrize("store", sorted(HERE.glob("store-*.db")), ids=lambda path: path.stem)
def test_a_store_opens_whole_and_repeats_no_alert(store, tmp_path):
    expected, copy = json.loads(store.with_suffix(".json").read_text()), shutil.copy(store, tmp_path)
    for at, trees in expected.items():
        found = status(copy, "--at", at)
        assert {name: {key: found[name][key] for key in each} for name, each in trees.items()} == trees
    assert gfm("notify", "--store", copy, "--at", at).stdout == ""
    gfm("report", "--store", copy, "--out", tmp_path)


@pytest.mark.parametrize("store", sorted(HERE.glob("store-*.db")), ids=lambda path: path.stem)
def test_a_stores_objects_add_up_to_its_visits(store, tmp_path):
    with Season(shutil.copy(store, tmp_path)) as season:
        assert len(season.objects()) == sum(visit["found"] for visit in season.visits()) > 0


@pytest.mark.parametrize(
    ("source", "camera"),
    [("T1/a.mp4#12", "T1/a.mp4"), ("#1/b#2#0", "#1/b#2"), ("T1/001.jpg", ""), ("row#3/7", ""), ("a#", ""), ("7", "")],
)
def test_a_frames_camera_is_read_from_its_source_in_format_2(tmp_path, source, camera):
    copy = Path(shutil.copy(HERE / "store-2.db", tmp_path))
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute("UPDATE frames SET source = ?", [source])
        (frame_id,) = database.execute("SELECT min(id) FROM frames").fetchone()
    with closing(Store(copy)) as store:
        assert store.frames.get(frame_id).observation.capture.camera == camera


def test_a_checkpoint_and_an_export_of_format_1_give_what_they_gave(tmp_path):
    gfm("export", "--model", HERE / "model-1.safetensors", "--fp32", "--out", tmp_path / "again.onnx")
    for path in (HERE / "model-1.onnx", tmp_path / "again.onnx"):
        logits, _ = Detector.load(path).head.run(gradient(64, 32))
        assert logits == pytest.approx(np.array(json.loads((HERE / "model-1.json").read_text())), abs=0.01)


def test_what_format_2_had_announced_and_not_yet_sent_is_kept(tmp_path):
    copy = Path(shutil.copy(HERE / "store-2.db", tmp_path))
    with closing(sqlite3.connect(copy)) as database, database:
        tree, time, text = database.execute(
            "SELECT tree, time, text FROM alerts WHERE kind = 3 AND tree > ''"
        ).fetchone()
        database.execute("INSERT INTO alerts VALUES (?, 6, ?, 'Rain.', '')", [tree, time])
        database.execute("INSERT INTO outbox (target, digest, title, body) VALUES ('chat', 0, 'act now', ?)", [text])
    with closing(Store(copy)) as store:
        (message,) = store.outbox.waiting("chat", digest=False)
        alert = store.alerts.get(min(message.alerts))
        assert (alert.subject, alert.state, alert.text, alert.delivered) == (Subject(tree), 3, text, True)
        assert store.alerts.latest(Subject(tree, is_rain=True)).number in message.alerts
