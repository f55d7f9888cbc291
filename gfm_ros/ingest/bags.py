"""Frames from a ROS bag, read without ROS."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import GfmError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame, Source
from gfm_ros.core.settings import Rig
from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE
from gfm_ros.ingest.synchronizer import STAMPED_TREE, TREE, PoseSynchronizer, context_topics

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_WAIT_NS = 1_000_000_000
"""How much later than its image an id or pose may have been logged."""


def open_bag(path: Path, origin: Capture, rig: Rig) -> Source:
    """Open a ROS 2 bag's folder, a bare .db3, .mcap or .zstd, or a ROS 1 .bag. Frames get the folders of `origin`."""
    with _reading(path) as reader:
        total = sum(connection.msgcount for connection in _images(reader, path, rig.bag_topic))
    return Source(_frames(path, origin, rig, total), total)


def _frames(path: Path, origin: Capture, rig: Rig, declared: int) -> Iterator[Frame | SkippedFrame]:
    synchronizer, read = PoseSynchronizer(origin.source, wait=_WAIT_NS, rig=rig), 0

    def release(now: float) -> Iterator[Frame]:
        for frame in synchronizer.release(now):
            yield replace(frame, capture=replace(frame.capture, folders=origin.folders))

    with _reading(path) as reader:
        images = _images(reader, path, rig.bag_topic)
        context = list(_context(reader, rig, images[0].topic))
        synchronizer.expected = {each.msgtype for each in context}
        for connection, logged, data in reader.messages(images + context):
            read += connection.topic == images[0].topic
            try:
                message = reader.deserialize(data, connection.msgtype)
            except AnyReaderError:
                yield SkippedFrame(origin.source, f"a damaged message on {connection.topic}")
                continue
            synchronizer.add(connection.msgtype, message, sent=logged, clock=logged, arrived=logged)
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
        with ExitStack() as stack:
            plain = path
            if path.suffix.lower() == ".zstd":
                plain = Path(stack.enter_context(TemporaryDirectory()), path.stem)
                with zstd.open(path) as packed, plain.open("wb") as file:
                    shutil.copyfileobj(packed, file)
            yield stack.enter_context(AnyReader([plain], default_typestore=get_typestore(Stores.ROS2_HUMBLE)))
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


def _context(reader: AnyReader, rig: Rig, image_topic: str) -> Iterator[Connection]:
    """The context topics in any namespace; for pose, failing that, the only topic of its type."""
    for name, kinds in context_topics(rig, image_topic).items():
        typed = [[each for each in reader.connections if each.msgtype == kind and each.msgcount] for kind in kinds]
        named = [each for group in typed for each in group if f"/{each.topic}".endswith(f"/{name.lstrip('/')}")]
        choices = [named] if named or kinds[0] in {TREE, STAMPED_TREE} else typed
        yield from next((group for group in choices if len({each.topic for each in group}) == 1), ())
