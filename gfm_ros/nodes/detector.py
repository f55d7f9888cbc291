"""The detector node: `detections` for every frame, and an annotated image while someone looks."""

import time
from collections import deque
from collections.abc import Iterator
from importlib.util import find_spec
from threading import Event, Thread
from typing import Any

from gfm_msgs.msg import Detections
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from gfm_ros import Detector
from gfm_ros.core.errors import GfmError, ModelError, SourceError
from gfm_ros.core.frame import Frame, SkippedFrame
from gfm_ros.core.observation import Observation
from gfm_ros.core.schema import validate
from gfm_ros.core.settings import DetectorSettings
from gfm_ros.core.times import in_zone
from gfm_ros.io.images import encode_jpeg
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import Health, OrchardNode
from gfm_ros.nodes.camera import CameraNode
from gfm_ros.nodes.detection_messages import from_observation
from gfm_ros.nodes.qos import FLUSH_TIMEOUT, transient_local_qos
from gfm_ros.observe.checkup import CaptureCheck
from gfm_ros.observe.pipeline import observe, observe_all
from gfm_ros.report.annotate import annotate
from gfm_ros.simulate import season as simulation

_MIN_FRAMES_TO_CHECK = 10
"""The capture is not criticised on fewer, since a camera's first frames often show nothing."""
_ANNOTATED_DEPTH = 2
"""A viewer wants the newest image, and images are large."""
_SUBSCRIBER_POLL_S = 0.05
"""How soon a replay goes on once it has a subscriber."""
_WAITING_LOG_PERIOD_S = 10.0
"""How often it says that it is still waiting for one."""


class DetectorNode(OrchardNode[DetectorSettings]):
    """Detects in the camera node's frames, on a thread of its own."""

    CHANGEABLE = ("model", "confidence", "size")

    def __init__(self, camera: CameraNode, **options: Any) -> None:
        super().__init__("detector", DetectorSettings, **options)
        self.delivered = False
        """The source has ended, and the subscribers have all of it."""
        self._frame_queue = camera.frame_queue
        self._zone = camera.zone
        self._throughput = self._frame_queue.finite and not camera.settings.rate
        self._default_model = "" if camera.settings.source else simulation.MODEL
        self._detector = self._load(self.settings)
        if self._detector.info.simulated and camera.settings.source:
            self.log.warning("This model knows rendered cones only, so every result is marked as simulated.")
        self.add_on_set_parameters_callback(self._on_parameters)

        self._detections = self.create_publisher(Detections, "detections", transient_local_qos(self.settings.history))
        self._annotated = self.create_publisher(Image, "annotated", _ANNOTATED_DEPTH)
        self._annotated_jpeg = self.create_publisher(CompressedImage, "annotated/compressed", _ANNOTATED_DEPTH)
        self._vision = None
        if find_spec("vision_msgs"):
            from gfm_ros.nodes.vision import VisionPublisher

            self._vision = VisionPublisher(self)

        self._check = CaptureCheck()
        self._frames = 0
        self._unreadable = 0
        self._drawn = 0
        self._total_latency_s = 0.0
        self._closing = Event()
        self._worker = Thread(target=self._work, daemon=True)
        self._worker.start()

    def health(self) -> Health:
        problem = ""
        if self._unreadable and not self._frames:
            problem = "No frame so far could be read."
        elif self._frames >= _MIN_FRAMES_TO_CHECK:
            problem = " ".join(self._check.findings())
        counters: dict[str, object] = {
            "frames": self._frames,
            "unreadable": self._unreadable,
            "drawn": self._drawn,
            "mean_ms": f"{1000 * self._total_latency_s / max(1, self._frames):.1f}",
        }
        return Health(problem, counters)

    def close(self) -> None:
        self._closing.set()
        self._frame_queue.abandon()
        self._worker.join()
        self._detections.wait_for_all_acked(FLUSH_TIMEOUT)

    def _load(self, settings: DetectorSettings) -> Detector:
        model = settings.model or self._default_model
        detector = Detector.load(
            model,
            size=settings.size,
            confidence=settings.confidence,
            backend=settings.backend,
            device=settings.device,
            throughput=self._throughput,
        )
        detector.warm_up()
        assert detector.head.runtime
        details = f"{settings.size or detector.info.size} px, {detector.info.precision}, {detector.head.runtime.name}"
        self.log.info(f"Model {model}: {', '.join(detector.stages)}; {details}.")
        return detector

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """The old detector goes on until the new one is ready, and stays if that does not fit the season."""
        changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in self.CHANGEABLE}
        if not changes:
            return SetParametersResult(successful=True)
        try:
            settings = validate(DetectorSettings, self.settings.model_dump() | changes, origin="The parameters")
            detector = self._load(settings)
            old, new = self._detector.info, detector.info
            if set(new.stages) != set(old.stages) or new.simulated != old.simulated:
                raise ModelError("That model has other stages, or mixes simulated with real: it needs its own store.")
        except GfmError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        self._detector = detector
        return SetParametersResult(successful=True)

    def _work(self) -> None:
        try:
            if self._frame_queue.finite:
                self._publish_file()
            else:
                for message in self._detect():
                    self._publish(message)
            self.failure = self._frame_queue.failure if self._closing.is_set() else self._finish()
        except Exception as error:
            self.failure = error

    def _publish_file(self) -> None:
        """Publish each message once the next is ready, so that the last can say that it is the last."""
        previous = None
        for message in self._detect():
            if previous:
                previous.next = Detections.NEXT_FOLLOWS
                self._publish(previous)
            previous = message
        if previous:
            previous.next = Detections.NEXT_FOLLOWS if self._closing.is_set() else Detections.NEXT_NONE
            self._publish(previous)

    def _publish(self, message: Detections) -> None:
        # A replay loses nothing by waiting, at its start or while the link is down.
        while self._frame_queue.lossless and not self._detections.get_subscription_count():
            if self._closing.wait(_SUBSCRIBER_POLL_S):
                break
            waiting = "Waiting for a subscriber to detections."
            self.log.info(waiting, throttle_duration_sec=_WAITING_LOG_PERIOD_S, skip_first=True)
        self._detections.publish(message)

    def _detect(self) -> Iterator[Detections]:
        """Yield each frame's message. Its other topics are served when the caller comes back for the next."""
        for frame, result in self._observe():
            if isinstance(result, SkippedFrame):
                self._unreadable += 1
                self.log.warning(str(result))
                continue
            capture = frame.capture
            header = messages.frame_header(frame, in_zone(capture.time, self._zone) if capture.time else None)
            yield from_observation(result, header)
            if self._vision:
                self._vision.publish(result.detections, header)
            self._draw(frame, result, header)
            # Only a frame with a position and no name depends on its pose for its tree.
            needs_pose = capture.position and not (capture.tree or capture.folders)
            self._check.add(result, None, named=not needs_pose)

    def _observe(self) -> Iterator[tuple[Frame, Observation | SkippedFrame]]:
        """Yield each frame with what it showed, and keep the counters of frames and latency."""
        in_flight: deque[tuple[Frame, float]] = deque()

        def take_frames() -> Iterator[Frame]:
            for frame in self._frame_queue:
                in_flight.append((frame, time.perf_counter()))
                yield frame

        if self._throughput:
            results = observe_all(take_frames(), lambda: self._detector)
        else:
            results = (observe(frame, self._detector) for frame in take_frames())
        for result in results:
            frame, started = in_flight.popleft()
            if isinstance(result, Observation):
                self._frames += 1
                self._total_latency_s += time.perf_counter() - started
            yield frame, result

    def _draw(self, frame: Frame, observation: Observation, header: Header) -> None:
        wants_raw = self._annotated.get_subscription_count()
        wants_jpeg = self._annotated_jpeg.get_subscription_count()
        if not (wants_raw or wants_jpeg):
            return
        image = annotate(frame.picture, observation)
        self._drawn += 1
        if wants_raw:
            self._annotated.publish(messages.raw_image(image, header))
        if wants_jpeg:
            self._annotated_jpeg.publish(messages.jpeg_image(encode_jpeg(image), header))

    def _finish(self) -> Exception | None:
        """Wait until the subscribers have every message. Return why the source ended, unless it ended well."""
        self.log.info(f"The source has ended after {self._frames} frames.")
        while not (self._detections.wait_for_all_acked(FLUSH_TIMEOUT) or self._closing.is_set()):
            pass
        self.delivered = True
        if self._frame_queue.failure:
            return self._frame_queue.failure
        if not self._frames:
            return SourceError("None of the source's frames could be read.")
        return None if self._frame_queue.finite else SourceError("The stream has ended.")
