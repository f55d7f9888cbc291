from dataclasses import replace

import numpy as np
import pytest

from gfm_ros.core.errors import ConfigError
from gfm_ros.counting.field_counts import calibrate, read_counts
from gfm_ros.counting.recorder import Recorder
from gfm_ros.counting.visits import read_visits
from support import STAGES, day, gfm, seen, shared, status


def orchard(counter, path, trees, views, shares=(0.5, 0.3, 0.2)):
    """Every view shows about 60% of the same objects, or, if there is one, all of them."""
    rng = np.random.default_rng(0)
    truth = {f"T{n}": rng.poisson(rng.uniform(40, 120) * np.array(shares)) for n in range(trees + 10)}
    frames = [
        seen(rng.binomial(each, 0.6 if views > 1 else 1), name) for name, each in truth.items() for _ in range(views)
    ]
    Recorder(counter).record_all(frames)
    rows = [f"{name},2027-04-01,{','.join(map(str, each))}" for name, each in list(truth.items())[:trees]]
    path.write_text("\n".join(["tree,date,immature,mature,overripe", *rows]))
    return truth


def error(counter, truth):
    return np.mean([np.abs(visits[0].counts - truth[name]) for name, visits in list(read_visits(counter).items())])


def test_duplicates_across_views_are_corrected_on_every_tree(counter, tmp_path):
    truth = orchard(counter, tmp_path / "c.csv", 20, views=4)
    before, outcome = error(counter, truth), calibrate(counter, tmp_path / "c.csv")
    assert error(counter, truth) < before / 10
    assert outcome.after.error == pytest.approx(error(counter, truth), rel=0.5)


@pytest.mark.parametrize(("trees", "views"), [(3, 4), (30, 1)])
def test_few_counts_or_no_gain_change_nothing(counter, tmp_path, trees, views):
    orchard(counter, tmp_path / "c.csv", trees, views)
    before = read_visits(counter)
    assert not calibrate(counter, tmp_path / "c.csv").applied
    assert read_visits(counter) == before


def test_counts_of_unripe_trees_do_not_hide_ripening_and_hold_for_their_detector_only(counter, tmp_path):
    orchard(counter, tmp_path / "c.csv", 60, views=4, shares=(0.99, 0.01, 0))
    assert calibrate(counter, tmp_path / "c.csv").applied
    recorder = Recorder(counter)
    recorder.record_all([seen((10, 40, 0), "T1", day(5)), replace(seen((10, 40, 0), "T2", day(5)), model="new")])
    assert read_visits(counter)["T1"][-1].share_from(1) == pytest.approx(0.8, abs=0.1)
    assert read_visits(counter)["T2"][-1].counts == (10, 40, 0)
    assert "another detector" in "".join(recorder.notes)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("tree,date,immature,mature,overripe\n007,2027-04-18,1200,3,0\n", "utf-8"),
        ("四月调查\r\n树号,日期,过熟,成熟,未成熟\r\n007,2027年4月18日,0,3,1200\r\n", "gbk"),
        ('Tree;Date;Immature;Mature;Overripe\n="007";18.04.2027;1.200;3,0;0\n;;;;\n', "utf-8-sig"),
        ("tree\tdate\timmature\tmature\toverripe\n007\t4/18/2027\t1,200\t3\t0\n", "utf-16"),
        ("tree,date,immature,mature,overripe\n007,46495,1200,3,0\n", "utf-8"),
    ],
)
def test_counts_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "c.csv").write_bytes(text.encode(encoding))
    assert read_counts(tmp_path / "c.csv", STAGES) == {("007", day(17).date()): [1200, 3, 0]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("T1,4/8/2027,1,2,3", "day or month first"),
        ("T1,April 8,1,2,3", "not a full date"),
        ("T1,2027-04-08,1,,3", "Write 0"),
        ("T1,2027-04-08,1,-2,3", "whole number"),
        ("T1,2027-04-08,1,2,3", "no count, such as T1 on 2027-04-08"),
    ],
)
def test_bad_counts_name_the_cause(counter, tmp_path, row, cause):
    (tmp_path / "c.csv").write_text(f"tree,date,immature,mature,overripe\n{row}\n")
    with pytest.raises(ConfigError, match=cause):
        calibrate(counter, tmp_path / "c.csv")


def test_oil_palm(tmp_path):
    data, store = shared("data/oil_palm"), tmp_path / "s.db"
    gfm(
        "survey",
        data / "train.jsonl",
        data / "val.jsonl",
        "--crop",
        data / "crop.yaml",
        "--store",
        store,
        "--timezone",
        "UTC",
    )
    assert "Cross-validated" in gfm("calibrate", data / "train_counts.csv", "--store", store).stdout
    trees, truth = status(store), read_counts(data / "val_counts.csv", ("B4", "B3", "B2", "B1"))
    misses = [np.subtract(list(trees[name]["counts"].values()), counts) for (name, _), counts in truth.items()]
    assert (np.abs(misses) <= 1).mean() >= 0.71
