"""The detector node: `detections` for every frame, and an annotated image while someone looks."""

import time
from collections import deque
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from threading import Event, Thread
from typing import Any

from gfm_msgs.msg import Detections
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from gfm_ros.core.errors import GfmError, ModelError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.core.schema import validate
from gfm_ros.core.settings import DetectorSettings
from gfm_ros.core.times import in_zone
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import encode_jpeg
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import FLUSH_TIMEOUT, OrchardNode, transient_local_qos
from gfm_ros.nodes.camera import CameraNode
from gfm_ros.observe.checkup import CaptureCheck
from gfm_ros.observe.pipeline import observe, observe_all
from gfm_ros.report.annotate import annotate
from gfm_ros.simulate import season

_JUDGED_FROM = 10


class DetectorNode(OrchardNode[DetectorSettings]):
    CHANGEABLE = ("model", "confidence", "size")

    def __init__(self, camera: CameraNode, **options: Any) -> None:
        super().__init__("detector", DetectorSettings, **options)
        self._frame_queue, self._zone, self._checkup = camera.frame_queue, camera.zone, CaptureCheck()
        self._throughput = self._frame_queue.finite and not camera.settings.rate
        self._default_model = "" if camera.settings.source else season.MODEL
        self._detector = self._load(self.settings)
        self.add_on_set_parameters_callback(self._change)
        self._vision = import_module("gfm_ros.nodes.vision") if find_spec("vision_msgs") else None
        if self._vision:
            self._standard = self.create_publisher(self._vision.MESSAGE, "detections_2d", 10)
        self._detections = self.create_publisher(Detections, "detections", transient_local_qos(self.settings.history))
        self._annotated = self.create_publisher(Image, "annotated", 2)
        self._annotated_jpeg = self.create_publisher(CompressedImage, "annotated/compressed", 2)
        self._frames = self._unreadable = self._drawn = 0
        self._seconds = 0.0
        self.delivered = False
        """The source has ended, and the subscribers have all of it."""
        self._closing = Event()
        if self._detector.info.simulated and camera.settings.source:
            self.log.warning("This model knows rendered cones only, so every result is marked as simulated.")
        self._worker = Thread(target=self._work, daemon=True)
        self._worker.start()

    def _load(self, settings: DetectorSettings) -> Detector:
        model, options = settings.model or self._default_model, settings.model_dump(exclude={"model", "history"})
        (detector := Detector.load(model, throughput=self._throughput, **options)).warm_up()
        info = detector.info
        how = f"{settings.size or info.size} px, {info.precision}, {detector.head.runtime}"
        self.log.info(f"Model {model}: {', '.join(info.stages)}; {how}.")
        return detector

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        """The old detector goes on until the new one is ready, and stays if that does not fit the season."""
        if not (changes := {each.name: each.value for each in parameters if each.name in self.CHANGEABLE}):
            return SetParametersResult(successful=True)
        try:
            settings = validate(DetectorSettings, self.settings.model_dump() | changes, origin="The parameters")
            old, new = self._detector.info, (detector := self._load(settings)).info
            if set(new.stages) != set(old.stages) or new.simulated != old.simulated:
                raise ModelError("That model has other stages, or mixes simulated with real: it needs its own store.")
        except GfmError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings, self._detector = settings, detector
        return SetParametersResult(successful=True)

    def _work(self) -> None:
        try:
            self._publish_all()
            self.failure = self._frame_queue.failure if self._closing.is_set() else self._ending()
        except Exception as error:
            self.failure = error

    def _await_subscriber(self) -> None:
        """A replay loses nothing by waiting, at its start or while the link is down."""
        while (
            self._frame_queue.lossless
            and not self._detections.get_subscription_count()
            and not self._closing.wait(0.05)
        ):
            self.log.info("Waiting for a subscriber to detections.", throttle_duration_sec=10.0, skip_first=True)

    def _publish_all(self) -> None:
        """A file's messages go out one behind, so that the last can say that it is."""
        held = None
        for message in self._detect():
            if self._frame_queue.finite:
                message.next = Detections.NEXT_FOLLOWS
                message, held = held, message
            if message:
                self._await_subscriber()
                self._detections.publish(message)
        if held:
            self._await_subscriber()
            held.next = Detections.NEXT_FOLLOWS if self._closing.is_set() else Detections.NEXT_NONE
            self._detections.publish(held)

    def _detect(self) -> Iterator[Detections]:
        taken: deque[tuple[Frame, float]] = deque()

        def frames() -> Iterator[Frame]:
            for frame in self._frame_queue:
                taken.append((frame, time.perf_counter()))
                yield frame

        one_by_one = (observe(frame, self._detector) for frame in frames())
        for observation in observe_all(frames(), lambda: self._detector) if self._throughput else one_by_one:
            frame, started = taken.popleft()
            if isinstance(observation, SkippedFrame):
                self._unreadable += 1
                self.log.warning(str(observation))
                continue
            self._frames += 1
            self._seconds += time.perf_counter() - started
            capture = frame.capture
            header = messages.frame_header(frame, capture.time and in_zone(capture.time, self._zone))
            yield messages.from_observation(observation, header)
            if self._vision and self._standard.get_subscription_count():
                self._standard.publish(self._vision.to_message(observation.detections, header))
            self._draw(frame, observation, header)
            self._checkup.add(observation, None, named=bool(capture.tree or capture.folders or not capture.position))

    def _draw(self, frame: Frame, observation: Observation, header: Header) -> None:
        raw, jpeg = self._annotated.get_subscription_count(), self._annotated_jpeg.get_subscription_count()
        if not (raw or jpeg):
            return
        image = annotate(frame.picture, observation)
        self._drawn += 1
        if raw:
            self._annotated.publish(messages.raw_image(image, header))
        if jpeg:
            self._annotated_jpeg.publish(messages.jpeg_image(encode_jpeg(image), header))

    def _ending(self) -> Exception | None:
        self.log.info(f"The source has ended after {self._frames} frames.")
        while not (self._detections.wait_for_all_acked(FLUSH_TIMEOUT) or self._closing.is_set()):
            pass
        self.delivered = True
        if self._frame_queue.failure or (self._frames and self._frame_queue.finite):
            return self._frame_queue.failure
        return SourceError("The stream has ended." if self._frames else "None of the source's frames could be read.")

    def health(self) -> tuple[str, dict[str, object]]:
        problem = "No frame so far could be read." if self._unreadable and not self._frames else ""
        problem += " ".join(self._checkup.findings()) if self._frames >= _JUDGED_FROM else ""
        mean_ms = f"{1000 * self._seconds / max(1, self._frames):.1f}"
        return problem, {
            "frames": self._frames,
            "unreadable": self._unreadable,
            "drawn": self._drawn,
            "mean_ms": mean_ms,
        }

    def close(self) -> None:
        self._closing.set()
        self._frame_queue.abandon()
        self._worker.join()
        self._detections.wait_for_all_acked(FLUSH_TIMEOUT)
