from datetime import timedelta

from gfm_ros.orchard.recorder import Recorder
from gfm_ros.window.alerts import announce
from gfm_ros.window.assess import State
from gfm_ros.window.monitor import Monitor
from support import day, seen

EARLY, APPROACHING, OPEN, CLOSING, CLOSED = (99, 1, 0), (70, 30, 0), (30, 70, 0), (5, 65, 30), (0, 30, 70)


def alerts(store, observations):
    monitor = Monitor(Recorder(store))
    updates = monitor.orchard()
    for observation in observations:
        updates += monitor.observe(observation) + monitor.progress()
    raised = [announce(update.status, store) for update in updates + monitor.settle() if update.settled]
    return [alert.status.state.label for alert in raised if alert]


def season(*visits, start=0):
    return [seen(counts, time=day(start + number)) for number, counts in enumerate(visits)]


def test_each_step_is_announced_once_even_if_the_counts_waver(store):
    visits = season(EARLY, APPROACHING, EARLY, APPROACHING, OPEN, APPROACHING, OPEN, CLOSING, OPEN, CLOSED, CLOSED)
    assert alerts(store, visits) == ["approaching", "open", "closing", "closed"]


def test_a_step_between_visits_is_not_announced_late(store):
    assert alerts(store, season(EARLY, CLOSING, OPEN)) == ["closing"]


def test_a_restart_repeats_nothing_but_a_new_season_starts_afresh(store):
    visits = season(APPROACHING, OPEN)
    assert alerts(store, visits) == ["approaching", "open"]
    assert alerts(store, visits) == []
    assert alerts(store, season(APPROACHING, start=365)) == ["approaching"]


def test_the_first_frames_of_a_visit_raise_no_alert(store):
    assert alerts(store, [seen((0, 25, 0)), *(seen((100, 0, 0)) for _ in range(3))]) == []


def test_too_little_evidence_raises_no_alert(store):
    assert alerts(store, season((0, 19, 0))) == []


def test_the_text_says_what_to_do_in_local_time(store):
    monitor = Monitor(Recorder(store))
    monitor.observe(seen(OPEN))
    assert announce(monitor.settle()[0].status, store).text == (
        "Tree T1: the window is open, collect pollen now. Seen 04-01 09:00: 30% immature, 70% mature, 0% overripe."
    )


def test_a_tree_goes_stale_as_time_passes_and_is_updated_once(store):
    Recorder(store).record(seen(OPEN))
    monitor = Monitor(Recorder(store))
    assert monitor.tick(day(1)) == []
    assert [update.status.state for update in monitor.tick(day(9))] == [State.UNKNOWN]
    assert monitor.tick(day(10)) == []


def test_a_camera_that_never_leaves_its_tree_still_settles(store):
    monitor = Monitor(Recorder(store), dwell=timedelta(minutes=1))
    updates = [monitor.observe(seen(OPEN, time=day(0) + timedelta(seconds=20 * number))) for number in range(4)]
    assert [[each.settled for each in batch] for batch in updates] == [[], [], [], [True]]
