"""The camera node: frames from any source, with their pose and tree id."""

import time
from dataclasses import replace
from threading import Event, Thread
from typing import Any

from gfm_ros.ingest.frame import Frame, Skipped, Source
from gfm_ros.ingest.joiner import CONTEXT_TOPICS, Joiner
from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE
from gfm_ros.ingest.sources import Kind, kind_of, open_source
from gfm_ros.nodes.base import OrchardNode
from gfm_ros.nodes.handover import Handover
from gfm_ros.nodes.subscriber import AdaptiveSubscriber
from gfm_ros.settings import CameraSettings
from gfm_ros.simulate.season import Season
from gfm_ros.times import machine_zone, parse_zone

SILENCE_S = 5.0
REPLAY_WAIT_NS = 4_000_000_000
"""How long a replayed image may wait for its id and pose. Fast DDS resends a lost message within 3 s."""


class CameraNode(OrchardNode[CameraSettings]):
    """Hands its frames to the detector node, which shares its process."""

    def __init__(self, **options: Any) -> None:
        super().__init__("camera", CameraSettings, **options)
        name = self.settings.source
        kind = kind_of(name) if name else Kind.FILES
        finite = kind in {Kind.FILES, Kind.BAG}
        self.zone = parse_zone(self.settings.timezone or machine_zone())
        self.handover = Handover(lossless=finite or self.settings.lossless, finite=finite)
        self._frames = self._unreadable = 0
        self._last_frame = time.monotonic()
        self._closing = Event()
        self._reader: Thread | None = None
        self._subscribers: list[AdaptiveSubscriber] = []
        if kind is Kind.TOPIC:
            self._listen(name)
            return
        if name:
            source = open_source(name, self.now, bag_topic=self.settings.bag_topic, by_day=True)
        else:
            self.log.info("No source was given: playing the simulated orchard.")
            source = Season(seed=self.settings.seed).source()
        self._reader = Thread(target=self._read, args=[source], daemon=True)
        self._reader.start()

    def _read(self, source: Source) -> None:
        period = 1 / self.settings.rate if self.settings.rate and self.handover.finite else 0
        try:
            for item in source.frames:
                if self._closing.wait(max(0.0, self._last_frame + period - time.monotonic())):
                    break
                self._pass_on(item)
        except Exception as error:
            self.handover.end(error)
        else:
            self.handover.end()

    def _listen(self, topic: str) -> None:
        lossless = self.settings.lossless
        kinds = [COMPRESSED_IMAGE, IMAGE] if topic.endswith("compressed") else [IMAGE, COMPRESSED_IMAGE]
        wanted = {topic: kinds} | {name: [kind] for kind, name in CONTEXT_TOPICS.items()}
        self._subscribers = [
            AdaptiveSubscriber(self, name, kinds, self._on_message, lossless=lossless) for name, kinds in wanted.items()
        ]
        self._joiner = Joiner(self._subscribers[0].topic, wait=REPLAY_WAIT_NS if lossless else 0)
        self._joiner.expected = CONTEXT_TOPICS.keys()
        self.every(0.1, self._poll)
        self.every(SILENCE_S, self._warn)
        self.log.info(f"Listening to the topic {self._subscribers[0].topic}.")

    def _on_message(self, kind: str, message: Any, sent: int) -> None:
        now = time.monotonic_ns()
        self._joiner.add(kind, message, sent=sent or now, clock=self.get_clock().now().nanoseconds, arrived=now)
        self._release()

    def _poll(self) -> None:
        for subscriber in self._subscribers:
            subscriber.adapt()
        self._joiner.expected = {each.kind for each in self._subscribers[1:] if each.heard_of}
        self._release()

    def _release(self) -> None:
        for frame in self._joiner.release(time.monotonic_ns()):
            self._pass_on(frame)

    def _pass_on(self, item: Frame | Skipped) -> None:
        self._last_frame = time.monotonic()
        if isinstance(item, Skipped):
            self._unreadable += 1
            self.log.warning(str(item))
            return
        self._frames += 1
        if self.settings.tree and not item.capture.tree:
            item = replace(item, capture=replace(item.capture, tree=self.settings.tree))
        self.handover.put(item)

    def _warn(self) -> None:
        if problem := self.health()[0]:
            self.log.warning(problem, throttle_duration_sec=6 * SILENCE_S)

    def health(self) -> tuple[str, dict[str, object]]:
        problem = ""
        if not self.handover.finite and time.monotonic() - self._last_frame > SILENCE_S:
            problem = "No frames are arriving."
            if self._subscribers and not self._subscribers[0].heard_of:
                topics = [
                    name
                    for name, kinds in self.get_topic_names_and_types()
                    if {IMAGE, COMPRESSED_IMAGE} & set(kinds)
                    and self.count_publishers(name)
                    and "annotated" not in name
                ]
                problem = (
                    f"No frames are arriving from '{self.settings.source}', which is no file or folder and so was "
                    f"taken for a topic. Image topics with a publisher: {', '.join(topics) or 'none'}."
                )
        elif self._subscribers and self.settings.lossless and not self._subscribers[0].reliable:
            problem = "The images are published best effort, so some may be lost before they arrive."
        counters = {"frames": self._frames, "dropped": self.handover.dropped, "unreadable": self._unreadable}
        return problem, {**counters, "queued": len(self.handover)}

    def close(self) -> None:
        self._closing.set()
        left = self.handover.abandon()
        if left and self.handover.lossless:
            self.log.warning("Stopped before every frame was detected. Play the source again: nothing counts twice.")
        if self._reader:
            self._reader.join(timeout=2)
