import os
import shutil
import socket
from datetime import datetime, timezone
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

import support
from gfm_ros.core.errors import SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.times import utc_now
from gfm_ros.ingest.sources import Kind, kind_of, open_source
from gfm_ros.io.images import encode_jpeg
from support import close, day, gradient


def frames(source, **options):
    return list(open_source(str(source), utc_now, **options).frames)


def write_video(path, count=10, **metadata):
    return support.write_video(path, [gradient()] * count, rate=5, **metadata)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("0", Kind.DEVICE),
        ("/dev/video2", Kind.DEVICE),
        ("rtsp://camera/live", Kind.STREAM),
        ("/camera/image_raw", Kind.TOPIC),
        ("image_raw/compressed", Kind.TOPIC),
    ],
)
def test_kinds(name, kind):
    assert kind_of(name) is kind


@pytest.mark.parametrize("name", ["my photos", "missing.jpg", "photos", ""])
def test_a_missing_source_is_an_error(name):
    with pytest.raises(SourceError, match="does not exist"):
        frames(name)


def test_a_folder_gives_its_photos_and_passes_over_the_rest(tmp_path):
    names = ["T1/b.JPG", "T1/a.jpeg", "T1/._a.jpeg", "T1/notes.txt", ".trash/c.jpg", "__MACOSX/d.jpg", "榧 2/e.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode_jpeg(gradient()))
    (tmp_path / "T1/loop").symlink_to(tmp_path)
    found = [frame.capture for frame in frames(tmp_path)]
    assert [capture.source for capture in found] == ["T1/a.jpeg", "T1/b.JPG", "榧 2/e.jpg"]
    assert found[2].folders == (tmp_path.name, "榧 2")
    assert len({capture.id for capture in found}) == 1


def test_a_name_that_is_not_utf8_becomes_valid_text(tmp_path):
    (tmp_path / os.fsdecode("树.jpg".encode("gbk"))).write_bytes(encode_jpeg(gradient()))
    assert frames(tmp_path)[0].capture.source == "\\xca\\xf7.jpg"


def test_a_replay_goes_day_by_day_whatever_the_folders(photos, tmp_path):
    for path in photos.glob("*/*/*.jpg"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name / f"{path.parent.parent.name}-{path.name}")
    order = [(frame.capture.time.day, frame.capture.folders[-1]) for frame in frames(tmp_path, by_day=True)]
    assert order[::2] == [(4, "T1"), (4, "T2"), (6, "T1"), (6, "T2")]


def test_video_frames_are_timed_and_identified_by_content_and_index(tmp_path):
    first = frames(write_video(tmp_path / "a.mp4", creation_time="2027-04-08T01:00:00Z"))
    again = frames(shutil.copy(tmp_path / "a.mp4", tmp_path / "b.MP4"))
    assert len({frame.capture.id for frame in first}) == 10
    assert [frame.capture.id for frame in first] == [frame.capture.id for frame in again]
    assert first[5].capture.time == datetime(2027, 4, 8, 1, 0, 1, tzinfo=timezone.utc)
    assert close(first[0].picture.decode()[0], gradient())


def test_a_video_without_a_creation_time_has_no_time(tmp_path):
    assert {frame.capture.time for frame in frames(write_video(tmp_path / "a.mp4"))} == {None}


def test_a_cut_video_gives_what_it_has_and_says_so(tmp_path):
    data = write_video(tmp_path / "a.mp4", count=40).read_bytes()
    (tmp_path / "a.mp4").write_bytes(data[: len(data) // 2])
    first, *_, last = frames(tmp_path / "a.mp4")
    assert isinstance(first, Frame)
    assert isinstance(last, SkippedFrame)
    assert "of its 40 frames" in last.reason


def test_a_stream_is_timed_by_the_clock_and_keeps_its_password(tmp_path):
    write_video(tmp_path / "live.mkv")
    ticks = [day(number) for number in range(10)]
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:secret@127.0.0.1:{server.server_port}/live.mkv?token=secret"
        found = list(open_source(url, clock=iter(ticks).__next__).frames)
        server.shutdown()
    assert len({frame.capture.id for frame in found}) == 10
    assert [frame.capture.time for frame in found] == ticks
    assert found[0].capture.source == f"http://127.0.0.1:{server.server_port}/live.mkv#0"


def test_an_unreachable_stream_is_an_error_without_its_password():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="cannot be read") as caught:
            frames(f"http://me:secret@127.0.0.1:{unanswered.getsockname()[1]}/live")
    assert "secret" not in str(caught.value)


def test_a_missing_camera_is_an_error():
    with pytest.raises(SourceError, match="plugged in"):
        frames("/dev/video97")
