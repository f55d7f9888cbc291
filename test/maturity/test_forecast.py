from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.visit import Visit
from gfm_ros.io.config import load_crop
from gfm_ros.maturity.cycles import current_cycle
from gfm_ros.maturity.forecast import Crossing
from gfm_ros.weather.thermal_time import ThermalTime
from simulation.ripening import ripen
from simulation.trials import score_forecasts
from support import day


def visits(*shares, start=0, apart=2):
    counts = [(round(400 * (1 - each)), round(400 * each), 0) for each in shares]
    return [Visit(day(start + apart * n), 4, each, 1) for n, each in enumerate(counts)]


def test_curves_that_are_not_the_models_own():
    score = score_forecasts([ripen(shape, seed=30) for shape in ("Weibull", "late rush", None)], load_crop("torreya"))
    assert score.error < min(0.6, score.linear_error)
    assert 0.72 <= score.covered <= 0.9
    assert score.given > 0.7


def test_a_tree_seen_once_borrows_the_orchards_pace():
    crossing, once = Crossing(1, 0.5, 0.05), visits(0.27, start=6)
    assert crossing.predict([once]) == [None]
    crossing.learn([visits(0.12, 0.27, 0.5, 0.73, start=n / 2) for n in range(8)])
    (window,) = crossing.predict([once])
    assert window.earliest < day(8) < window.latest < window.earliest + timedelta(days=2)


def test_warm_days_ahead_bring_the_opening_forward():
    hours = np.array([day(n / 24).timestamp() for n in range(24 * 12)])

    def opening(later):
        thermal_time = ThermalTime(hours, np.where(hours < day(4).timestamp(), 15.0, later), base=5)
        return Crossing(1, 0.5, 0.05, thermal_time).predict([visits(0.09, 0.16, 0.28)])[0].likely - day(4)

    assert opening(25.0) / opening(15.0) == pytest.approx(0.5, abs=0.1)


def test_flushes_do_not_mix():
    ripe, buds = (0, 5, 10, 85), (80, 20, 0, 0)
    flushes = [Visit(day(5 * n), 1, each, 1) for n, each in enumerate([buds, ripe, buds, (20, 70, 10, 0)])]
    assert current_cycle(flushes, load_crop("pitaya")) == (flushes[2:], True)


@given(st.lists(st.lists(st.floats(0, 1), max_size=7), max_size=5), st.floats(0.01, 1), st.integers(-300, 300))
def test_ranges_are_ordered_and_move_with_the_calendar(orchard, threshold, shift):
    def forecast(start):
        (crossing := Crossing(1, threshold, 0.05)).learn(trees := [visits(*each, start=start) for each in orchard])
        return crossing.predict(trees)

    for window, moved in zip(forecast(0), forecast(shift), strict=True):
        assert bool(window) == bool(moved)
        if window:
            assert window.earliest <= window.likely <= window.latest <= window.earliest + timedelta(days=6.01)
            assert abs(moved.likely - window.likely - timedelta(days=shift)) < timedelta(minutes=5)
