from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.tree import Tree
from gfm_ros.core.visit import Visit
from gfm_ros.io.config import load_crop
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import History, State, assess
from gfm_ros.maturity.cycles import current_cycle
from gfm_ros.maturity.forecast import Crossing
from support import day

TORREYA = load_crop("torreya")
COUNTS = st.tuples(*[st.integers(0, 300)] * 3)


def visit(number, counts, crowding=1):
    return Visit(day(number), 4, tuple(counts), crowding)


def judged(visits, now=None, crop=TORREYA):
    cycle, _ = current_cycle(visits, crop)
    windows = []
    for stage in (1, 2):
        (crossing := Crossing(stage, 0.5, crop.likeness)).learn([cycle])
        windows += crossing.predict([cycle])
    history = History("T1", Tree(), visits[-1] if visits else None, tuple(cycle), *windows)
    return assess(history, crop, day(now) if now is not None else visits[-1].time, Translator())


@pytest.mark.parametrize(
    ("counts", "state"),
    [
        ((0, 0, 0), State.UNKNOWN),
        ((19, 0, 0), State.UNKNOWN),
        ((20, 0, 0), State.EARLY),
        ((80, 14, 0), State.APPROACHING),
        ((51, 49, 0), State.APPROACHING),
        ((50, 40, 10), State.OPEN),
        ((5, 70, 25), State.CLOSING),
        ((0, 50, 50), State.CLOSED),
    ],
)
def test_states(counts, state):
    assert judged([visit(0, counts)]).state is state


def test_an_unseen_tree_is_unknown():
    status = judged([], now=0)
    assert (status.state, status.counts, status.shares) == (State.UNKNOWN, (0, 0, 0), None)


def test_a_crop_that_ends_at_its_target_never_closes():
    status = judged([visit(0, (30, 10)), visit(2, (10, 30)), visit(4, (0, 40))], crop=load_crop("strawberry"))
    assert (status.state, status.closes) == (State.OPEN, None)


@pytest.mark.parametrize(
    ("counts", "now", "state"),
    [
        ((90, 0, 0), 4, State.EARLY),
        ((90, 0, 0), 5, State.UNKNOWN),
        ((0, 0, 90), 30, State.CLOSED),
        ((0, 0, 90), 365, State.UNKNOWN),
    ],
)
def test_old_evidence_says_nothing_except_that_the_window_closed(counts, now, state):
    status = judged([visit(0, counts)], now)
    assert (status.state, status.counts) == (state, counts)


def test_a_window_opens_between_visits_once_its_whole_range_has_passed():
    visits = [visit(0, (900, 100, 0)), visit(2, (650, 350, 0))]
    assert [judged(visits, now).state for now in (2.5, 4)] == [State.APPROACHING, State.OPEN]


def test_the_opening_lies_midway_between_mirrored_visits():
    opens = judged([visit(0, (80, 20, 0)), visit(2, (20, 80, 0))]).opens
    assert abs(opens.likely - day(1)) < timedelta(hours=1)
    assert day(0.5) < opens.earliest < opens.likely < opens.latest < day(1.5)


@pytest.mark.parametrize(
    "visits",
    [
        [visit(0, (60, 40, 0))],
        [visit(0, (99, 1, 0)), visit(2, (98, 2, 0))],
        [visit(0, (70, 30, 0)), visit(2, (72, 28, 0))],
        [visit(-365, (90, 10, 0)), visit(0, (40, 60, 0))],
    ],
)
def test_no_time_is_given_where_the_visits_cannot_say(visits):
    assert judged(visits).opens is None


def test_objects_in_one_frame_say_less_than_as_many_apart():
    low, high = visit(0, (50, 50, 0)).intervals(0.05)[0]
    assert (low, high) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert visit(0, (50, 50, 0), crowding=100).intervals(0.05)[0][0] < 0.3


@given(st.lists(COUNTS, min_size=1, max_size=12), st.floats(0, 10))
def test_any_season_gives_a_consistent_status(seasons, later):
    status = judged(
        [visit(2 * n, counts, 1 + sum(counts) / 4) for n, counts in enumerate(seasons)], 2 * len(seasons) + later
    )
    assert (status.shares is None) == (status.intervals is None) == (sum(seasons[-1]) == 0)
    for share, (low, high) in zip(status.shares or (), status.intervals or (), strict=True):
        assert 0 <= low <= share <= high <= 1
    for window in filter(None, (status.opens, status.closes)):
        assert window.earliest <= window.likely <= window.latest
    assert bool(status.reason) == (status.state is State.UNKNOWN)
