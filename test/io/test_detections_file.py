import json
from dataclasses import replace

import pytest

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import SourceError
from gfm_ros.io.detections_file import read_observations, to_line
from support import seen

LINE = {"source": "a.jpg", "time": "2027-04-08T09:12:00+08:00", "tree": "T12", "detections": []}


def read(tmp_path, *lines, start="", end="\n"):
    path = tmp_path / "d.jsonl"
    path.write_bytes((start + "".join((x if isinstance(x, str) else json.dumps(x)) + end for x in lines)).encode())
    return list(read_observations(path))


def test_a_line_comes_back_whole(tmp_path):
    original = seen([2, 0, 1], tree="榧-007", position=Position(30.25, 119.72, 5.0), heading=9.0, simulated=True)
    (again,) = read(tmp_path, to_line(original), "", start="\ufeff", end="\r\n")
    assert replace(again, detections=None) == replace(original, detections=None)
    assert again.detections.counts() == {"immature": 2, "overripe": 1}


def test_a_frame_is_its_source_instant_and_tree(tmp_path):
    changes = [{}, {"time": "2027-04-08T01:12:00Z", "width": 9}, {"tree": "T13"}, {"source": "b.jpg"}]
    ids = [frame.capture.id for frame in read(tmp_path, *(LINE | change for change in changes))]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_unknown_values_may_be_null(tmp_path):
    (frame,) = read(tmp_path, LINE | {"time": None, "tree": 12, "width": None, "position": {"lat": None, "lon": None}})
    assert (frame.capture.time, frame.capture.tree, frame.capture.position, frame.size) == (None, "12", None, None)


@pytest.mark.parametrize(
    "bad",
    ["{", "[]", {"source": "a"}, LINE | {"time": "soon"}, LINE | {"detections": [{"box": [1, 2], "stage": "mature"}]}],
)
def test_a_bad_line_is_named(tmp_path, bad):
    with pytest.raises(SourceError, match=r"d\.jsonl:2: "):
        read(tmp_path, LINE, bad)


def test_a_line_with_another_time_is_another_frame_whatever_its_id(tmp_path):
    line = json.loads(to_line(seen([1, 0, 0], id="photo")))
    same, edited = read(tmp_path, line, line | {"time": LINE["time"]})
    assert same.capture.id == "photo" != edited.capture.id
