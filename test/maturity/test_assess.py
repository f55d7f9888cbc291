"""States, as a grower meets them: one tree, visit by visit."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.visit import Visit
from gfm_ros.io.config import load_crop
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State, assess
from simulation.ripening_trials import fit
from support import day

TORREYA = load_crop("torreya")
STRAWBERRY = load_crop("strawberry")
COUNTS = st.tuples(*[st.integers(0, 300)] * 3)


def judged(counts_by_day, now=None, crop=TORREYA):
    """Each visit is one frame."""
    visits = [Visit(day(number), 1, counts, sum(counts)) for number, counts in counts_by_day.items()]
    (history,) = fit({"T1": visits}, crop)
    return assess(history, crop, visits[-1].time if now is None else day(now), Translator())


def states(counts_by_day):
    """The state at each visit, from the visits so far."""
    visits = list(counts_by_day.items())
    return [judged(dict(visits[: last + 1])).state.label for last in range(len(visits))]


@pytest.mark.parametrize(
    ("counts", "state"),
    [
        ((0, 0, 0), State.UNKNOWN),
        ((19, 0, 0), State.UNKNOWN),
        ((20, 0, 0), State.EARLY),
        ((80, 20, 0), State.APPROACHING),
        ((9, 11, 0), State.APPROACHING),
        ((2, 18, 0), State.OPEN),
        ((30, 70, 0), State.OPEN),
        ((5, 65, 30), State.CLOSING),
        ((0, 30, 70), State.CLOSED),
    ],
)
def test_one_visit_gives_a_state_at_once_if_it_is_clear(counts, state):
    assert judged({0: counts}).state is state


def test_the_chance_grows_with_the_evidence():
    chances = [judged({0: (8 * scale, 12 * scale, 0)}).chance for scale in (1, 5, 25)]
    assert 0.6 < chances[0] < chances[1] < chances[2] <= 1
    assert judged({0: (100, 0, 0)}).chance == 0
    assert judged({0: (5, 5, 0)}).chance is None


def test_a_crop_that_ends_at_its_target_never_closes():
    status = judged({0: (30, 10), 2: (10, 30), 4: (0, 40)}, crop=STRAWBERRY)
    assert (status.state, status.closes) == (State.OPEN, None)


def test_a_bed_that_stays_under_the_threshold_does_not_open_by_forecast():
    assert judged(dict.fromkeys(range(0, 20, 2), (60, 40)), 21, STRAWBERRY).state is State.APPROACHING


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
    status = judged({0: counts}, now)
    assert (status.state, status.counts) == (state, counts)


def test_a_window_opens_between_visits():
    visits = {0: (900, 100, 0), 2: (700, 300, 0)}
    assert [judged(visits, now).state for now in (2.5, 5.5)] == [State.APPROACHING, State.OPEN]


def test_one_shoot_never_opens_a_tree_by_forecast_but_calls_for_a_look():
    status = judged({0: (9, 11, 0)}, 2.5)
    assert (status.state, status.revisit) == (
        State.APPROACHING,
        "it is probably open by now, but no visit has shown it",
    )


def test_a_glimpse_does_not_undo_a_visit_nor_keep_it_fresh():
    visits = {0: (50, 150, 0), 1: (3, 0, 0)}
    status = judged(visits)
    assert (status.state, status.counts, status.revisit) == (State.OPEN, (3, 0, 0), "")
    assert judged(visits, 4.5).state is State.UNKNOWN


def test_small_visits_add_up():
    assert states({0: (1, 11, 0), 1: (1, 11, 0)}) == ["unknown", "open"]


@pytest.mark.parametrize(
    ("shoot", "how"), [((0, 0, 20), "riper"), ((0, 5, 15), "riper"), ((20, 0, 0), "less ripe")], ids=str
)
def test_one_shoot_does_not_override_yesterdays_300_and_is_flagged(shoot, how):
    status = judged({0: (90, 200, 10), 1: shoot})
    assert (status.state, status.revisit) == (
        State.OPEN,
        f"the visit of 04-02 looked {how} than its other visits allow",
    )
    status = judged({0: (90, 200, 10), 1: shoot, 2: (40, 230, 30)})
    assert (status.state, status.revisit) == (State.OPEN, "")


def test_two_visits_that_contradict_each_other_are_both_named():
    assert judged({0: (0, 4, 56), 2: (60, 0, 0)}).revisit == "the visits of 04-01 and 04-03 cannot both be right"


def test_a_misfiled_visit_of_any_size_is_outvoted():
    visits = {0: (95, 5, 0), 2: (75, 25, 0), 3: (0, 10, 90), 5: (35, 65, 0)}
    assert states(visits) == ["early", "approaching", "approaching", "open"]


@pytest.mark.parametrize("low", [8, 9, 10])
@pytest.mark.parametrize("days_apart", [1, 2])
def test_a_tree_on_the_threshold_does_not_flap(low, days_apart):
    ripe = [low + (number % 2) * (22 - 2 * low) for number in range(9)]
    found = states({days_apart * number: (21 - count, count, 0) for number, count in enumerate(ripe)})
    assert found == sorted(found, key=["approaching", "open"].index)


def test_an_open_tree_stays_open_through_a_visit_that_leaves_it_in_the_balance():
    assert states({0: (7, 23, 0), 1: (55, 45, 0)}) == ["open", "open"]
    assert states({0: (16, 14, 0), 1: (46, 54, 0)}) == ["approaching", "approaching"]


def test_a_window_that_fell_between_visits_is_missed():
    assert judged({0: (90, 10, 0), 10: (0, 20, 80)}).missed
    assert not judged({0: (90, 10, 0), 4: (30, 70, 0), 10: (0, 20, 80)}).missed
    assert not judged({10: (0, 20, 80)}).missed


def test_the_opening_lies_midway_between_mirrored_visits():
    opens = judged({0: (800, 200, 0), 2: (200, 800, 0)}).opens
    assert abs(opens.likely - day(1)) < timedelta(hours=2)
    assert day(0.5) < opens.earliest < opens.likely < opens.latest < day(1.5)


def test_no_time_is_given_before_anything_has_begun():
    assert judged({0: (99, 1, 0), 2: (98, 2, 0)}).opens is None


def test_objects_in_one_frame_say_less_than_as_many_apart():
    low, high = Visit(day(0), 4, (50, 50, 0), 1).intervals(0.05)[0]
    assert (low, high) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert Visit(day(0), 4, (50, 50, 0), 100).intervals(0.05)[0][0] < 0.3


@pytest.mark.filterwarnings("error")
@given(st.lists(COUNTS, min_size=1, max_size=12), st.floats(0, 10), st.floats(0.01, 1), st.floats(0.01, 1))
def test_any_season_gives_a_consistent_status(counts, later, opens_at, closes_at):
    crop = TORREYA.model_copy(update={"opens_at": opens_at, "closes_at": closes_at})
    status = judged({2 * number: each for number, each in enumerate(counts)}, 2 * len(counts) + later, crop)
    assert (status.shares is None) == (status.intervals is None) == (sum(counts[-1]) == 0)
    for share, (low, high) in zip(status.shares or (), status.intervals or (), strict=True):
        assert 0 <= low <= share <= high <= 1
    for window in filter(None, (status.opens, status.closes)):
        assert window.earliest <= window.likely <= window.latest
    if status.opens and status.closes:
        assert status.opens.earliest <= status.closes.earliest
    assert bool(status.reason) == (status.state is State.UNKNOWN)
    assert 0 <= (status.chance or 0) <= 1
    assert 0 <= status.revisit_value <= 1
