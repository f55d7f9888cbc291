"""Write a simulated season as a photo folder or a bag, with its tree list and its truth."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from gfm_ros.core.capture import Capture
from gfm_ros.core.times import to_microseconds
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE
from gfm_ros.ingest.synchronizer import FIX, IMU, STAMPED_TREE
from gfm_ros.simulate.season import SimulatedSeason
from gfm_ros.trees.tree_lists import write_trees

IMAGE_TOPIC = "/camera/image_raw/compressed"
_LOGGED_APART_NS = 100_000_000
"""Stamps keep the season's days, but messages are logged at 10 frames a second, so that the bag plays in seconds."""


def write_photos(season: SimulatedSeason, folder: Path) -> Iterator[Capture]:
    """Write DAY/TREE/NNN.jpg, yielding each frame as it is done."""
    for capture, data in _frames(season, folder):
        path = folder / capture.source
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        yield capture


def write_bag(season: SimulatedSeason, folder: Path) -> Iterator[Capture]:
    """Write a sqlite3 bag of standard message types, yielding each frame as it is done."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    topics = {STAMPED_TREE: "/tree_id/stamped", FIX: "/fix", IMU: "/imu", COMPRESSED_IMAGE: IMAGE_TOPIC}
    with Writer(folder, version=8) as writer:
        connections = {kind: writer.add_connection(topic, kind, typestore=store) for kind, topic in topics.items()}
        logged = 0
        for capture, data in _frames(season, folder):
            assert capture.time
            stamp = to_microseconds(capture.time) * 1000
            logged = logged + _LOGGED_APART_NS if logged else stamp
            for order, (kind, message) in enumerate(_messages(store.types, capture, stamp, data).items()):
                writer.write(connections[kind], logged + order, store.serialize_cdr(message, kind))
            yield capture


def _messages(types: dict[str, Any], capture: Capture, stamp: int, data: bytes) -> dict[str, Any]:
    assert capture.position
    assert capture.heading is not None

    def header(frame_id: str | None) -> Any:
        return types[STAMPED_TREE](types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), frame_id)

    at, unknown, still = capture.position, np.zeros(9), types["geometry_msgs/msg/Vector3"](0.0, 0.0, 0.0)
    half_yaw = math.radians(90 - capture.heading) / 2
    attitude = types["geometry_msgs/msg/Quaternion"](0.0, 0.0, math.sin(half_yaw), math.cos(half_yaw))
    fixed = types["sensor_msgs/msg/NavSatStatus"](status=0, service=1)
    return {
        STAMPED_TREE: header(capture.tree),
        FIX: types[FIX](header("base_link"), fixed, at.lat, at.lon, at.alt, unknown, 0),
        IMU: types[IMU](header("base_link"), attitude, unknown, still, unknown, still, unknown),
        COMPRESSED_IMAGE: types[COMPRESSED_IMAGE](header("camera"), "jpeg", np.frombuffer(data, np.uint8)),
    }


def _frames(season: SimulatedSeason, folder: Path) -> Iterator[tuple[Capture, bytes]]:
    """Yield each frame's JPEG, then write trees.csv and truth.json."""
    in_view: dict[str | None, dict[str, Counter[str]]] = {}
    for view in season:
        capture, picture = view.frame.capture, view.frame.picture
        assert isinstance(picture, EncodedPicture)
        visits = in_view.setdefault(capture.tree, {})
        visits.setdefault(f"{capture.time:%Y-%m-%d}", Counter()).update(view.truth.counts())
        yield capture, picture.data

    write_trees(folder / "trees.csv", season.tree_list())
    truth = {
        tree.name: {
            "half_mature": tree.half_mature.isoformat() if tree.bearing else None,
            "half_overripe": tree.half_overripe.isoformat() if tree.bearing else None,
            "in_view": in_view[tree.name],
        }
        for tree in season.trees
    }
    (folder / "truth.json").write_text(json.dumps({"simulated": True, "trees": truth}, indent=1), "utf-8")
