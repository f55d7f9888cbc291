"""Add sources to a season."""

from collections.abc import Callable, Iterable, Iterator

from gfm_ros.detect.detector import Detector
from gfm_ros.detect.observation import Observation, observe_all
from gfm_ros.ingest.frame import Frame, Skipped
from gfm_ros.orchard.recorder import Recorder

Observer = Callable[[Iterable[Frame | Skipped], Detector], Iterator[Observation | Skipped]]


def survey_frames(
    frames: Iterable[Frame | Skipped], detector: Detector, recorder: Recorder, observer: Observer = observe_all
) -> Iterator[Skipped]:
    """Detect and record each frame that is not stored yet, yielding those that cannot be read.

    Every frame is committed on its own, so an interrupted survey loses nothing and resumes where it stopped.
    """
    wanted = (each for each in frames if isinstance(each, Skipped) or recorder.needs(each.capture, detector.signature))
    for item in observer(wanted, detector):
        if isinstance(item, Skipped):
            yield item
        else:
            recorder.record(item)


def survey_observations(observations: Iterable[Observation], recorder: Recorder) -> None:
    """Record all of a detections file, or none of it."""
    with recorder.store.database.transaction(write=True):
        for observation in observations:
            recorder.record(observation)
