from contextlib import closing
from datetime import timedelta

from gfm_ros.alerts.alerts import RAIN, Announcer
from gfm_ros.core.tree import Tree
from gfm_ros.core.weather import Hour
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.assess import State
from gfm_ros.maturity.monitor import Monitor
from gfm_ros.store.store import Store
from support import day, seen

EARLY, APPROACHING, OPEN, CLOSING, CLOSED = (99, 1, 0), (70, 30, 0), (30, 70, 0), (5, 65, 30), (0, 30, 70)


def alerts(counter, observations):
    monitor = Monitor(counter)
    updates = monitor.orchard()
    for observation in observations:
        updates += monitor.observe(observation) + monitor.progress()
    announcer, settled = Announcer(counter), [update.status for update in updates + monitor.settle() if update.settled]
    raised = [alert for status in settled for alert in announcer.announce(status, status.seen or day(0))]
    return [f"{alert.block} {'rain' if alert.kind == RAIN else State(alert.kind).label}".strip() for alert in raised]


def season(*visits, start=0):
    return [seen(counts, time=day(start + number)) for number, counts in enumerate(visits)]


def test_each_step_is_announced_once_even_if_the_counts_waver(counter):
    visits = season(EARLY, APPROACHING, EARLY, APPROACHING, OPEN, APPROACHING, OPEN, CLOSING, OPEN, CLOSED, CLOSED)
    assert alerts(counter, visits) == ["approaching", "open", "closing", "closed"]


def test_a_step_between_visits_is_not_announced_late(counter):
    assert alerts(counter, season(EARLY, CLOSING, OPEN)) == ["closing"]


def test_a_restart_repeats_nothing_but_a_new_season_starts_afresh(counter):
    visits = season(APPROACHING, OPEN)
    assert alerts(counter, visits) == ["approaching", "open"]
    assert alerts(counter, visits) == []
    assert alerts(counter, season(APPROACHING, start=365)) == ["approaching"]


def test_the_first_frames_of_a_visit_raise_no_alert(counter):
    assert alerts(counter, [seen((0, 25, 0)), *(seen((100, 0, 0)) for _ in range(3))]) == []


def test_too_little_evidence_raises_no_alert(counter):
    assert alerts(counter, season((0, 19, 0))) == []


def test_the_text_says_what_to_do_in_local_time(counter):
    monitor = Monitor(counter)
    monitor.observe(seen(OPEN))
    assert Announcer(counter).announce(monitor.settle()[0].status, day(0))[0].text == (
        "Tree T1: the window is open, collect pollen now. Seen 04-01 09:00: 30% immature, 70% mature, 0% overripe."
    )


def test_a_tree_goes_stale_as_time_passes_and_is_updated_once(counter):
    Recorder(counter).record(seen(OPEN))
    monitor = Monitor(counter)
    assert monitor.tick(day(1)) == []
    assert [update.status.state for update in monitor.tick(day(9))] == [State.UNKNOWN]
    assert monitor.tick(day(10)) == []


def test_a_camera_that_never_leaves_its_tree_still_settles(counter):
    monitor = Monitor(counter, dwell=timedelta(minutes=1))
    updates = [monitor.observe(seen(OPEN, time=day(0) + timedelta(seconds=20 * number))) for number in range(4)]
    assert [[each.settled for each in batch] for batch in updates] == [[], [], [], [True]]


def test_a_new_flush_is_announced_afresh(counter):
    assert alerts(counter, season(OPEN, CLOSED, EARLY, APPROACHING, OPEN)) == ["open", "closed", "approaching", "open"]


def test_a_window_opens_as_time_passes_without_a_frame(counter):
    for _ in range(50):
        for each in season((18, 2, 0), (16, 4, 0), (13, 7, 0)):
            Recorder(counter).record(each)
    monitor, announcer = Monitor(counter), Announcer(counter, Translator("zh"))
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
    with closing(Store(store.path, crop=store.crop, trees=dict.fromkeys(names, Tree(block="east")))) as listed:
        said = [each for each in alerts(ObjectCounter(listed), frames) if each.startswith("east")]
        assert said[-1] == "east open"
        assert len(set(said)) == len(said)
        assert alerts(ObjectCounter(listed), frames) == []


def test_rain_on_a_window_is_announced_once_and_only_there(store, counter):
    store.weather.add_hours([Hour(day(1.5), rain=3.0)], measured=False)
    frames = [seen(EARLY, "T1"), seen(OPEN, "T2"), seen(CLOSED, "T3"), seen(OPEN, "T2", day(1))]
    assert alerts(counter, frames) == ["open", "rain", "closed"]


def test_two_cameras_on_two_trees_do_not_settle_each_other(counter):
    monitor = Monitor(counter)
    frames = [
        seen(OPEN, f"T{n % 2}", day(0) + timedelta(seconds=5 * n), camera=f"/drone{n % 2}/image") for n in range(6)
    ]
    assert [update for each in frames for update in monitor.observe(each)] == []
    assert [update.status.tree for update in monitor.settle()] == ["T0", "T1"]
