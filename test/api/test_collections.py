import math
from datetime import datetime

import pytest

from gfm_ros import ConfigError, Season
from gfm_ros.core.times import to_microseconds
from gfm_ros.core.tree import Tree
from gfm_ros.core.visit import Collection
from support import ZONE, day, gfm


@pytest.fixture
def orchard(store):
    with Season(store.path, trees={"T2": Tree(), "T10": Tree()}) as season:
        yield season


def records(season):
    return [(row["tree"], row["date"], row["amount"]) for row in season.collections()]


def test_a_tree_has_one_collection_a_local_day_and_the_latest_is_taken_back(orchard, store):
    orchard.record_collection("T10", at=day(0))
    orchard.record_collection("T2", 3, at="2027-04-20")
    orchard.record_collection("T2", 1, at="2027-04-02T15:00")
    orchard.record_collection("T2", 0, at="2027-04-01T23:00Z")
    assert records(orchard) == [("T2", "2027-04-02", 0), ("T2", "2027-04-20", 3), ("T10", "2027-04-01", None)]
    assert store.corrections.collections(to_microseconds(day(5))) == {
        "T2": [Collection(datetime(2027, 4, 2, 7, tzinfo=ZONE), 0)],
        "T10": [Collection(day(0), None)],
    }
    assert [row["time"] for row in orchard.collections(at="2027-04-01")] == ["2027-04-01T09:00:00+08:00"]
    orchard.clear_collection("T2")
    assert records(orchard) == [("T2", "2027-04-02", 0), ("T10", "2027-04-01", None)]


@pytest.mark.parametrize(
    "mistake",
    [*({"amount": each} for each in (-1, math.nan, math.inf, "3 kg")), {"tree": "T3"}, {"at": "9999-12-31"}],
)
def test_a_mistake_keeps_the_days_record(orchard, mistake):
    orchard.record_collection("T2", 2, at=day(0))
    with pytest.raises(ConfigError):
        orchard.record_collection(**{"tree": "T2", "at": day(0)} | mistake)
    assert records(orchard) == [("T2", "2027-04-01", 2)]


def test_the_command_records_and_takes_back(orchard):
    command = ("correct", "--store", orchard.path, "--tree", "T2")
    gfm(*command, "--collected", "--amount", "1.5", "--at", "2027-04-12")
    assert "--collected" in gfm(*command, "--amount", "0", code=1).stderr
    assert "leave out --at" in gfm(*command, "--collected", "--undo", "--at", "2027-04-01", code=1).stderr
    assert records(orchard) == [("T2", "2027-04-12", 1.5)]
    assert "2027-04-12" in gfm(*command, "--collected", "--undo").stdout
    assert "No collection" in gfm(*command, "--collected", "--undo", code=1).stderr
