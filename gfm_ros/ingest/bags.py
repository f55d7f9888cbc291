"""Frames from a ROS bag, read without ROS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from gfm_ros.errors import GfmError, SourceError
from gfm_ros.ingest.frame import Capture, Frame, Skipped, Source
from gfm_ros.ingest.joiner import CONTEXT_TOPICS, FIX, IMU, Joiner
from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE

_WAIT_NS = 1_000_000_000
"""How much later than its image an id or pose may have been logged."""


def open_bag(path: Path, origin: Capture, *, topic: str = "") -> Source:
    """Open a ROS 2 bag's folder, a bare .db3 or .mcap, or a ROS 1 .bag. Its frames take the folders of `origin`."""
    with _reading(path) as reader:
        total = sum(connection.msgcount for connection in _images(reader, path, topic))
    return Source(_frames(path, origin, topic, total), total)


def _frames(path: Path, origin: Capture, topic: str, declared: int) -> Iterator[Frame | Skipped]:
    joiner, read = Joiner(origin.source, wait=_WAIT_NS), 0

    def release(now: float) -> Iterator[Frame]:
        for frame in joiner.release(now):
            yield replace(frame, capture=replace(frame.capture, folders=origin.folders))

    with _reading(path) as reader:
        images, context = _images(reader, path, topic), list(_context(reader))
        joiner.expected = {each.msgtype for each in context}
        for connection, logged, data in reader.messages(images + context):
            read += connection.topic == images[0].topic
            try:
                message = reader.deserialize(data, connection.msgtype)
            except AnyReaderError:
                yield Skipped(origin.source, f"a damaged message on {connection.topic}")
                continue
            joiner.add(connection.msgtype, message, sent=logged, clock=logged, arrived=logged)
            yield from release(logged)
    yield from release(float("inf"))
    if read < declared:
        raise SourceError(
            f"{path} declares {declared} images but gave {read}. Try the .db3 or .mcap file inside it, "
            "or 'ros2 bag reindex'."
        )


@contextmanager
def _reading(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield reader
    except GfmError:
        raise
    except Exception as error:  # A damaged bag raises from SQLite, zstd and struct as well as from rosbags.
        raise SourceError(f"{path} is not a readable bag: {error}") from error


def _images(reader: AnyReader, path: Path, wanted: str) -> list[Connection]:
    images = [each for each in reader.connections if each.msgtype in {IMAGE, COMPRESSED_IMAGE} and each.msgcount]
    topics = sorted({each.topic for each in images})
    if not topics:
        raise SourceError(f"{path} holds no images. Its topics are: {', '.join(reader.topics) or 'none'}.")
    chosen = [name for name in topics if not wanted or name.strip("/") == wanted.strip("/")]
    if len(chosen) != 1:
        raise SourceError(
            f"{path} has the image topics {', '.join(topics)}: choose one with --bag-topic (bag_topic:=)."
        )
    return [each for each in images if each.topic == chosen[0]]


def _context(reader: AnyReader) -> Iterator[Connection]:
    """The topics of `CONTEXT_TOPICS` in any namespace; for pose, failing that, the only topic of its type."""
    for kind, name in CONTEXT_TOPICS.items():
        typed = [each for each in reader.connections if each.msgtype == kind]
        named = [each for each in typed if f"/{each.topic}".endswith(f"/{name}")]
        chosen = named or (typed if kind in {FIX, IMU} else [])
        if len({each.topic for each in chosen}) == 1:
            yield from chosen
