import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from simulation.pans import pan
from support import GFM, cut_off, gfm, renders, status, write_video

AT = ("--at", "2027-04-17")


def survey(store, *sources):
    return [
        "survey",
        *map(str, sources),
        "--model",
        "torreya-sim",
        "--store",
        str(store),
        "--timezone",
        "Asia/Shanghai",
    ]


def stored(store):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM frames").fetchone()[0]
    return 0


@pytest.fixture(scope="module")
def sources(bag, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("video") / "T9").mkdir()
    images = (frame.picture.pixels for frame in pan(renders(2)[0], 640, tree="T9", step=12))
    return write_video(folder / "a.mp4", images, creation_time="2027-04-16T01:00:00Z"), bag


@pytest.fixture(scope="module")
def clean(sources, tmp_path_factory):
    gfm(*survey(store := tmp_path_factory.mktemp("clean") / "s.db", *sources))
    return store, status(store, *AT)


def test_a_survey_that_is_killed_again_and_again_resumes_to_the_same_result(sources, clean, tmp_path):
    store, total = tmp_path / "s.db", stored(clean[0])
    for point in sorted(random.Random(0).sample(range(1, 50), 2) + random.Random(0).sample(range(60, total - 30), 2)):
        with subprocess.Popen([*GFM, *survey(store, *sources)], stderr=subprocess.DEVNULL) as process:
            while stored(store) < point:
                assert process.poll() is None
                time.sleep(0.005)
            process.kill()
    done = stored(store)
    assert f"{total - done} added, {done} already" in gfm(*survey(store, *sources)).stderr
    assert status(store, *AT) == clean[1]


def test_a_full_disk_is_an_error_that_loses_nothing(sources, clean, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    assert "free some space" in gfm(*survey(tmp_path / "s.db", *sources), code=1, preexec_fn=limit).stderr
    assert stored(tmp_path / "s.db")
    gfm(*survey(tmp_path / "s.db", *sources))
    assert status(tmp_path / "s.db", *AT) == clean[1]


def test_two_writers_at_once_count_nothing_twice(sources, clean, tmp_path):
    commands = [survey(tmp_path / "s.db", *each) for each in (sources, sources[::-1])]
    assert [each.wait() for each in [subprocess.Popen([*GFM, *command]) for command in commands]] == [0, 0]
    assert status(tmp_path / "s.db", *AT) == clean[1]


def test_a_read_only_store_can_be_read_and_says_so_when_written(sources, clean, tmp_path):
    (folder := tmp_path / "card").mkdir()
    shutil.copy(clean[0], store := folder / "s.db")
    store.chmod(0o444), folder.chmod(0o555)
    user = [*([] if os.geteuid() else ["setpriv", "--bounding-set", "-dac_override"]), *GFM]
    read = subprocess.run([*user, "status", "--store", store, "--json", *AT], capture_output=True, check=True)
    assert json.loads(read.stdout)["trees"] == list(clean[1].values())
    assert b"read-only" in subprocess.run([*user, *survey(store, *sources)], capture_output=True).stderr


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:8192] + bytes(len(data) - 8192)]
)
def test_a_damaged_store_is_an_error_and_is_left_alone(clean, tmp_path, damage):
    (store := tmp_path / "s.db").write_bytes(data := damage(clean[0].read_bytes()))
    assert "cannot be used" in gfm("status", "--store", store, code=1).stderr
    assert "problem" in gfm("doctor", "--store", store, code=1).stdout
    assert store.read_bytes() == data


def test_visits_imported_out_of_order_and_seen_again_by_another_detector(photos, tmp_path):
    first, second = sorted(photos.glob("2027-*"))
    gfm(*survey(tmp_path / "a.db", second), "--size", 384)
    gfm(*survey(tmp_path / "a.db", second, first))
    gfm(*survey(tmp_path / "b.db", photos))
    assert status(tmp_path / "a.db", *AT) == status(tmp_path / "b.db", *AT)


CLUSTER = """
import os, signal, subprocess, sys, time, psutil, ray
from ray.cluster_utils import Cluster
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 2, "include_dashboard": False})
survey = subprocess.Popen([*sys.argv[1:], "--ray", cluster.address])
killed = False
while survey.poll() is None and not killed:
    for each in psutil.Process().children(recursive=True):
        try:
            if "ray::_observe_batch" in " ".join(each.cmdline()):
                each.kill()
                killed = True
                break
        except psutil.Error:
            pass
    time.sleep(0.05)
code = survey.wait()
cluster.shutdown()
sys.exit(code or not killed)
"""


def test_a_ray_cluster_gives_one_machines_result_though_a_worker_dies(sources, clean, tmp_path):
    pytest.importorskip("ray")
    # Ray's head looks for a cloud's metadata service even with its statistics off, so it gets no network.
    command = [*cut_off(), sys.executable, "-c", CLUSTER, *GFM, *survey(tmp_path / "s.db", *sources)]
    subprocess.run(command, check=True, timeout=240, env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"})
    assert status(tmp_path / "s.db", *AT) == clean[1]
