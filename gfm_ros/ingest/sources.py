"""Tell what kind of source a name is, and open it."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime
from enum import Enum, auto
from pathlib import Path

from gfm_ros.core.camera import apply_rig
from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import SourceError
from gfm_ros.core.frame import Frame, SkippedFrame, Source
from gfm_ros.core.settings import Rig
from gfm_ros.ingest.photos import photo_time, read_photo
from gfm_ros.io.files import PHOTO_SUFFIXES, VIDEO_SUFFIXES, walk

_BAG_SUFFIXES = frozenset({".db3", ".mcap", ".bag", ".zstd"})
_MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
DETECTIONS_SUFFIXES = frozenset({".jsonl", ".ndjson", ".json"})


class Kind(Enum):
    FILES = auto()
    BAG = auto()
    DETECTIONS = auto()
    DEVICE = auto()
    STREAM = auto()
    TOPIC = auto()


def kind_of(name: str) -> Kind:
    """A name that is no file, device or URL is taken for a topic if it could be one."""
    if re.match(r"[a-z][a-z0-9+]+://", name):
        return Kind.STREAM
    path = Path(name).expanduser()
    if name.startswith(("/dev/video", "/dev/v4l/")) or (re.fullmatch(r"\d", name) and not path.exists()):
        return Kind.DEVICE
    if not name or not path.exists():
        if re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
            return Kind.TOPIC
        raise SourceError(f"'{name}' does not exist.")
    if path.is_dir():
        return Kind.BAG if (path / "metadata.yaml").is_file() else Kind.FILES
    if path.suffix.lower() in DETECTIONS_SUFFIXES:
        return Kind.DETECTIONS
    if path.suffix.lower() in _BAG_SUFFIXES:
        return Kind.BAG
    if path.suffix.lower() in _MEDIA_SUFFIXES:
        return Kind.FILES
    raise SourceError(f"{name} is not a photo, video, bag or detections file.")


def open_source(name: str, clock: Callable[[], datetime], *, rig: Rig | None = None, by_day: bool = False) -> Source:
    """Open anything that has pictures, except a topic. `clock` times live frames.

    A folder is read in name order, or with `by_day` one capture day after another.
    """
    kind, rig = kind_of(name), rig or Rig()
    if kind is Kind.TOPIC:
        raise SourceError(f"'{name}' does not exist. If it is a ROS topic, use 'gfm live' or the launch file.")
    if kind is Kind.DETECTIONS:
        raise SourceError(f"{name} holds detections, not pictures: add it to a season with 'gfm survey'.")
    if kind in {Kind.STREAM, Kind.DEVICE}:
        from gfm_ros.ingest import video

        return Source((video.stream_frames if kind is Kind.STREAM else video.device_frames)(name, clock))

    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - a link keeps the name that the user gave it
    if kind is Kind.BAG:
        from gfm_ros.ingest.bags import open_bag

        return open_bag(path, origin_of(path, path.parent), rig)
    root, files = (path, list(walk(path, _MEDIA_SUFFIXES))) if path.is_dir() else (path.parent, [path])
    if not files:
        bag = next(walk(path, _BAG_SUFFIXES), None)
        raise SourceError(f"{name} holds no photos or videos." + (f" To read a bag, name it: {bag}" if bag else ""))
    if by_day:
        files.sort(key=lambda file: time.date() if (time := photo_time(file)) else date.max)
    only_photos = all(file.suffix.lower() in PHOTO_SUFFIXES for file in files)
    frames = (
        replace(each, capture=apply_rig(each.capture, rig)) if isinstance(each, Frame) else each
        for each in _read_files(files, root)
    )
    return Source(frames, len(files) if only_photos else None)


def _read_files(files: list[Path], root: Path) -> Iterator[Frame | SkippedFrame]:
    for path in files:
        if path.suffix.lower() in PHOTO_SUFFIXES:
            yield read_photo(path, origin_of(path, root))
        else:
            from gfm_ros.ingest.video import video_frames

            yield from video_frames(path, origin_of(path, root))


def origin_of(path: Path, root: Path) -> Capture:
    """Names are made the same text on every system; bytes that are not UTF-8 are spelt out."""
    top, *parts = (
        unicodedata.normalize("NFC", os.fsencode(part).decode("utf-8", "backslashreplace"))
        for part in (root.name, *path.relative_to(root).parts)
    )
    return Capture(id="", source="/".join(parts), folders=(top, *parts[:-1]))
