"""The maturity node: detections add up to each tree's state, in the season store and on `maturity`."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Any

from gfm_msgs.msg import Detections
from gfm_msgs.srv import GetMaturity
from visualization_msgs.msg import MarkerArray

from gfm_ros.core.errors import ConfigError, FrameError, ModelError
from gfm_ros.core.settings import MaturitySettings
from gfm_ros.core.times import parse_day, plausible_time
from gfm_ros.counting.recorder import Recorder
from gfm_ros.maturity.monitor import Monitor, Update
from gfm_ros.nodes import messages
from gfm_ros.nodes.base import OrchardNode, transient_local_qos
from gfm_ros.nodes.markers import markers
from gfm_ros.nodes.maturity_publisher import MaturityPublisher
from gfm_ros.report.status import as_line
from gfm_ros.store.store import Store, choose_crop
from gfm_ros.trees.tree_lists import read_trees

RELOAD_S = 30.0
"""The least time between readings of the whole store, which is more for an orchard that takes long."""
TICK = timedelta(minutes=1)
DWELL = timedelta(minutes=1)


class MaturityNode(OrchardNode[MaturitySettings]):
    LOGS_PROBLEMS = False  # Each is logged once, as it arises.

    def __init__(self, **options: Any) -> None:
        super().__init__("maturity", MaturitySettings, **options)
        settings = self.settings
        if not settings.store:
            raise ConfigError("The maturity node needs the 'store' parameter when it is run on its own.")
        path, day = Path(settings.store).expanduser(), parse_day(settings.date) if settings.date else None
        trees = read_trees(Path(settings.trees).expanduser(), settings.trees_crs) if settings.trees else None
        self._store = Store(path, crop=choose_crop(settings.crop, path, ()), timezone=settings.timezone, trees=trees)
        self._recorder = Recorder(self._store, day=day)
        if settings.lossless:
            self._monitor = Monitor(self._recorder)
        else:
            self._monitor = Monitor(self._recorder, now=plausible_time(self.now()), dwell=DWELL)
        self.finished = False
        """The last frame of a file has been recorded."""
        self._quiet_since: float | None = None
        self._told: set[str] = set()
        self._read_as, self._reload_due = self._stamp(), 0.0
        self._markers, self._drawn = self.create_publisher(MarkerArray, "markers", transient_local_qos(1)), 0
        self.log.info(f"Keeping the {self._store.crop.name} season in {path}, in {self._store.zone} time.")

        orchard = self._monitor.orchard()
        self.publisher = MaturityPublisher(self, len(orchard))
        self._publish(orchard, quietly=True)
        self.create_service(GetMaturity, "get_maturity", self._get_maturity)
        drones = [f"/{name.strip(' /')}/" for name in settings.drones.split(",") if name.strip()]
        for topic in {self.resolve_topic_name(f"{prefix}detections") for prefix in ["", *drones]}:
            self.create_subscription(Detections, topic, self._on_detections, transient_local_qos())
        self.every(1.0, self._follow)
        self.every(1.0, self._keep_up)

    def _on_detections(self, message: Detections) -> None:
        try:
            observation = messages.to_observation(message)
            self._store.crop.require_model(observation.detections.stages)
        except (FrameError, ModelError) as error:
            # One drone with the wrong model must not stop the others' ground station.
            if isinstance(error, ModelError) and not self.settings.drones:
                raise
            self._recorder.notes[f"were skipped: {str(error).rstrip('.')}"] += 1
            self._tell()
            return
        self._publish(self._monitor.observe(observation, arrived=plausible_time(self.now())))
        self._tell()
        self._quiet_since = time.monotonic() if message.next == Detections.NEXT_UNKNOWN else None
        if message.next == Detections.NEXT_NONE:
            self._finish()
            self.finished = True

    def _tell(self) -> None:
        for note in sorted(self._notes().keys() - self._told):
            self._told.add(note)
            self.log.warning(f"Some frames {note}.")

    def _follow(self) -> None:
        if self._quiet_since and time.monotonic() - self._quiet_since >= self.settings.settle_time:
            self._quiet_since = None
            self._finish()
        else:
            self._publish(self._monitor.progress(), quietly=True)

    def _finish(self) -> None:
        self._publish(self._monitor.settle())
        if self.settings.lossless:
            self._publish(self._monitor.reload())

    def _keep_up(self) -> None:
        """Follow the clock, and what this node and others have added to the store."""
        started, now = time.monotonic(), plausible_time(self.now())
        if not self.settings.lossless:
            if now and abs(now - self._monitor.now) >= TICK:
                self._publish(self._monitor.tick(now))
            if started >= self._reload_due and (stamp := self._stamp()) != self._read_as:
                self._publish(self._monitor.reload(), quietly=True)
                self._read_as, self._reload_due = stamp, started + max(RELOAD_S, 100 * (time.monotonic() - started))
        if self._drawn != self.publisher.published and self._markers.get_subscription_count():
            self._drawn = self.publisher.published
            self._markers.publish(markers([each.status for each in self._monitor.orchard()]))

    def _stamp(self) -> tuple[int, int]:
        return self._store.database.version(), self._recorder.added

    def _publish(self, updates: list[Update], *, quietly: bool = False) -> None:
        for update in updates:
            self.publisher.publish(messages.from_update(update, simulated=self._store.simulated))
            if not quietly:
                self.log.info(as_line(update.status))

    def _get_maturity(self, _: GetMaturity.Request, response: GetMaturity.Response) -> GetMaturity.Response:
        self._publish(self._monitor.progress(), quietly=True)
        simulated = self._store.simulated
        response.trees = [messages.from_update(each, simulated=simulated) for each in self._monitor.orchard()]
        return response

    def _notes(self) -> Counter[str]:
        undated = "were left out, as neither they nor the clock had a time; set 'date'"
        return self._recorder.notes + Counter({undated: self._recorder.undated})

    def health(self) -> tuple[str, dict[str, object]]:
        problems = " ".join(f"{count} frames {note}." for note, count in self._notes().most_common(3))
        return problems, {"frames": self._recorder.added, "repeated": self._recorder.repeated}

    def close(self) -> None:
        self.publisher.flush()
        self._store.close()
