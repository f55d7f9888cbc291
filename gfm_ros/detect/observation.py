"""Run a detector over frames."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from gfm_ros.detect.detections import Detections
from gfm_ros.detect.detector import Detector
from gfm_ros.errors import FrameError, SourceError
from gfm_ros.ingest.frame import Capture, Frame, Skipped
from gfm_ros.ingest.images import Pixels

_DECODE_AHEAD = 3
_Loaded = tuple[Capture, Pixels, tuple[int, int]]


@dataclass(frozen=True)
class Observation:
    """What one frame showed."""

    capture: Capture
    size: tuple[int, int] | None
    """Width and height of the upright image."""
    detections: Detections
    model: str = ""
    """The signature of the detector."""


def observe(frame: Frame | Skipped, detector: Detector) -> Observation | Skipped:
    """Decode one frame and detect in it."""
    return _detect(_load(frame, detector.size), detector)


def observe_all(frames: Iterable[Frame | Skipped], detector: Detector) -> Iterator[Observation | Skipped]:
    """Observe frames in order, decoding the next ones meanwhile. A source that fails gives up all it had first."""
    pending: deque[Future[_Loaded | Skipped]] = deque()
    failure = None
    with ThreadPoolExecutor(2) as pool:
        try:
            for frame in frames:
                pending.append(pool.submit(_load, frame, detector.size))
                if len(pending) > _DECODE_AHEAD:
                    yield _detect(pending.popleft().result(), detector)
        except SourceError as error:
            failure = error
        yield from (_detect(future.result(), detector) for future in pending)
    if failure:
        raise failure


def _load(frame: Frame | Skipped, size: int) -> _Loaded | Skipped:
    if isinstance(frame, Skipped):
        return frame
    try:
        return frame.capture, *frame.picture.decode(size)
    except FrameError as error:
        return Skipped(frame.capture.source, str(error))


def _detect(loaded: _Loaded | Skipped, detector: Detector) -> Observation | Skipped:
    if isinstance(loaded, Skipped):
        return loaded
    capture, image, size = loaded
    # What a model of rendered cones makes of a real photo is no more real than the model.
    capture = replace(capture, simulated=capture.simulated or detector.info.simulated)
    return Observation(capture, size, detector(image, source_size=size), detector.signature)
