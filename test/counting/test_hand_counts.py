from datetime import datetime

import openpyxl
import pytest

from gfm_ros import ConfigError, Season, StoreError
from gfm_ros.core.tree import Tree
from gfm_ros.core.visit import Visit
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_visits
from support import ZONE, day, gfm, seen

HEADER = "tree,date,immature,mature,overripe"


@pytest.fixture
def table(tmp_path):
    def write(*rows, header=HEADER):
        path = tmp_path / "counts.csv"
        path.write_text("\n".join([header, *rows]), "utf-8")
        return path

    return write


def test_hand_counts_are_visits_of_their_own_in_time_order(orchard, table, store, counter):
    Recorder(counter).record_all([seen((5, 0, 0), time=day(0)), seen((0, 5, 0), time=day(2))])
    result = orchard.survey(table("T1,2027-04-01,30,10,0", "T2,2027-04-05 15:30,1,2,0"))
    last = datetime(2027, 4, 5, 15, 30, tzinfo=ZONE)
    visits = read_visits(counter)
    assert [visit.by_hand for visit in visits["T1"]] == [False, True, False]
    assert visits["T1"][1] == Visit(datetime(2027, 4, 1, 12, tzinfo=ZONE), 0, (30, 10, 0), 20, by_hand=True)
    assert visits["T2"] == [Visit(last, 0, (1, 2, 0), 3, by_hand=True)]
    assert (result.added, result.latest, store.latest_time(), store.known_trees()) == (2, last, last, {"T1", "T2"})
    assert list(read_visits(counter, tree="T2")) == ["T2"]
    assert list(read_visits(counter, until=day(3))) == ["T1"]
    rows = [(row["date"], row["mature"], row["frames"], row["found"], row["by_hand"]) for row in orchard.visits()]
    assert rows[:2] == [("2027-04-01", 0, 1, 5, False), ("2027-04-01", 10, 0, 0, True)]


def test_a_row_replaces_its_days_count_and_can_be_taken_back(orchard, table):
    orchard.survey(table("T1,2027-04-01,30,10,0", "T1,2027-04-02,20,20,0"))
    before = orchard.visits()
    again = orchard.survey(table("T1,2027-04-01,30,10,0", "T1,2027-04-02,20,20,0"))
    assert (again.added, again.repeated, orchard.visits()) == (0, 2, before)
    orchard.survey(table("T1,2027-04-01T23:00Z,15,25,0"))
    assert [(row["date"], row["mature"]) for row in orchard.visits()] == [("2027-04-01", 10), ("2027-04-02", 25)]
    gfm("correct", "--store", orchard.path, "--tree", "T1", "--counted", "2027-04-02", "--undo")
    assert orchard.visits() == before[:1]
    with pytest.raises(ConfigError, match="no hand count on 2027-04-02"):
        orchard.clear_hand_count("T1", "2027-04-02")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("T2,2027-04-01,1,,0", "no count"),
        ("T2,2027-04-01,1,-2,0", "whole number"),
        ("T2,2027-04-01,1,1e30,0", "too large"),
        ("T2,9999-12-31,1,2,0", "year"),
        ("T9,2027-04-01,1,2,0", "'T9' is not on the tree list"),
        ("t1,2027-04-01 16:00,1,2,0", "counted twice"),
    ],
)
def test_one_bad_row_adds_nothing(store, table, row, cause):
    with Season(store.path, trees={"T1": Tree(), "T2": Tree()}) as season:
        with pytest.raises(ConfigError, match=f"counts.csv:3: .*{cause}"):
            season.survey(table("T1,2027-04-01,30,10,0", row))
        assert season.visits() == []
        season.survey(table("t2,2027-04-01,30,10,0"))
        assert [visit["tree"] for visit in season.visits()] == ["T2"]


@pytest.mark.parametrize(
    ("header", "crop"),
    [(HEADER, "torreya"), ("树号,日期,未成熟,成熟,过熟", "torreya"), ("树号,日期,未熟,成熟,note", "strawberry")],
)
def test_a_workbook_starts_a_season_of_the_crop_that_its_headers_name(tmp_path, header, crop):
    workbook = openpyxl.Workbook()
    workbook.active.append(header.split(","))
    workbook.active.append(["T1", datetime(2027, 4, 8), 3, 4, 5])
    workbook.save(tmp_path / "counts.xlsx")
    done = gfm("survey", tmp_path / "counts.xlsx", "--store", tmp_path / "new.db", "--timezone", "Asia/Shanghai")
    assert "Hand counts: 1 added, 0 replaced, 0 already in the season." in done.stderr
    with Season(tmp_path / "new.db") as season:
        assert (season.crop.name, season.visits()[0]["time"]) == (crop, "2027-04-08T12:00:00+08:00")


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [("tree,date,a,b", [], "--crop"), (HEADER, [], "no counts"), (HEADER, ["T1,soon,1,2,3"], "not a full date")],
)
def test_a_bad_table_starts_no_store(tmp_path, table, header, rows, cause):
    assert cause in gfm("survey", table(*rows, header=header), "--store", tmp_path / "new.db", code=1).stderr
    assert not (tmp_path / "new.db").exists()


def test_hand_counts_fix_the_stages_and_are_real(orchard, table, counter):
    orchard.survey(table("T1,2027-04-01,30,10,0"))
    with pytest.raises(StoreError, match="season of torreya"):
        Season(orchard.path, crop="strawberry")
    with pytest.raises(StoreError, match="never share"):
        Recorder(counter).record(seen((1, 0, 0), simulated=True))


def test_a_simulated_season_refuses_them(orchard, table, counter):
    Recorder(counter).record(seen((1, 0, 0), simulated=True))
    with pytest.raises(StoreError, match="never share"):
        orchard.survey(table("T1,2027-04-01,30,10,0"))


def test_calibration_neither_scales_them_nor_learns_from_them(orchard, table, counter):
    counts = table(*(f"T{n},2027-04-01,{20 + 2 * n},10,0" for n in range(10)))
    orchard.survey(counts)
    with pytest.raises(ConfigError, match="no count"):
        orchard.calibrate(counts)
    Recorder(counter).record_all([seen((10 + n, 5, 0), f"T{n}") for n in range(10)])
    assert orchard.calibrate(counts).applied
    assert [(visit.counts, visit.found) for visit in read_visits(counter)["T0"]] == [
        ((20, 10, 0), 15),
        ((20, 10, 0), None),
    ]
