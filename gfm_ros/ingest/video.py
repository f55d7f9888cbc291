"""Frames from a video file, a network stream or a camera device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from uuid import uuid4

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from gfm_ros.core.capture import Capture, content_id
from gfm_ros.core.errors import FrameError, SourceError
from gfm_ros.core.frame import Frame, MinSide, Picture, Pixels, SkippedFrame
from gfm_ros.core.times import plausible_time
from gfm_ros.ingest.pictures import DecodedPicture
from gfm_ros.ingest.srt import FlightLog
from gfm_ros.io.files import public_url
from gfm_ros.io.images import MAX_PIXELS, fitted_size

Clock = Callable[[], datetime]

STREAM_TIMEOUT_S = 10.0
_IDENTIFYING_BYTES = 4 * 2**20
_SCALERS = threading.local()


@dataclass(frozen=True, eq=False)
class VideoPicture:
    """A decoder's own frame, which is scaled and turned to BGR in one pass, and only if it is wanted."""

    frame: av.VideoFrame

    @property
    def nbytes(self) -> int:
        return sum(plane.buffer_size for plane in self.frame.planes)

    @property
    def extent(self) -> tuple[int, int]:
        width, height = self.frame.width, self.frame.height
        return (height, width) if round(self.frame.rotation / 90) % 2 else (width, height)

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        side = (size(self.extent) if callable(size) else size) or max(self.extent)
        width, height = fitted_size((self.frame.width, self.frame.height), min(side, max(self.extent)))
        # Setting a scaler up costs more than using it, so each thread keeps one.
        scaler = vars(_SCALERS).setdefault("mine", VideoReformatter())
        try:
            pixels = scaler.reformat(self.frame, width, height, "bgr24", interpolation="AREA").to_ndarray()
        except av.FFmpegError as error:
            raise FrameError(f"a damaged frame ({error.strerror})") from error
        return np.ascontiguousarray(np.rot90(pixels, round(self.frame.rotation / 90)), np.uint8), self.extent


def video_frames(path: Path, origin: Capture) -> Iterator[Frame | SkippedFrame]:
    """Frames are timed and placed by the flight log beside the file, or else timed from its creation_time."""
    try:
        log = FlightLog.beside(path)
        with path.open("rb") as file:
            identity = content_id(file.read(_IDENTIFYING_BYTES))
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace") as video:
            start, read = _creation_time(video.metadata), 0
            for index, item in enumerate(_decode(video, origin.source)):
                read += 1
                if isinstance(item, SkippedFrame):
                    yield item
                    continue
                time = start and start + timedelta(seconds=item[1])
                capture = replace(
                    origin, id=content_id(identity, str(index)), source=f"{origin.source}#{index}", camera=origin.source
                )
                yield Frame(log.describe(replace(capture, time=time), item[1]), item[0])
            # An edit list may hide up to a group of pictures, so a small shortfall is no damage.
            if read < max(1, 0.9 * (declared := video.streams.video[0].frames)):
                yield SkippedFrame(
                    origin.source, f"the rest of it, as only {read} of its {declared} frames could be read"
                )
    except (OSError, av.FFmpegError, SourceError) as error:
        yield SkippedFrame(origin.source, f"not a readable video ({getattr(error, 'strerror', error)})")


def stream_frames(url: str, clock: Clock) -> Iterator[Frame | SkippedFrame]:
    """Frames are timed as they arrive. Only one with a length may end. The password and query are in no message."""
    name = public_url(url)
    try:
        with av.open(url, timeout=STREAM_TIMEOUT_S, metadata_errors="replace") as stream:
            for index, item in enumerate(_decode(stream, name)):
                yield item if isinstance(item, SkippedFrame) else _live_frame(name, index, item[0], clock())
            if not stream.duration:
                raise SourceError(f"The stream {name} has broken off.")
    except av.FFmpegError as error:
        raise SourceError(f"The stream {name} cannot be read: {error.strerror}.") from None


def device_frames(device: str, clock: Clock) -> Iterator[Frame]:
    """Read a camera given by number or as /dev/videoN."""
    camera = cv2.VideoCapture(int(device) if device.isdecimal() else device)
    try:
        for index in count():
            grabbed, pixels = camera.read()
            if not grabbed:
                raise SourceError(f"Camera {device} gives no frames: is it plugged in, and free of other programs?")
            yield _live_frame(device, index, DecodedPicture(np.asarray(pixels)), clock())
    finally:
        camera.release()


def _live_frame(camera: str, index: int, picture: Picture, time: datetime) -> Frame:
    identity = uuid4().hex  # It can never be offered again.
    return Frame(Capture(id=identity, source=f"{camera}#{index}", camera=camera, time=plausible_time(time)), picture)


def _decode(container: av.container.InputContainer, name: str) -> Iterator[tuple[VideoPicture, float] | SkippedFrame]:
    """Yield each upright picture with its time in seconds."""
    if not container.streams.video:
        raise SourceError(f"{name} has no video track")
    container.streams.video[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    for packet in container.demux(container.streams.video[0]):
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            yield SkippedFrame(name, f"a damaged frame ({error.strerror})")
            continue
        yield from ((VideoPicture(frame), frame.time or 0.0) for frame in frames)


def _creation_time(metadata: dict[str, str]) -> datetime | None:
    with suppress(KeyError, ValueError):
        return plausible_time(datetime.fromisoformat(metadata["creation_time"].replace("Z", "+00:00")))
    return None
