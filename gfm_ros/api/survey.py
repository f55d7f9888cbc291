"""Add sources to a season."""

from collections.abc import Callable, Iterable, Iterator

from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.counting.recorder import Recorder
from gfm_ros.detect.detector import Detector
from gfm_ros.observe.pipeline import observe_all

Observer = Callable[[Iterable[Frame | SkippedFrame], Detector], Iterator[Observation | SkippedFrame]]


def survey_frames(
    frames: Iterable[Frame | SkippedFrame], detector: Detector, recorder: Recorder, observer: Observer = observe_all
) -> Iterator[SkippedFrame]:
    """Detect and record each frame that is not stored yet, yielding those that cannot be read.

    Every frame is committed on its own, so an interrupted survey loses nothing and resumes where it stopped.
    """
    wanted = (
        each for each in frames if isinstance(each, SkippedFrame) or recorder.needs(each.capture, detector.signature)
    )
    for item in observer(wanted, detector):
        if isinstance(item, SkippedFrame):
            yield item
        else:
            recorder.record(item)


def survey_observations(observations: Iterable[Observation], recorder: Recorder) -> None:
    """Record all of a detections file, or none of it."""
    with recorder.store.database.transaction(write=True):
        for observation in observations:
            recorder.record(observation)
