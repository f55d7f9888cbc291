"""The camera node: frames from any source, with their pose and tree id."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event, Thread
from typing import Any

from rclpy.node import Node

from gfm_ros.core.errors import SourceError
from gfm_ros.core.frame import Frame, SkippedFrame, Source
from gfm_ros.core.settings import SOURCE_VARIABLE, CameraSettings
from gfm_ros.core.times import machine_zone, parse_zone, plausible_time
from gfm_ros.ingest.ros_images import COMPRESSED_IMAGE, IMAGE
from gfm_ros.ingest.sources import Kind, kind_of, open_source
from gfm_ros.ingest.synchronizer import INFO, STAMPED_TREE, TREE, PoseSynchronizer, context_topics
from gfm_ros.io.files import public_url
from gfm_ros.nodes.base import OrchardNode
from gfm_ros.nodes.frame_queue import FrameQueue
from gfm_ros.nodes.subscriber import AdaptiveSubscriber
from gfm_ros.simulate.season import SimulatedSeason

SILENCE_S, MAX_SKEW_S, RECONNECT_S = 5.0, 60.0, 1.0
LIVE_WAIT_NS = 250_000_000
"""How long a live image may wait for the pose after it."""
REPLAY_WAIT_NS = 4_000_000_000
"""How long a replayed image may wait for its id and pose. Fast DDS resends a lost message within 3 s."""


class CameraNode(OrchardNode[CameraSettings]):
    """Hands its frames to the detector node, which shares its process."""

    def __init__(self, **options: Any) -> None:
        super().__init__("camera", CameraSettings, **options)
        whole = os.environ.get(SOURCE_VARIABLE, "")
        self._name = name = whole if public_url(whole) == self.settings.source else self.settings.source
        kind = kind_of(name) if name else Kind.FILES
        finite = kind in {Kind.FILES, Kind.BAG}
        self.zone = parse_zone(self.settings.timezone or machine_zone())
        self.frame_queue = FrameQueue(lossless=finite or self.settings.lossless, finite=finite)
        self._frames = self._unreadable = 0
        self._last_frame, self._skew = time.monotonic(), 0.0
        self._closing = Event()
        self._reader: Thread | None = None
        self.subscribers: list[AdaptiveSubscriber] = []
        if kind is Kind.TOPIC:
            self._listen(name)
            return
        if name:
            source = open_source(name, self.now, rig=self.settings, by_day=True)
        else:
            self.log.info("No source was given: playing the simulated orchard.")
            source = SimulatedSeason(seed=self.settings.seed).source()
        self._reader = Thread(target=self._read, args=[source], daemon=True)
        self._reader.start()

    def _read(self, source: Source) -> None:
        period = 1 / self.settings.rate if self.settings.rate and self.frame_queue.finite else 0
        try:
            for item in source.frames if self.frame_queue.finite else self._reconnecting(source):
                if self._closing.wait(max(0.0, self._last_frame + period - time.monotonic())):
                    break
                self._pass_on(item)
        except Exception as error:
            self.frame_queue.end(error)
        else:
            self.frame_queue.end()

    def _reconnecting(self, source: Source) -> Iterator[Frame | SkippedFrame]:
        """A camera that has worked is tried again until it returns. One that never has is a mistake."""
        while True:
            try:
                yield from source.frames
                return
            except SourceError as error:
                if not self._frames:
                    raise
                self.log.warning(f"{error} Trying again.", throttle_duration_sec=30.0)
            if self._closing.wait(RECONNECT_S):
                return
            source = open_source(self._name, self.now)

    def _listen(self, topic: str) -> None:
        lossless = self.settings.lossless
        kinds: tuple[str, ...] = (
            (COMPRESSED_IMAGE, IMAGE) if topic.endswith("compressed") else (IMAGE, COMPRESSED_IMAGE)
        )
        wanted = {topic: kinds} | context_topics(self.settings, topic)
        self.subscribers = [
            AdaptiveSubscriber(self, name, kinds, self._on_message, lossless=lossless) for name, kinds in wanted.items()
        ]
        self._synchronizer = PoseSynchronizer(
            self.subscribers[0].topic, wait=REPLAY_WAIT_NS if lossless else LIVE_WAIT_NS, rig=self.settings
        )
        self._synchronizer.expected = [each.kind for each in self.subscribers[1:] if lossless]
        self._polled = False
        self.every(0.1, self._poll)
        self.log.info(f"Listening to the topic {self.subscribers[0].topic}.")

    def _on_message(self, kind: str, message: Any, sent: int) -> None:
        now = time.monotonic_ns()
        self._synchronizer.add(kind, message, sent=sent or now, clock=self.get_clock().now().nanoseconds, arrived=now)
        self._release()

    def _poll(self) -> None:
        for subscriber in self.subscribers:
            subscriber.adapt()
        self._polled = True
        prompt = () if self.settings.lossless else (TREE, STAMPED_TREE, INFO)
        self._synchronizer.expected = {
            each.kind for each in self.subscribers[1:] if each.heard_of and each.kind not in prompt
        }
        self._release()

    def _release(self) -> None:
        if not self._polled or any(each.awaited for each in self.subscribers):
            return
        for frame in self._synchronizer.release(time.monotonic_ns()):
            self._pass_on(frame)

    def _pass_on(self, item: Frame | SkippedFrame) -> None:
        self._last_frame = time.monotonic()
        if isinstance(item, SkippedFrame):
            self._unreadable += 1
            self.log.warning(str(item))
            return
        self._frames += 1
        if item.header and item.capture.time and plausible_time(now := self.now()):
            self._skew = (now - item.capture.time).total_seconds()
        if self.settings.tree and not item.capture.tree:
            item = replace(item, capture=replace(item.capture, tree=self.settings.tree))
        self.frame_queue.put(item)

    def health(self) -> tuple[str, dict[str, object]]:
        problem, images = "", self.subscribers[0] if self.subscribers else None
        if not self.frame_queue.finite and time.monotonic() - self._last_frame > SILENCE_S:
            problem = "No frames are arriving."
            if images and not images.heard_of:
                problem = (
                    f"No frames are arriving from '{self.settings.source}', which is no file or folder and so was "
                    f"taken for a topic. Image topics with a publisher: {', '.join(published_images(self)) or 'none'}."
                )
            elif images and not images.reliable:
                problem += " They are published best effort, which loses large ones: publish reliably, or compressed."
        elif images and self.settings.lossless and not images.reliable:
            problem = "The images are published best effort, so some may be lost before they arrive."
        elif images and not self.settings.lossless and abs(self._skew) > MAX_SKEW_S:
            problem = (
                f"The images' stamps are {abs(self._skew):,.0f} s {'behind' if self._skew > 0 else 'ahead of'} this "
                "clock: synchronise the two, or for a replay set lossless and use_sim_time."
            )
        dropped = self.frame_queue.dropped + (images.lost if images else 0)
        counters = {"frames": self._frames, "dropped": dropped, "unreadable": self._unreadable}
        return problem, {**counters, "queued": len(self.frame_queue)}

    def close(self) -> None:
        self._closing.set()
        left = self.frame_queue.abandon()
        if left and self.frame_queue.lossless:
            self.log.warning("Stopped before every frame was detected. Play the source again: nothing counts twice.")
        if self._reader:
            self._reader.join(timeout=2)


def published_images(node: Node) -> list[str]:
    return [
        name
        for name, kinds in node.get_topic_names_and_types()
        if {IMAGE, COMPRESSED_IMAGE} & set(kinds) and node.count_publishers(name) and "annotated" not in name
    ]
