"""What several tests need."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from threading import Thread
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest

from gfm_ros.core.capture import Capture
from gfm_ros.core.detections import Detections
from gfm_ros.core.observation import Observation

ROOT = Path(__file__).resolve().parent.parent
GFM = [sys.executable, "-m", "gfm_ros.cli"]
ZONE = ZoneInfo("Asia/Shanghai")
STAGES = ("immature", "mature", "overripe")
_IDS = count()


def shared(path):
    """Public data and sample files, which are not part of the repository."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"{path} is not in ../shared")
    return found


def gfm(*arguments, code=0, **options):
    done = subprocess.run([*GFM, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cut_off():
    """A command prefix that runs it with no network but its own loopback."""
    prefix = [
        "unshare",
        "--net",
        *["--map-root-user"] * bool(os.geteuid()),
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    if not (shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0):
        pytest.skip("needs network namespaces and iproute2")
    return prefix


@contextmanager
def serving(answer):
    """A local web server. `answer` takes a request's path and body, and returns a status and a JSON value."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            code, reply = answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(code)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def write_video(path, images, rate=15, **metadata):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as video:
        video.metadata.update(metadata)
        stream = None
        for image in images:
            if not stream:
                stream = video.add_stream("mpeg4", rate=rate, options={"g": "1", "qmax": "3"})
                stream.height, stream.width = image.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        video.mux(stream.encode())
    return path


def renders(count, seed=5):
    """A strip of rendered views, and the number of cones in it."""
    from gfm_ros.simulate.scene import render

    images, truths = zip(
        *(render(np.random.default_rng([seed, each]), (0.6, 0.2)) for each in range(count)), strict=True
    )
    return np.hstack(images), sum(map(len, truths))


def status(store, *arguments):
    return {
        each["tree"]: each for each in json.loads(gfm("status", "--store", store, "--json", *arguments).stdout)["trees"]
    }


def day(number):
    return datetime(2027, 4, 1, 9, tzinfo=ZONE) + timedelta(days=number)


def seen(counts, tree="T1", time=day(0), stages=STAGES, **capture):  # noqa: B008
    labels = np.repeat(np.arange(len(counts)), counts)
    found = Detections.of(stages, np.tile([0, 0, 9, 9], len(labels)), labels, np.ones(len(labels)))
    about = {"id": f"frame-{next(_IDS)}", "source": "a.jpg", "tree": tree, "time": time} | capture
    return Observation(Capture(**about), (640, 480), found, "model")


def misdated_copy(photos, folder):
    """Copy the `photos` fixture, and put one photo's clock a year ahead. Return that photo."""
    photo = shutil.copytree(photos, folder) / "2027-04-06/T1/001.jpg"
    photo.write_bytes(photo.read_bytes().replace(b"2027:04:06", b"2028:04:06"))
    return photo


def gradient(width=64, height=48):
    """An image in which every turn, flip and swap of channels shows."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([40 + x * 160 // width, 40 + y * 160 // height, np.full_like(x, 200)]).astype(np.uint8)


def close(first, second, within=6):
    return first.shape == second.shape and np.abs(first.astype(int) - second).mean() <= within


def ripe_share_folders(folder):
    """Copy strawberry val into a folder per ten photos, in order of ripeness; return each folder's true ripe share."""
    from gfm_ros.datasets.yolo import Dataset

    photos = sorted(Dataset(shared("data/strawberry")).photos("val"), key=lambda each: each.labels.mean())
    truth = {}
    for start in range(0, len(photos), 10):
        name, group = f"bed{start // 10}", photos[start : start + 10]
        (folder / name).mkdir(parents=True)
        for photo in group:
            (folder / name / photo.path.name).write_bytes(photo.path.read_bytes())
        truth[name] = np.concatenate([photo.labels for photo in group]).mean()
    return truth
