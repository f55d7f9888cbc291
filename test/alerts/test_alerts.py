from contextlib import closing
from datetime import timedelta

from gfm_ros.alerts.alerts import RAIN, Announcer
from gfm_ros.core.tree import Tree
from gfm_ros.core.weather import Hour
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.monitor import Monitor
from gfm_ros.store.store import Store
from gfm_ros.weather.record import store_hours
from support import day, seen

EARLY, APPROACHING, OPEN, CLOSING, CLOSED = (99, 1, 0), (70, 30, 0), (30, 70, 0), (5, 65, 30), (0, 30, 70)


def alerts(store, observations):
    monitor = Monitor(Recorder(store))
    updates = monitor.orchard()
    for observation in observations:
        updates += monitor.observe(observation) + monitor.progress()
    announcer, settled = Announcer(store), [update.status for update in updates + monitor.settle() if update.settled]
    raised = [alert for status in settled for alert in announcer.announce(status, status.seen or day(0))]
    return [f"{alert.block} {'rain' if alert.kind == RAIN else State(alert.kind).label}".strip() for alert in raised]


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
    assert Announcer(store).announce(monitor.settle()[0].status, day(0))[0].text == (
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


def test_a_new_flush_is_announced_afresh(store):
    assert alerts(store, season(OPEN, CLOSED, EARLY, APPROACHING, OPEN)) == ["open", "closed", "approaching", "open"]


def test_a_window_opens_as_time_passes_without_a_frame(store):
    for _ in range(50):
        for each in season((18, 2, 0), (16, 4, 0), (13, 7, 0)):
            Recorder(store).record(each)
    monitor, announcer = Monitor(Recorder(store)), Announcer(store, Translator("zh"))
    (update,) = monitor.tick(day(5.5))
    (alert,) = announcer.announce(update.status, day(5.5))
    assert alert.text.startswith("树号 T1：窗口期已到，请立即采集花粉。")


def test_a_block_follows_half_of_its_trees_and_does_not_waver(store):
    names = ["T1", "T2", "T3", "T4"]
    rounds = [
        [EARLY] * 4,
        [OPEN, *[EARLY] * 3],
        [OPEN, OPEN, EARLY, EARLY],
        [OPEN, APPROACHING, EARLY, EARLY],
        [OPEN] * 4,
    ]
    frames = [
        seen(counts, name, day(n)) for n, row in enumerate(rounds) for name, counts in zip(names, row, strict=True)
    ]
    with closing(Store(store.database.path, crop=store.crop, trees=dict.fromkeys(names, Tree(block="east")))) as listed:
        said = [each for each in alerts(listed, frames) if each.startswith("east")]
        assert said[-1] == "east open"
        assert len(set(said)) == len(said)
        assert alerts(listed, frames) == []


def test_rain_on_a_window_is_announced_once_and_only_there(store):
    store_hours(store, [Hour(day(1.5), rain=3.0)], measured=False)
    frames = [seen(EARLY, "T1"), seen(OPEN, "T2"), seen(CLOSED, "T3"), seen(OPEN, "T2", day(1))]
    assert alerts(store, frames) == ["open", "rain", "closed"]


def test_two_cameras_on_two_trees_do_not_settle_each_other(store):
    monitor = Monitor(Recorder(store))
    frames = [
        seen(OPEN, f"T{n % 2}", day(0) + timedelta(seconds=5 * n), camera=f"/drone{n % 2}/image") for n in range(6)
    ]
    assert [update for each in frames for update in monitor.observe(each)] == []
    assert [update.status.tree for update in monitor.settle()] == ["T0", "T1"]
