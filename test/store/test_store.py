import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import ConfigError, ModelError, StoreError
from gfm_ros.core.tree import Tree
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_unassigned, read_visits
from gfm_ros.io.config import load_crop
from gfm_ros.store.store import Store
from support import ZONE, day, seen

TORREYA = load_crop("torreya")


def counts(counter):
    return {tree: [visit.counts for visit in visits] for tree, visits in read_visits(counter).items()}


@given(st.lists(st.tuples(st.tuples(*[st.integers(0, 5)] * 3), st.sampled_from("AB"), st.integers(0, 2))), st.randoms())
def test_order_and_repeats_change_nothing(frames, random):
    observations = [seen(found, tree, day(number)) for found, tree, number in frames]
    expected = {}
    for found, tree, number in sorted(frames, key=lambda frame: frame[2]):
        visits = expected.setdefault(tree, {})
        visits[number] = tuple(map(sum, zip(visits.get(number, (0, 0, 0)), found, strict=True)))
    with TemporaryDirectory() as folder, closing(Store(Path(folder, "s.db"), crop=TORREYA, timezone="UTC")) as store:
        Recorder(ObjectCounter(store)).record_all(random.sample(observations * 2, 2 * len(frames)))
        assert counts(ObjectCounter(store)) == {tree: list(visits.values()) for tree, visits in expected.items()}


def test_a_visit_is_a_local_day(counter):
    midnight = datetime(2027, 4, 8, 16, tzinfo=timezone.utc)
    times = [midnight - timedelta(hours=1), midnight, datetime(2027, 4, 9, 23, 30)]
    Recorder(counter).record_all([seen([1, 0, 0], time=time) for time in times])
    assert counts(counter) == {"T1": [(1, 0, 0), (2, 0, 0)]}


def test_stages_are_matched_by_name(counter):
    Recorder(counter).record(seen([1, 5], stages=("overripe", "immature")))
    assert counts(counter) == {"T1": [(5, 0, 1)]}


def test_a_file_with_a_foreign_stage_adds_nothing(counter):
    with pytest.raises(ModelError, match="'ripe'"):
        Recorder(counter).record_all([seen([1, 0, 0]), seen([1], stages=["ripe"])])
    assert counts(counter) == {}


def test_an_undated_frame_gets_noon_once(counter):
    frame, undated = seen([1, 0, 0], time=None), Recorder(counter)
    undated.record(frame)
    assert (undated.undated, counts(counter)) == (1, {})

    def stored_after(number, **options):
        recorder = Recorder(counter, day=date(2027, 4, number), **options)
        if recorder.needs_detection(frame.capture, frame.model):
            recorder.record(frame)
        return read_visits(counter)["T1"][0].time, bool(recorder.notes)

    assert stored_after(8) == (datetime(2027, 4, 8, 12, tzinfo=ZONE), False)
    assert stored_after(10) == (datetime(2027, 4, 8, 12, tzinfo=ZONE), True)
    assert stored_after(10, redate=True) == (datetime(2027, 4, 10, 12, tzinfo=ZONE), False)


def test_a_frame_follows_its_folder_but_a_stray_copy_does_not_unassign_it(counter):
    frame, recorder = seen([1, 0, 0], tree=None), Recorder(counter)
    for folder, trees in [("100MEDIA", []), ("T1", ["T1"]), ("100MEDIA", ["T1"]), ("T2", ["T2"])]:
        recorder.record(replace(frame, capture=replace(frame.capture, folders=("in", folder))))
        assert (list(counts(counter)), read_unassigned(counter)[0]) == (trees, 1 - len(trees))


def test_only_another_model_detects_a_stored_frame_again(counter):
    frame, recorder = seen([1, 0, 0]), Recorder(counter)
    recorder.record(frame)
    assert not recorder.needs_detection(frame.capture, frame.model)
    assert recorder.needs_detection(frame.capture, "another")


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_and_real_data_never_share_a_store(store, counter, simulated):
    Recorder(counter).record(seen([1, 0, 0], simulated=simulated))
    with pytest.raises(StoreError, match="never share"):
        Recorder(counter).record(seen([1, 0, 0], simulated=not simulated))
    assert (store.simulated, counts(counter)) == (simulated, {"T1": [(1, 0, 0)]})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"crop": load_crop("strawberry")}, "season of torreya"),
        ({"simulated": True, "timezone": "UTC"}, "never share"),
    ],
)
def test_a_season_is_remembered_and_a_refusal_changes_nothing(store, counter, change, cause):
    trees, path = (
        {"T1": Tree(Position(30.0, 120.0, 5.0), "A", 2.0, 7.0, {"品种": "007"}), "'; DROP TABLE frames; --": Tree()},
        store.path,
    )
    Store(path, crop=TORREYA, trees=trees).close()
    Recorder(counter).record(seen([1, 0, 0]))
    with pytest.raises(StoreError, match=cause):
        Store(path, **{"crop": TORREYA, "trees": {"X": Tree()}} | change)
    with closing(Store(path)) as again:
        assert (again.crop, again.zone, again.trees.all()) == (TORREYA, ZONE, trees)


def test_other_files_are_refused_and_left_alone(tmp_path, store):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    (tmp_path / "text.db").write_text("tree,lat,lon\n" * 99)
    for name in ("other.db", "text.db"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=r"not a (season store|database)"):
            Store(tmp_path / name, crop=TORREYA)
        assert (tmp_path / name).read_bytes() == before
    with closing(sqlite3.connect(store.path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer"):
        Store(store.path)


def test_a_mistake_leaves_no_store_behind(tmp_path):
    with pytest.raises(StoreError, match="no season store"):
        Store(tmp_path / "typo.db")
    with pytest.raises(ConfigError, match="not a time zone"):
        Store(tmp_path / "typo.db", crop=TORREYA, timezone="Beijing")
    assert not (tmp_path / "typo.db").exists()
