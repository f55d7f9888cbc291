"""Run a detector over frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from gfm_ros.core.errors import FrameError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import scale_to
from gfm_ros.observe.features import extract_features
from gfm_ros.trees.tags import read_tags

MAX_PIXELS_IN_FLIGHT = 64_000_000


def observe(frame: Frame | SkippedFrame, detector: Detector, *, pictures: bool = True) -> Observation | SkippedFrame:
    """Decode one frame and detect in it. Its small `pictures` serve to find overlaps and as evidence."""
    if isinstance(frame, SkippedFrame):
        return frame
    try:
        image, size = frame.picture.decode(detector.side_for)
    except FrameError as error:
        return SkippedFrame(frame.capture.source, str(error))
    tags = () if frame.capture.tree else read_tags(image)
    image = scale_to(image, min(detector.side_for(size), max(image.shape[:2])))
    found = detector(image, source_size=size)
    features = extract_features(image, size, found, detector, tags=tags, pictures=pictures)
    # What a model of rendered cones makes of a real photo is no more real than the model.
    capture = replace(frame.capture, simulated=True) if detector.info.simulated else frame.capture
    return Observation(capture, size, found, detector.signature, features)


def observe_all(
    frames: Iterable[Frame | SkippedFrame], detector: Detector | Callable[[], Detector], *, pictures: bool = True
) -> Iterator[Observation | SkippedFrame]:
    """Observe several frames at once, and yield them in order. A source that fails gives up all it had first."""
    pending: deque[tuple[Future[Observation | SkippedFrame], int]] = deque()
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


def _pixels(frame: Frame | SkippedFrame) -> int:
    """What a frame costs to hold. Video decoders keep buffers of their own, so its frames count fourfold."""
    with suppress(FrameError):
        if isinstance(frame, Frame):
            width, height = frame.picture.extent
            return width * height * (4 if frame.capture.camera else 1)
    return 0
