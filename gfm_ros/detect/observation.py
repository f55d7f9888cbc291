"""Run a detector over frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from gfm_ros.detect import looks
from gfm_ros.detect.detections import Detections
from gfm_ros.detect.detector import Detector
from gfm_ros.errors import FrameError, SourceError
from gfm_ros.ingest.frame import Capture, Frame, Skipped, clip_of
from gfm_ros.ingest.images import scale_to

MAX_PIXELS_IN_FLIGHT = 64_000_000


@dataclass(frozen=True)
class Observation:
    """What one frame showed."""

    capture: Capture
    size: tuple[int, int] | None
    """Width and height of the upright image."""
    detections: Detections
    model: str = ""
    """The signature of the detector."""
    look: looks.Look = looks.Look()  # noqa: RUF009 - immutable


def observe(frame: Frame | Skipped, detector: Detector, *, pictures: bool = True) -> Observation | Skipped:
    """Decode one frame and detect in it. Its small `pictures` serve to find overlaps and as evidence."""
    if isinstance(frame, Skipped):
        return frame
    try:
        image, size = frame.picture.decode(detector.side_for)
    except FrameError as error:
        return Skipped(frame.capture.source, str(error))
    tags = () if frame.capture.tree else looks.read_tags(image)
    image = scale_to(image, min(detector.side_for(size), max(image.shape[:2])))
    found = detector(image, source_size=size)
    look = looks.look_at(image, size, found, detector, tags=tags, pictures=pictures)
    # What a model of rendered cones makes of a real photo is no more real than the model.
    capture = replace(frame.capture, simulated=True) if detector.info.simulated else frame.capture
    return Observation(capture, size, found, detector.signature, look)


def observe_all(
    frames: Iterable[Frame | Skipped], detector: Detector | Callable[[], Detector], *, pictures: bool = True
) -> Iterator[Observation | Skipped]:
    """Observe several frames at once, and yield them in order. A source that fails gives up all it had first."""
    pending: deque[tuple[Future[Observation | Skipped], int]] = deque()
    current = (lambda: detector) if isinstance(detector, Detector) else detector
    failure, workers = None, current().head.streams + 1
    pool = ThreadPoolExecutor(workers)
    try:
        try:
            for frame in frames:
                pixels = _pixels(frame)
                while pending and (
                    pending[0][0].done()
                    or len(pending) > 2 * workers
                    or pixels + sum(held for _, held in pending) > MAX_PIXELS_IN_FLIGHT
                ):
                    yield pending.popleft()[0].result()
                pending.append((pool.submit(observe, frame, current(), pictures=pictures), pixels))
        except SourceError as error:
            failure = error
        yield from (future.result() for future, _ in pending)
    finally:
        pool.shutdown(cancel_futures=True)
    if failure:
        raise failure


def _pixels(frame: Frame | Skipped) -> int:
    """What a frame costs to hold. Video decoders keep buffers of their own, so its frames count fourfold."""
    with suppress(FrameError):
        if isinstance(frame, Frame):
            width, height = frame.picture.extent
            return width * height * (4 if clip_of(frame.capture.source) else 1)
    return 0
