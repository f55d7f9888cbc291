"""The posterior: its accuracy, and what each tree borrows from the others, the weather and earlier seasons."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from gfm_ros.core.visit import Visit
from gfm_ros.io.config import load_crop
from gfm_ros.maturity.cycles import Cycle, earlier_seasons, flushes
from gfm_ros.maturity.model import RipeningModel
from gfm_ros.weather.thermal_time import ThermalTime
from simulation.ripening import ripen
from simulation.ripening_trials import score_forecasts, score_openings
from support import ZONE, day

TORREYA = load_crop("torreya")
PITAYA = load_crop("pitaya")
YEAR = 365


def tree(opens, days):
    """Exact counts from a normal curve."""
    ripe = [round(200 * norm.cdf(number, opens, 2)) for number in days]
    return [Visit(day(number), 8, (200 - count, count, 0), 25) for number, count in zip(days, ripe, strict=True)]


def model_of(trees, clock=None, **options):
    cycles = {name: Cycle(tuple(visits)) for name, visits in trees.items()}
    return RipeningModel(TORREYA, clock or ThermalTime(), ZONE, cycles, **options)


def opening(model, name):
    """The range, in days."""
    times = model.beliefs[name].opening.range
    return [(time - day(0)) / timedelta(days=1) for time in (times.earliest, times.likely, times.latest)]


def test_curves_that_are_not_the_models_own():
    orchards = [ripen(shape, seed=60) for shape in ("Weibull", "late rush", "two waves", None)]
    coming, past = score_forecasts(orchards, TORREYA)
    assert coming.given > 0.98
    assert (coming.error < 0.6, past.error < 0.3) == (True, True)
    assert 0.7 < coming.covered < 0.9
    assert 0.7 < past.covered < 0.9


def test_trees_open_on_time_though_some_visits_are_misfiled():
    options = {"objects": 60, "frames": 1, "likeness": 0, "days_apart": (2, 2), "misfiled": 0.05}
    score = score_openings([ripen("normal", seed=seed, **options) for seed in (60, 61, 62)], TORREYA)
    assert score.within_a_day > 0.84
    assert score.far_too_early <= 2
    assert score.never == 0


def test_a_tree_seen_once_borrows_the_orchards_pace():
    alone = opening(model_of({"once": tree(8, [6])}), "once")
    others = {str(number): tree(3 + number / 2, range(0, 8, 2)) for number in range(10)}
    earliest, _, latest = opening(model_of(others | {"once": tree(8, [6])}), "once")
    assert earliest < 8 < latest
    assert latest - earliest < (alone[2] - alone[0]) / 2


def test_a_tree_that_was_never_seen_follows_its_block():
    trees = {}
    for block, opens in (("low", 4), ("high", 10)):
        trees |= {f"{block} {n}": tree(opens + (n - 4) / 4, range(0, 14, 2)) for n in range(8)} | {f"{block} new": []}
    model = model_of(trees, blocks={name: name.split()[0] for name in trees})
    assert opening(model, "low new")[1] == pytest.approx(4, abs=0.7)
    assert opening(model, "high new")[1] == pytest.approx(10, abs=0.7)


def test_a_clearly_ripe_tree_is_believed_though_no_other_has_begun():
    model = model_of({str(number): tree(30, [0, 2, 4]) for number in range(60)} | {"odd": tree(2.5, [4])})
    assert model.beliefs["odd"].opening.has_happened(day(4).timestamp())


def test_a_tree_that_was_early_last_year_is_early_again_and_the_season_moves_all():
    usual = {str(number): 2.0 * number for number in range(10)}
    last_year = {name: tree(opens - YEAR, range(-YEAR - 6, -YEAR + 26, 2)) for name, opens in usual.items()}
    earlier = earlier_seasons(last_year, day(0), TORREYA)
    assert list(earlier) == [1]

    unseen = model_of(dict.fromkeys(usual, ()), earlier=earlier)
    assert opening(unseen, "8")[1] - opening(unseen, "2")[1] == pytest.approx(12, abs=1.5)
    four_days_late = model_of(
        {name: tree(opens + 4, range(0, 12, 2)) for name, opens in usual.items()}, earlier=earlier
    )
    earliest, _, latest = opening(four_days_late, "6")
    assert 12.5 < earliest < usual["6"] + 4 < latest < 20.5


def weather(temperature_on_day, first=-YEAR - 60):
    days = np.arange(first, 40, 1 / 24)
    seconds = day(0).timestamp() + 86_400 * days
    return ThermalTime(seconds, temperature_on_day(days), 5, [(seconds[0], day(-YEAR + 20).timestamp())])


def test_warm_days_ahead_bring_the_opening_forward():
    def days_left(later):
        clock = weather(lambda days: np.where(days < 4, 15.0, later))
        return opening(model_of({"T1": tree(6, [0, 2, 4])}, clock), "T1")[1] - 4

    assert days_left(25.0) / days_left(15.0) == pytest.approx(0.5, abs=0.1)


def test_a_warm_month_is_foreseen_before_any_visit():
    earlier = earlier_seasons({"T1": tree(10 - YEAR, range(-YEAR, -YEAR + 20, 2))}, day(0), TORREYA)
    usual, warm = (weather(lambda days, rise=rise: 15.0 + rise * (days > -100)) for rise in (0, 5))
    expected = [opening(model_of({"T1": []}, clock, earlier=earlier), "T1")[1] for clock in (usual, warm)]
    assert expected == pytest.approx([10, 0], abs=0.5)  # Thirty days' warmth comes in twenty.


def test_last_years_winter_does_not_set_this_years_pace():
    seconds = day(-YEAR).timestamp() + 3600 * np.arange(270 * 24)
    clock = ThermalTime(seconds, np.linspace(20, 0, len(seconds)), 5, [(seconds[0], seconds[500])])
    assert np.diff(clock.days(np.array([day(0).timestamp(), day(3).timestamp()]))) == pytest.approx(3)


def test_one_tree_is_judged_again_without_the_others_and_as_a_whole_fit_would():
    trees = {str(number): tree(5 + number / 4, range(0, 8, 2)) for number in range(20)}
    model = model_of(trees)
    untouched = model.beliefs["3"]
    trees["19"] = tree(9.75, range(0, 10, 2))
    model.update_tree("19", Cycle(tuple(trees["19"])))
    model.update_tree("new", Cycle(tuple(tree(9, [8]))))
    assert model.beliefs["3"] is untouched
    assert opening(model, "19") == pytest.approx(opening(model_of(trees), "19"), abs=0.1)
    assert opening(model, "new")[1] == pytest.approx(9, abs=0.3)


@pytest.mark.parametrize("ripe_by_day", [{0: 0, 2: 70}, {0: 70, 2: 70, 4: 70}, {0: 0, 3: 6, 14: 100}])
def test_an_orchard_of_trees_that_all_read_alike_has_no_misfits(ripe_by_day):
    visits = [Visit(day(number), 1, (100 - ripe, ripe, 0), 100) for number, ripe in ripe_by_day.items()]
    belief = model_of(dict.fromkeys(map(str, range(100)), visits)).beliefs["0"]
    assert max(belief.misfits) < 0.2
    assert belief.opening.has_happened(belief.opening.seen)


def test_a_tree_with_a_visit_every_day_of_a_season():
    assert opening(model_of({"T1": tree(60, range(119))}), "T1")[1] == pytest.approx(60, abs=0.2)


BUDS, GREEN, HALF, RIPE = (80, 20, 0, 0), (20, 70, 10, 0), (0, 30, 60, 10), (0, 5, 10, 85)


@pytest.mark.parametrize(
    ("counts", "days_apart", "collected", "lengths"),
    [
        ([BUDS, RIPE, RIPE, BUDS, GREEN], 2, [], [3, 2]),
        ([BUDS, RIPE, RIPE, BUDS], 2, [], [4]),
        ([BUDS, RIPE, RIPE, BUDS, RIPE], 2, [], [5]),
        ([BUDS, RIPE, BUDS, BUDS], 2, [], [4]),
        ([BUDS, RIPE, BUDS], 5, [], [2, 1]),
        ([BUDS, GREEN, HALF, BUDS], 5, [], [4]),
        ([BUDS, RIPE, BUDS], 2, [day(3)], [2, 1]),
        ([BUDS, RIPE, BUDS, RIPE], 2, [day(3)], [4]),
        ([BUDS, RIPE, (10, 0, 0, 0)], 2, [day(3)], [3]),
        ([BUDS, RIPE, HALF], 2, [day(3)], [2, 1]),
        ([BUDS, RIPE, RIPE, RIPE, RIPE], 2, [day(3)], [4, 1]),
    ],
)
def test_a_new_flush_takes_more_than_one_odd_visit(counts, days_apart, collected, lengths):
    visits = [Visit(day(days_apart * number), 1, each, 1) for number, each in enumerate(counts)]
    cycles = flushes(visits, PITAYA, collected)
    assert [len(cycle.visits) for cycle in cycles] == lengths
    assert [cycle.restarted for cycle in cycles] == [False, True][: len(lengths)]


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 400), max_size=7), max_size=5), st.integers(-300, 300))
def test_chances_move_with_the_calendar(orchard, shift):
    def chances(start):
        trees = {
            str(number): [Visit(day(start + 2 * n), 4, (400 - ripe, ripe, 0), 1) for n, ripe in enumerate(counts)]
            for number, counts in enumerate(orchard)
        }
        beliefs = model_of(trees).beliefs
        return [beliefs[name].opening.chance_by(day(start + 5).timestamp()) for name in trees if trees[name]]

    assert chances(shift) == pytest.approx(chances(0), abs=0.03)
