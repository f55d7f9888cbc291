import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress

import pytest

from support import GFM

OUTAGE_S = 60
FRAMES = 140
# A live detector drops the frames that it has no time for, so this camera waits for each answer.
CAMERA = f"""
import sys, time, rclpy
from gfm_msgs.msg import Detections
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage
rclpy.init()
node = rclpy.create_node("lens")
answers = []
latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(Detections, "/b/detections", answers.append, latched)
publisher = node.create_publisher(CompressedImage, "/b/image/compressed", latched)
while not (publisher.get_subscription_count() and node.count_publishers("/b/detections")):
    time.sleep(0.1)
message = CompressedImage(data=open(sys.argv[1], "rb").read())
for sent in range(1, {FRAMES} + 1):
    time.sleep(0.5)
    message.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(message)
    while len(answers) < sent:
        rclpy.spin_once(node)
"""


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True)


def has_carrier(namespace):
    (link,) = json.loads(ip("-n", namespace, "-json", "link", "show", "radio").stdout)
    return link["operstate"] == "UP"


def sources(store):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        return [name for (name,) in database.execute("SELECT source FROM frames")]
    return []


def wait(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def test_two_drones_feed_one_store_across_a_minute_without_a_link(bag, season, photos, tmp_path):
    air, ground, store = f"gfm-air-{os.getpid()}", f"gfm-ground-{os.getpid()}", tmp_path / "s.db"
    with ExitStack() as stack:
        try:
            for name in (air, ground):
                ip("netns", "add", name)
                stack.callback(ip, "netns", "delete", name)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("needs root, network namespaces and iproute2")
        ip("link", "add", "radio", "netns", air, "type", "veth", "peer", "radio", "netns", ground)
        for number, name in enumerate((air, ground), 1):
            for words in (f"address add 10.77.0.{number}/24 dev radio", "link set radio up", "link set lo up"):
                ip("-n", name, *words.split())
        # Fast DDS lists the interfaces that are running when it starts, and never looks again.
        wait(lambda: has_carrier(air) and has_carrier(ground))
        # Shared memory would get round the link.
        environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
        environment.pop("ROS_LOCALHOST_ONLY", None)

        def start(where, *command):
            process = stack.enter_context(
                subprocess.Popen(["ip", "netns", "exec", where, *map(str, command)], env=environment)
            )
            stack.callback(process.terminate)
            return process

        drone = (*GFM, "live", "role:=drone", "model:=torreya-sim", "timezone:=Asia/Shanghai")
        start(ground, *GFM, "live", "role:=ground", "drones:=a,b", f"store:={store}", "timezone:=Asia/Shanghai")
        start(air, *drone, "namespace:=b", "source:=image/compressed", "tree:=T9")
        camera = start(air, sys.executable, "-c", CAMERA, shutil.copy(next(photos.rglob("*.jpg")), tmp_path))
        wait(lambda: sources(store))
        start(air, *drone, "namespace:=a", f"source:={bag}", "rate:=4.0")
        wait(lambda: "bag#0" in sources(store))

        ip("-n", ground, "link", "set", "radio", "down")
        time.sleep(OUTAGE_S)
        assert not {f"bag#{len(season) - 1}", f"/b/image/compressed#{FRAMES - 1}"} & set(sources(store))
        ip("-n", ground, "link", "set", "radio", "up")
        wait(lambda: camera.poll() == 0 and len(sources(store)) >= len(season) + FRAMES)
    expected = [f"bag#{n}" for n in range(len(season))] + [f"/b/image/compressed#{n}" for n in range(FRAMES)]
    assert sorted(sources(store)) == sorted(expected)
