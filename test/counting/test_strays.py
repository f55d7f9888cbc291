import json
from datetime import timedelta

import pytest

from gfm_ros import Season
from gfm_ros.counting.batch import outlying_days
from gfm_ros.counting.recorder import Recorder
from support import day, gfm, misdated_copy, seen

SPRINGS = {365 * year + 5 * visit: 55 + 9 * year for year in range(7) for visit in range(18)}
ROUNDS = {0: 40, 2: 40, 4: 40}


@pytest.mark.parametrize(
    ("frames", "strays"),
    [
        (ROUNDS, {367: 1}),
        (ROUNDS, {-28: 1}),
        (ROUNDS, {365: 2, 367: 3}),
        (ROUNDS, {-365: 1, 34: 1, 365: 1}),
        ({0: 3}, {30: 1}),
        (SPRINGS, {365 * 20: 1}),
        (SPRINGS, {}),
        (SPRINGS | {365 * 7: 1}, {}),
        ({365 * year: 1 if year % 10 < 2 else 200 for year in range(30)}, {}),
        ({365 * year: 1 for year in range(30)}, {}),
        ({365 * year: 1 for year in range(4)} | {365 * 4: 500}, {}),
        ({0: 1, 365: 1}, {}),
        (ROUNDS | {11: 2}, {}),
        (ROUNDS | {60: 6}, {}),
        ({0: 50, 30: 50, 60: 2}, {}),
        ({}, {}),
    ],
)
def test_only_a_few_far_frames_are_strays(frames, strays):
    assert outlying_days(frames | strays) == sorted(strays)


@pytest.fixture
def lines(tmp_path):
    def write(**days):
        found = [{"box": [0, 0, 9, 9], "stage": "mature"}]
        records = [
            {"source": f"{name}.jpg", "time": day(number).isoformat(), "tree": "T1", "detections": found}
            for name, number in days.items()
        ]
        path = tmp_path / f"{''.join(days)}.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return path

    return write


def counts(season):
    assert len(season.objects()) == sum(row["found"] for row in season.visits())
    return {row["date"]: row["found"] for row in season.visits()}


@pytest.mark.parametrize("off", [366, 30, -365])
def test_a_stray_is_named_and_is_no_evidence_until_it_comes_alone(orchard, store, lines, off):
    batch, others = lines(x=off, a=0, b=0, c=2), {"2027-04-01": 2, "2027-04-03": 1}
    for _ in range(2):
        result = orchard.survey(batch)
        (note,) = result.notes
        assert f"x.jpg ({day(off):%Y-%m-%d})" in note
        assert "--redate" in note
        assert (result.latest, store.latest_time(), counts(orchard)) == (day(2), day(2), others)
    for source in (lines(x=off), batch):
        assert orchard.survey(source).notes == []
        assert counts(orchard) == others | {f"{day(off):%Y-%m-%d}": 1}


@pytest.mark.parametrize(("before", "alone"), [(0, False), (1, False), (1, True), (2, True)])
def test_redating_gives_a_stray_its_day_for_good(orchard, store, lines, before, alone):
    batch, stray = lines(a=0, b=0, c=2, x=366), lines(x=366)
    for source in [batch, stray][:before]:
        orchard.survey(source)
    noon = day(3) + timedelta(hours=3)
    assert orchard.survey(stray if alone else batch, date="2027-04-04", redate=True).latest == noon
    result = orchard.survey(batch)
    assert (result.notes, result.latest, store.latest_time()) == ([], noon, noon)
    assert counts(orchard) == {"2027-04-01": 2, "2027-04-03": 1, "2027-04-04": 1}


def test_a_folder_that_grows_loses_no_frame(orchard, lines):
    orchard.survey(lines(a=-60))
    assert orchard.survey(lines(a=-60, b=0, c=0, d=0, e=0, f=0, g=0)).notes == []
    assert orchard.survey(lines(b=0, c=0, d=0, h=40)).notes
    orchard.survey(lines(b=0, c=0, d=0, h=40, i=40))
    assert counts(orchard) == {"2027-01-31": 1, "2027-04-01": 6, "2027-05-11": 2}


def test_an_interrupted_batch_is_judged_when_it_is_run_again(store, counter):
    frames = [seen((1, 0, 0), time=day(number)) for number in (366, 0, 0, 1)]
    Recorder(counter).record(frames[0])
    recorder = Recorder(counter)
    recorder.record_all(frames)
    assert (recorder.finish_batch(), recorder.finish_batch(), store.latest_time()) == (True, False, day(1))


def test_the_latest_time_of_a_replay_waits_for_a_jump_to_be_borne_out(counter):
    recorder, latest = Recorder(counter), []
    for number in (0, 0, 0, 366, 1, 367):
        recorder.record(seen((1, 0, 0), time=day(number)))
        latest.append(recorder.latest)
    assert latest == [day(number) for number in (0, 0, 0, 0, 1, 367)]


def test_a_photo_with_a_wrong_clock_from_the_command_line(photos, tmp_path):
    photo = misdated_copy(photos, tmp_path / "in")
    options = ("--model", "torreya-sim", "--store", tmp_path / "s.db")
    done = gfm("survey", tmp_path / "in", *options)
    assert "2027-04-06/T1/001.jpg (2028-04-06)" in done.stderr
    assert "at 2027-04-06" in done.stdout
    with Season(tmp_path / "s.db") as season:
        assert [row["frames"] for row in season.visits()] == [2, 1, 2, 2]
        gfm("survey", photo, *options, "--date", "2027-04-06", "--redate")
        assert [row["frames"] for row in season.visits()] == [2, 2, 2, 2]
