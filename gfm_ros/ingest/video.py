"""Frames from a video file, a network stream or a camera device."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import av
import cv2
import numpy as np

from gfm_ros.errors import SourceError
from gfm_ros.ingest.frame import Capture, Decoded, Frame, Skipped, content_id
from gfm_ros.times import plausible

Clock = Callable[[], datetime]

STREAM_TIMEOUT_S = 10.0
_IDENTIFYING_BYTES = 4 * 2**20


def video_frames(path: Path, origin: Capture) -> Iterator[Frame | Skipped]:
    """Frames are timed from the file's creation_time, if it has one."""
    try:
        with path.open("rb") as file:
            identity = content_id(file.read(_IDENTIFYING_BYTES))
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace") as video:
            start, read = _creation_time(video.metadata), 0
            for index, item in enumerate(_decode(video, origin.source)):
                read += 1
                if isinstance(item, Skipped):
                    yield item
                    continue
                time = start and start + timedelta(seconds=item[1])
                source = f"{origin.source}#{index}"
                yield Frame(replace(origin, id=content_id(identity, str(index)), source=source, time=time), item[0])
            # An edit list may hide up to a group of pictures, so a small shortfall is no damage.
            if read < max(1, 0.9 * (declared := video.streams.video[0].frames)):
                yield Skipped(origin.source, f"the rest of it, as only {read} of its {declared} frames could be read")
    except (OSError, av.FFmpegError, SourceError) as error:
        yield Skipped(origin.source, f"not a readable video ({getattr(error, 'strerror', error)})")


def stream_frames(url: str, clock: Clock) -> Iterator[Frame | Skipped]:
    """Frames are timed as they arrive. The URL's password and query appear in no message."""
    name = public_url(url)
    try:
        with av.open(url, timeout=STREAM_TIMEOUT_S, metadata_errors="replace") as stream:
            for item in _decode(stream, name):
                yield item if isinstance(item, Skipped) else _live_frame(name, item[0], clock())
    except av.FFmpegError as error:
        raise SourceError(f"The stream {name} cannot be read: {error.strerror}.") from None


def device_frames(device: str, clock: Clock) -> Iterator[Frame]:
    """Read a camera given by number or as /dev/videoN."""
    camera = cv2.VideoCapture(int(device) if device.isdecimal() else device)
    try:
        while True:
            grabbed, pixels = camera.read()
            if not grabbed:
                raise SourceError(f"Camera {device} gives no frames: is it plugged in, and free of other programs?")
            yield _live_frame(device, Decoded(np.asarray(pixels)), clock())
    finally:
        camera.release()


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _live_frame(name: str, picture: Decoded, time: datetime) -> Frame:
    identity = content_id(name, time.isoformat(), picture.pixels[::16].tobytes())
    return Frame(Capture(id=identity, source=name, time=plausible(time)), picture)


def _decode(container: av.container.InputContainer, name: str) -> Iterator[tuple[Decoded, float] | Skipped]:
    """Yield each upright picture with its time in seconds."""
    if not container.streams.video:
        raise SourceError(f"{name} has no video track")
    for packet in container.demux(container.streams.video[0]):
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            yield Skipped(name, f"a damaged frame ({error.strerror})")
            continue
        for frame in frames:
            pixels = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
            yield Decoded(np.ascontiguousarray(pixels, np.uint8)), frame.time or 0.0


def _creation_time(metadata: dict[str, str]) -> datetime | None:
    with suppress(KeyError, ValueError):
        return plausible(datetime.fromisoformat(metadata["creation_time"].replace("Z", "+00:00")))
    return None
