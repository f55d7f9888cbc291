"""Enter observations in the store: give each its tree and time, and count nothing twice."""

from collections import Counter
from datetime import date, datetime, time

from gfm_ros.detect.observation import Observation
from gfm_ros.ingest.frame import Capture
from gfm_ros.orchard.naming import Namer, Unnamed
from gfm_ros.orchard.store import Placement, Store
from gfm_ros.times import in_zone


class Recorder:
    """Frames that carry no capture time get noon on `day`. One already stored keeps its time, unless `redate`."""

    def __init__(self, store: Store, *, day: date | None = None, redate: bool = False) -> None:
        self.store = store
        self.added = self.repeated = self.undated = 0
        self.notes: Counter[str] = Counter()
        """What the user should be told, with the number of frames that each note is about."""
        self.latest: datetime | None = None
        """The time of the latest frame that it was given."""
        self._name = Namer(store.tree_list())
        self._noon = datetime.combine(day, time(12), store.zone) if day else None
        self._redate = redate

    def needs(self, capture: Capture, model: str) -> bool:
        """Say whether a frame is worth detecting in with `model`. If it is not, it has been dealt with."""
        known = self.store.placement(capture.id)
        if known and known.model == model:
            placed = self._place(capture, known, None)
            if placed and placed != (known.tree, known.time):
                self.store.move(capture.id, *placed)
            self.repeated += 1
            return False
        if not (known or capture.time or self._noon):
            self.undated += 1
            return False
        return True

    def record(
        self, observation: Observation, *, arrived: datetime | None = None
    ) -> tuple[Placement | None, Placement | None]:
        """Store a frame; `arrived` is its time if it has no other. Return where it stands and where it stood."""
        with self.store.database.transaction(write=True):
            known = self.store.placement(observation.capture.id)
            placed = self._place(observation.capture, known, arrived)
            if not placed:
                self.undated += 1
                return None, None
            self.store.put(observation, *placed)
        self.added += not known
        self.repeated += bool(known)
        return Placement(*placed, observation.model), known

    def _place(
        self, capture: Capture, known: Placement | None, arrived: datetime | None
    ) -> tuple[str | None, datetime] | None:
        when = capture.time or (self._noon if self._redate else None) or (known and known.time) or self._noon or arrived
        if not when:
            return None
        if not capture.time and when is arrived:
            self.notes["carry no capture time and were dated as they arrived; set 'date' if they are older"] += 1
        elif not capture.time and self._noon and when != self._noon:
            self.notes["were stored before under another date and keep it; 'gfm survey --redate' moves them"] += 1

        when = in_zone(when, self.store.zone)
        self.latest = max(self.latest or when, when)
        name, before = self._name(capture), known.tree if known else None
        if isinstance(name, Unnamed):
            if before is None:
                self.notes[f"name no tree and count for none: {name.reason}"] += 1
            return before, when
        if clash := self._name.clash(capture, name):
            self.notes[clash] += 1
        if before not in {None, name}:
            self.notes[f"were stored before under tree '{before}' and now count for '{name}' instead"] += 1
        return name, when
