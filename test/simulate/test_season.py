import json
from itertools import islice

import numpy as np
import pytest

from gfm_ros.core.times import utc_now
from gfm_ros.ingest.sources import open_source
from gfm_ros.simulate.scene import render
from gfm_ros.simulate.season import SimulatedSeason
from gfm_ros.trees.tree_lists import read_trees


def test_the_seed_decides_every_byte():
    first, again, other = (
        [view.frame.capture.id for view in islice(SimulatedSeason(seed=seed), 3)] for seed in (1, 1, 2)
    )
    assert first == again
    assert len({*first, *other}) == 6


def test_rendered_cones_ripen_in_the_shares_asked_for():
    labels = np.concatenate([render(np.random.default_rng(seed), (0.7, 0.2))[1].class_id for seed in range(30)])
    assert np.bincount(labels) / len(labels) == pytest.approx([0.3, 0.5, 0.2], abs=0.06)


def test_boxes_sit_on_the_cones():
    image, truth = render(np.random.default_rng(5), (1, 0))
    x, y = ((truth.xyxy[:, :2] + truth.xyxy[:, 2:]) / 2).astype(int).T
    assert np.median(image[y, x, 2]) > 2 * np.median(image[..., 2])


def test_photos_carry_their_time_pose_and_mark(photos):
    season = SimulatedSeason(size=2, visits=2, views=2)
    for frame, view in zip(open_source(str(photos), utc_now).frames, season, strict=True):
        read, made = frame.capture, view.frame.capture
        assert (read.id, read.time, read.folders[-1], read.simulated) == (made.id, made.time, made.tree, True)
        assert (read.position.lat, read.position.lon) == pytest.approx((made.position.lat, made.position.lon), abs=1e-7)
    assert read_trees(photos / "trees.csv") == season.tree_list()
    assert list(json.loads((photos / "truth.json").read_text())["trees"]["T1"]["in_view"]) == [
        "2027-04-04",
        "2027-04-06",
    ]
