import json
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone

import pytest

from gfm_ros import ConfigError, ModelError, Season
from gfm_ros.core.times import from_iso, parse_zone, to_microseconds
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_visits
from gfm_ros.nodes.plan import make_plan
from gfm_ros.observe.pipeline import observe_all
from gfm_ros.store.store import Store, time_limit
from simulation.pans import pan
from support import ROOT, gfm, renders, seen


@pytest.fixture
def new_season(tmp_path, monkeypatch):
    def start(machine="UTC", **options):
        monkeypatch.setattr("gfm_ros.store.store.machine_zone", lambda: machine)
        return Season(tmp_path / "new.db", crop="torreya", **options)

    return start


@pytest.fixture
def lines(tmp_path):
    def write(*times, stage="mature"):
        found = [{"box": [0, 0, 9, 9], "stage": stage}]
        records = [{"source": "a.jpg", "time": time, "tree": "T1", "detections": found} for time in times]
        path = tmp_path / f"{stage}.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return path

    return write


def times(rows):
    return [row["time"] for row in rows]


@pytest.mark.parametrize(
    ("text", "minutes"), [("+08:00", 480), ("+0530", 330), ("UTC+8", 480), ("-03:30", -210), ("UTC-03:30", -210)]
)
def test_an_offset_is_a_zone(text, minutes):
    zone = parse_zone(text)
    assert zone.utcoffset(None) == parse_zone(str(zone)).utcoffset(None) == timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["+25:00", "+08:60", "08:00"])
def test_an_impossible_offset_is_refused(text):
    with pytest.raises(ConfigError, match="not a time zone"):
        parse_zone(text)


@pytest.mark.parametrize(
    ("machine", "offset", "zone"),
    [("UTC", "+05:30", "+05:30"), ("Europe/Helsinki", "+03:00", "Europe/Helsinki"), ("Asia/Tokyo", "+08:00", "+08:00")],
)
def test_the_first_real_offset_settles_the_zone(new_season, lines, machine, offset, zone):
    with new_season(machine) as season:
        assert season.survey(lines("2027-04-07T09:00Z", "2027-04-08T09:00")).notes == []
        assert str(season.timezone) == machine
        (note,) = season.survey(lines(f"2027-04-09T07:00{offset}")).notes
        assert f"time zone is {zone}," in note
        assert times(season.visits())[1:] == [f"2027-04-08T09:00:00{offset}", f"2027-04-09T07:00:00{offset}"]
        assert season.survey(lines("2027-04-10T09:00-05:00")).notes == []
    with Season(season.path) as again:
        assert str(again.timezone) == zone


def test_a_zone_that_was_given_stays_even_if_it_is_the_machines(new_season, lines):
    new_season().close()
    with new_season(timezone="UTC") as season:
        season.survey(lines("2027-04-09T07:00+08:00"))
        assert times(season.visits()) == ["2027-04-08T23:00:00+00:00"]


def test_a_refused_file_leaves_the_zone_alone(new_season, lines):
    with new_season() as season:
        with pytest.raises(ModelError):
            season.survey([lines("2027-04-09T07:00+08:00"), lines("2027-04-09T08:00+08:00", stage="ripe")])
        assert str(season.timezone) == "UTC"


def test_a_new_zone_keeps_instants_and_wall_clocks_and_regroups_the_visits(new_season, lines, tmp_path):
    (tmp_path / "counts.csv").write_text("tree,date,immature,mature,overripe\nT1,2027-04-13,1,2,3\n")
    with new_season(timezone="UTC") as season:
        season.survey(lines("2027-04-08T22:00Z", "2027-04-09T02:00Z", "2027-04-10T20:00", None), date="2027-04-12")
        season.survey(tmp_path / "counts.csv")
        season.record_collection("T1", at="2027-04-14T20:00")
        season.record_collection("T1", at="2027-04-15T20:00Z")
        season.set_state("T1", "closed", at="2027-04-17T20:00")
        before = season.visits()
        assert len(before) == 5

        gfm("correct", "--store", season.path, "--timezone", "+08:00")
        assert [(row["date"], row["time"][11:], row["mature"]) for row in season.visits()] == [
            ("2027-04-09", "10:00:00+08:00", 2),
            ("2027-04-10", "20:00:00+08:00", 1),
            ("2027-04-12", "12:00:00+08:00", 1),
            ("2027-04-13", "12:00:00+08:00", 2),
        ]
        assert times(season.collections()) == ["2027-04-14T20:00:00+08:00", "2027-04-16T04:00:00+08:00"]
        with closing(Store(season.path)) as store:
            assert store.corrections.states(time_limit(None))["T1"][1] == from_iso("2027-04-17T20:00+08:00")

        Season(season.path, timezone=timezone.utc).close()
        assert season.visits() == before


def test_the_same_shoots_count_once_for_each_day_of_the_new_zone(new_season, detector):
    strip, cones = renders(2)
    video = list(observe_all(pan(strip, 640, tree="T1", step=40), detector))
    new_season().close()
    with new_season(timezone="UTC") as season, closing(Store(season.path)) as store:
        for start in ("2027-04-08T22:00Z", "2027-04-09T05:00Z"):
            shift = from_iso(start) - video[0].capture.time
            captures = [
                replace(each.capture, id=start + each.capture.id, time=each.capture.time + shift) for each in video
            ]
            frames = [replace(each, capture=capture) for each, capture in zip(video, captures, strict=True)]
            Recorder(ObjectCounter(store)).record_all(frames)
        before = season.visits()
        Season(season.path, timezone="Asia/Shanghai").close()
        assert [row["found"] for row in season.visits()] == [pytest.approx(cones, rel=0.1)]
        Season(season.path, timezone="UTC").close()
        assert season.visits() == before
        assert len(before) == 2


def test_a_running_recorder_follows_a_change_of_zone(store, counter):
    recorder = Recorder(counter)
    Season(store.path, timezone="-05:00").close()
    assert recorder.record(seen((1, 0, 0), time=datetime(2027, 4, 8, 9))).time == from_iso("2027-04-08T09:00-05:00")


@pytest.mark.parametrize("name", ["store-1.db", "store-2.db"])
@pytest.mark.parametrize("time", [datetime(2027, 4, 4, 12), None])
def test_an_old_store_keeps_its_instants_until_its_photos_are_surveyed_again(tmp_path, name, time):
    copy = tmp_path / name
    shutil.copy(ROOT / "test/released" / name, copy)
    with closing(Store(copy)) as store:
        assert not store.adopt_zone(from_iso("2027-04-04T09:00-05:00"))
        instants = [frame[:2] for frame in store.frames.times()]
    with closing(Store(copy, timezone="+05:30")) as store:
        counter = ObjectCounter(store)
        assert read_visits(counter)
        assert [frame[:2] for frame in store.frames.times()] == instants
        frame = store.frames.get(instants[0][0]).observation
        Recorder(counter, day=date(2027, 4, 4)).needs_detection(replace(frame.capture, time=time), frame.model)
    with closing(Store(copy, timezone="UTC")) as store:
        assert store.frames.get(frame.capture.id).time == to_microseconds(from_iso("2027-04-04T12:00Z"))


@pytest.mark.parametrize("arguments", [{}, {"role": "ground"}, {"source": "/image", "model": "torreya-sim"}])
def test_nodes_that_are_given_no_zone_are_not_told_one(new_season, tmp_path, arguments):
    with new_season("America/Lima") as season:
        parameters = make_plan({"store": str(season.path), **arguments}, tmp_path).parameters
    assert parameters["timezone"] == ""
    with closing(Store(season.path)) as store:
        assert str(store.zone) == "America/Lima"
        assert store.adopt_zone(from_iso("2027-04-04T09:00+08:00"))
