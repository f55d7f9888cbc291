"""The detector node: `detections` for every frame, and an annotated image while someone looks."""

import time
from collections.abc import Iterator
from threading import Event, Thread
from typing import Any

from gfm_msgs.msg import Detections
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from gfm_ros.detect.annotate import annotate
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.observation import Observation, observe
from gfm_ros.errors import SourceError
from gfm_ros.ingest.frame import Frame, Skipped
from gfm_ros.ingest.images import encode_jpeg
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import FLUSH_TIMEOUT, OrchardNode, kept
from gfm_ros.nodes.camera import CameraNode
from gfm_ros.settings import DetectorSettings
from gfm_ros.simulate import season
from gfm_ros.times import in_zone

HISTORY = 2000
"""Detections kept for a maturity node that starts late, restarts or falls behind."""


class DetectorNode(OrchardNode[DetectorSettings]):
    def __init__(self, camera: CameraNode, **options: Any) -> None:
        super().__init__("detector", DetectorSettings, **options)
        model = self.settings.model or ("" if camera.settings.source else season.MODEL)
        self._detector = Detector.load(model, confidence=self.settings.confidence)
        self._detector.warm_up()
        self._handover, self._zone = camera.handover, camera.zone
        self._detections = self.create_publisher(Detections, "detections", kept(HISTORY))
        self._annotated = self.create_publisher(Image, "annotated", 2)
        self._annotated_jpeg = self.create_publisher(CompressedImage, "annotated/compressed", 2)
        self._frames = self._unreadable = self._drawn = 0
        self._seconds = 0.0
        self._closing = Event()
        info = self._detector.info
        self.log.info(f"Model {model}: {', '.join(info.stages)}; {info.size} px, {info.precision}, OpenVINO.")
        if info.simulated and camera.settings.source:
            self.log.warning("This model knows rendered cones only, so every result is marked as simulated.")
        self._worker = Thread(target=self._work, daemon=True)
        self._worker.start()

    def _work(self) -> None:
        try:
            if self._handover.lossless:
                self._await_subscriber()
            self._publish_all()
            self.failure = self._handover.failure if self._closing.is_set() else self._ending()
        except Exception as error:
            self.failure = error

    def _await_subscriber(self) -> None:
        while not self._detections.get_subscription_count() and not self._closing.wait(0.05):
            self.log.info("Waiting for a subscriber to detections.", throttle_duration_sec=10.0, skip_first=True)

    def _publish_all(self) -> None:
        """A file's messages go out one behind, so that the last can say that it is."""
        held = None
        for message in self._detect():
            if self._handover.finite:
                message.next = Detections.NEXT_FOLLOWS
                message, held = held, message
            if message:
                self._detections.publish(message)
        if held:
            held.next = Detections.NEXT_FOLLOWS if self._closing.is_set() else Detections.NEXT_NONE
            self._detections.publish(held)

    def _detect(self) -> Iterator[Detections]:
        for frame in self._handover:
            started = time.perf_counter()
            observation = observe(frame, self._detector)
            if isinstance(observation, Skipped):
                self._unreadable += 1
                self.log.warning(str(observation))
                continue
            self._frames += 1
            self._seconds += time.perf_counter() - started
            header = messages.frame_header(frame, frame.capture.time and in_zone(frame.capture.time, self._zone))
            yield messages.from_observation(observation, header)
            self._draw(frame, observation, header)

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
        if self._handover.failure or (self._frames and self._handover.finite):
            return self._handover.failure
        return SourceError("The stream has ended." if self._frames else "None of the source's frames could be read.")

    def health(self) -> tuple[str, dict[str, object]]:
        problem = "No frame so far could be read." if self._unreadable and not self._frames else ""
        mean_ms = f"{1000 * self._seconds / max(1, self._frames):.1f}"
        return problem, {
            "frames": self._frames,
            "unreadable": self._unreadable,
            "drawn": self._drawn,
            "mean_ms": mean_ms,
        }

    def close(self) -> None:
        self._closing.set()
        self._handover.abandon()
        self._worker.join()
        self._detections.wait_for_all_acked(FLUSH_TIMEOUT)
