"""Run a detector over frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from gfm_ros.core.errors import FrameError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import scale_to
from gfm_ros.observe.features import extract_features
from gfm_ros.trees.tags import read_tags

MAX_PIXELS_IN_FLIGHT = 64_000_000
"""The most pixels of all the frames that are in progress at once. It bounds memory, at the cost of working on very
large photos one at a time."""
_QUEUED_FRAMES_PER_WORKER = 2
"""How far reading may run ahead of the workers. A little keeps them busy; more only holds memory."""
_VIDEO_MEMORY_FACTOR = 4
"""A frame of a sequence counts this many times against the limit, since a video decoder keeps buffers of its own."""


class _Job(NamedTuple):
    """A frame that has been handed to the workers."""

    future: Future[Observation | SkippedFrame]
    pixel_cost: int


def observe(frame: Frame | SkippedFrame, detector: Detector, *, pictures: bool = True) -> Observation | SkippedFrame:
    """Decode one frame, and find its objects and features. A frame that cannot be decoded is skipped.

    Args:
        frame: The frame. One that was skipped already is returned as it is.
        detector: The detector to run.
        pictures: Whether to keep a thumbnail and close-ups, which serve to match overlapping frames and as evidence.
    """
    if isinstance(frame, SkippedFrame):
        return frame
    try:
        image, size = frame.picture.decode(detector.side_for)
    except FrameError as error:
        return SkippedFrame(frame.capture.source, str(error))
    tags = () if frame.capture.tree else read_tags(image)
    side = min(detector.side_for(size), max(image.shape[:2]))
    image = scale_to(image, side)
    found = detector(image, source_size=size)
    features = extract_features(image, size, found, detector, tags=tags, pictures=pictures)
    capture = frame.capture
    if detector.info.simulated:  # A model that has seen only renders gives no real result, even for a real photo.
        capture = replace(capture, simulated=True)
    return Observation(capture, size, found, detector.signature, features)


def observe_all(
    frames: Iterable[Frame | SkippedFrame], detector: Detector | Callable[[], Detector], *, pictures: bool = True
) -> Iterator[Observation | SkippedFrame]:
    """Run `observe` on several frames at once, in threads, and yield the results in the frames' order.

    Args:
        frames: The frames, which are read only as fast as they are needed.
        detector: The detector, or a function that returns the current one if it may be replaced meanwhile.
        pictures: As for `observe`.

    Raises:
        SourceError: Reading the frames failed. The results of all earlier frames have been yielded first.
    """

    def current_detector() -> Detector:
        return detector if isinstance(detector, Detector) else detector()

    workers = current_detector().head.streams + 1  # The extra one decodes while the others run the network.
    jobs: deque[_Job] = deque()
    source_error = None
    pool = ThreadPoolExecutor(workers)
    try:
        try:
            for frame in frames:
                pixel_cost = _pixel_cost(frame)
                while jobs and (jobs[0].future.done() or not _has_room(jobs, pixel_cost, workers)):
                    yield jobs.popleft().future.result()
                future = pool.submit(observe, frame, current_detector(), pictures=pictures)
                jobs.append(_Job(future, pixel_cost))
        except SourceError as error:
            source_error = error
        for job in jobs:
            yield job.future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    if source_error:
        raise source_error


def _has_room(jobs: deque[_Job], pixel_cost: int, workers: int) -> bool:
    """Return whether one more frame may be started beside these jobs."""
    if len(jobs) > _QUEUED_FRAMES_PER_WORKER * workers:
        return False
    return pixel_cost + sum(job.pixel_cost for job in jobs) <= MAX_PIXELS_IN_FLIGHT


def _pixel_cost(frame: Frame | SkippedFrame) -> int:
    """Return how much a frame counts against `MAX_PIXELS_IN_FLIGHT`."""
    if not isinstance(frame, Frame):
        return 0
    try:
        width, height = frame.picture.extent
    except FrameError:  # `observe` will report it.
        return 0
    if frame.capture.camera:
        return width * height * _VIDEO_MEMORY_FACTOR
    return width * height
