"""A stored season, as `Season.status` judges it."""

import pytest

from gfm_ros import Season
from gfm_ros.counting.recorder import Recorder
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.monitor import Monitor
from gfm_ros.maturity.overview import Overview
from support import day, seen

EARLY, APPROACHING, OPEN, CLOSED = (95, 5, 0), (70, 30, 0), (30, 70, 0), (0, 20, 80)


def visit(counter, tree, counts_by_day):
    Recorder(counter).record_all(seen(counts, tree, day(number)) for number, counts in counts_by_day.items())


def test_an_empty_season_has_no_trees(orchard):
    assert orchard.status() == []


@pytest.mark.parametrize("days_ahead", [3, 30, 365])
def test_a_photo_from_a_clock_that_is_ahead_harms_nothing(counter, days_ahead):
    for tree in ("T1", "T2", "T3"):
        visit(counter, tree, {0: EARLY, 2: APPROACHING, 4: OPEN})
    before = Overview(counter, day(4))
    visit(counter, "T1", {4 + days_ahead: CLOSED})
    after = Overview(counter, day(4))
    assert [tree.status for tree in after.trees] == [tree.status for tree in before.trees]
    assert (before.dated_ahead, after.dated_ahead) == ([], ["T1"])


@pytest.mark.parametrize("now", [-200, 1, 2.5, 3.7])
def test_a_season_whose_clock_is_ahead_is_judged_at_its_last_visit(counter, now):
    visit(counter, "T1", {0: EARLY, 2: APPROACHING, 4: OPEN})
    assert Overview(counter, day(now)).trees[0].status.state is State.OPEN


def test_a_replays_clock_does_not_follow_a_stray_frame(counter):
    monitor = Monitor(counter)
    for number in range(6):
        monitor.observe(seen(OPEN, f"T{number}", day(number / 100)))
    monitor.observe(seen(EARLY, "T0", day(365)))
    monitor.finish()
    assert monitor.now == day(0.05)
    assert {update.status.state for update in monitor.orchard()} == {State.OPEN}


def test_the_coming_season_is_forecast_from_the_last_before_any_visit(counter, orchard):
    visit(counter, "T1", {0: EARLY, 2: APPROACHING, 4: OPEN})
    (tree,) = orchard.status(day(350))
    assert (tree.state, tree.chance) == ("unknown", None)
    assert tree.opens["earliest"] < day(368).isoformat() < tree.opens["latest"]


def test_a_collected_tree_stays_off_the_list_until_its_next_flush_or_season(counter, orchard):
    visit(counter, "T1", {0: OPEN, 2: (10, 80, 10)})
    orchard.record_collection("T1", 2.5, day(1))
    assert orchard.status(day(0.5))[0].advice == "collect"
    (tree,) = orchard.status(day(2))
    assert (tree.state, tree.advice, tree.collected, tree.amount) == ("open", "done", day(1).isoformat(), 2.5)

    visit(counter, "T1", {4: (100, 0, 0), 6: APPROACHING, 8: OPEN, 365: OPEN})
    assert [orchard.status(day(number))[0].advice for number in (8, 365)] == ["collect", "collect"]
    orchard.clear_collection("T1")
    assert orchard.status(day(2))[0].advice == "collect"


def test_one_odd_shoot_neither_starts_a_flush_nor_undoes_a_collection(counter, orchard):
    for tree in ("collected", "weekly"):
        visit(counter, tree, {0: (280, 20, 0), 2: (200, 100, 0), 4: (60, 235, 5)})
    orchard.record_collection("collected", at=day(4.1))
    visit(counter, "collected", {5: (20, 0, 0)})
    visit(counter, "weekly", {8.1: (20, 0, 0)})
    collected, weekly = orchard.status(day(8.1))
    assert (collected.advice, weekly.revisit) == (
        "done",
        "the visit of 04-09 looked less ripe than its other visits allow",
    )


def test_a_tree_with_nothing_on_it_gets_no_forecast(counter, orchard):
    for tree in ("T1", "T2", "T3"):
        visit(counter, tree, {0: EARLY, 2: APPROACHING, 4: OPEN})
    visit(counter, "bare", {4: (0, 0, 0)})
    bare = orchard.status(day(4))[-1]
    assert (bare.tree, bare.opens, bare.closes, bare.revisit_value) == ("bare", None, None, 0)


def test_revisits_are_ranked_by_what_they_could_change(counter, orchard):
    visit(counter, "far", {0: (100, 0, 0)})
    visit(counter, "near", {0: (80, 20, 0)})
    visit(counter, "odd", {4: (90, 200, 10), 5: (0, 0, 20)})
    visit(counter, "fine", {5: OPEN})
    summary = orchard.summary(day(5))
    trees = {tree["tree"]: tree for tree in summary["trees"]}
    assert summary["revisits"][0] == "near"
    assert set(summary["revisits"]) == {"near", "far", "odd"}
    assert (trees["odd"]["advice"], trees["odd"]["misfits"]) == ("collect", [day(5).isoformat()])


def test_a_state_set_by_hand_outlasts_a_glimpse_but_not_a_visit(counter, orchard):
    visit(counter, "T1", {0: APPROACHING, 2: (3, 0, 0), 3: OPEN})
    orchard.set_state("T1", "closed", at=day(1))
    assert [(each.state, each.chance) for each in orchard.status(day(2))] == [("closed", 0)]
    assert orchard.status(day(3))[0].state == "open"


def test_hand_counts_alone_make_a_season(tmp_path):
    rows = ["tree,date,immature,mature,overripe", "T1,2027-04-01,90,10,0", "T1,2027-04-03,70,30,0"]
    (tmp_path / "counts.csv").write_text("\n".join(rows))
    with Season(tmp_path / "hand.db", crop="torreya", timezone="UTC") as season:
        season.survey(tmp_path / "counts.csv")
        (tree,) = season.status("2027-04-03")
    assert (tree.tree, tree.state, tree.opens["likely"][:10]) == ("T1", "approaching", "2027-04-04")


def test_a_report_draws_a_collected_tree_as_closed(counter, orchard, tmp_path):
    visit(counter, "T1", {0: OPEN})
    orchard.record_collection("T1", 1.5, day(0.1))
    page = orchard.report(tmp_path / "report", at=day(0.2)).read_text()
    assert f'<use href="#s{State.CLOSED.value}" x=' in page
    assert "Collected<dd>04-01 11:24 · 1.5" in page


def test_a_replay_is_not_judged_at_the_time_of_a_stored_photo_from_next_year(counter):
    visit(counter, "T1", {365: EARLY})
    monitor = Monitor(counter)
    monitor.observe(seen(OPEN, "T1", day(0)))
    assert monitor.finish()[-1].status.state is State.OPEN


def test_a_slip_in_a_hand_counts_year_is_named_and_harms_nothing(orchard, tmp_path):
    rows = [f"T{number},2027-04-01,30,70,0" for number in range(4)]
    (tmp_path / "counts.csv").write_text(
        "\n".join(["tree,date,immature,mature,overripe", *rows, "T0,2072-04-01,99,1,0"])
    )
    result = orchard.survey(tmp_path / "counts.csv")
    assert result.latest.year == 2027
    assert "counts.csv:6 is dated far from the rest" in result.notes[0]
    assert {tree.status.state for tree in orchard.overview(day(1), until=day(36500)).trees} == {State.OPEN}
