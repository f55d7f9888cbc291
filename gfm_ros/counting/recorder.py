"""Enter observations in the store: give each its tree and time, count nothing twice, and say what was left out."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time

from gfm_ros.core.capture import Capture
from gfm_ros.core.observation import Observation
from gfm_ros.core.times import in_zone
from gfm_ros.counting.scene import View
from gfm_ros.store.store import Placement, Store
from gfm_ros.trees.coordinates import explain_distance
from gfm_ros.trees.crowns import why_no_rays
from gfm_ros.trees.naming import Unnamed


@dataclass(frozen=True)
class Entry:
    """What recording a frame did."""

    time: datetime
    changed: bool
    trees: frozenset[str] = frozenset()
    named: bool = False
    """Its tree was given, not worked out from a tag or the pose."""
    moved_from: str | None = None


class Recorder:
    """Frames that carry no capture time get noon on `day`. One already stored keeps its time, unless `redate`."""

    def __init__(self, store: Store, *, day: date | None = None, redate: bool = False) -> None:
        self.store = store
        self.added = self.repeated = self.undated = 0
        self.notes: Counter[str] = Counter()
        """What the user should be told, with the number of frames that each note is about."""
        self.latest: datetime | None = None
        """The time of the latest frame that it was given."""
        self._noon = datetime.combine(day, time(12), store.zone) if day else None
        self._redate, self._far = redate, ""
        calibration = store.calibration()
        self._calibrated = calibration.models if calibration else None

    def needs(self, capture: Capture, model: str) -> bool:
        """Say whether a frame is worth detecting in with `model`. If it is not, it has been dealt with."""
        known = self.store.placement(capture.id)
        if known and known.model == model:
            self._repeat(capture, known)
            return False
        if not (known or capture.time or self._noon):
            self.undated += 1
            return False
        return True

    def record(self, observation: Observation, *, arrived: datetime | None = None) -> Entry | None:
        """Store a frame; `arrived` is its time if it has no other. Without any, it is left out."""
        capture = observation.capture
        with self.store.database.transaction(write=True):
            known = self.store.placement(capture.id)
            if known and known.model == observation.model and self.store.holds(observation):
                return self._repeat(capture, known)
            if not (placed := self._place(capture, known, arrived)):
                self.undated += 1
                return None
            name, when = placed
            view = self.store.put(observation, name if isinstance(name, str) else None, when)
        self.added += not known
        self.repeated += bool(known)
        self._explain(observation, view, name)
        trees = frozenset({view.facing, *view.trees} - {""})
        return Entry(when, True, trees, isinstance(name, str), known.tree if known else None)

    def _repeat(self, capture: Capture, known: Placement) -> Entry:
        name, when = self._place(capture, known, None) or (known.tree, known.time)
        tree = name if isinstance(name, str) else None
        if changed := (tree, when) != (known.tree, known.time):
            self.store.move(capture.id, tree, when)
        if not tree:
            self.store.geometry(capture)
        self.repeated += 1
        return Entry(when, changed, frozenset([tree] if tree else []), bool(tree), known.tree)

    def _place(
        self, capture: Capture, known: Placement | None, arrived: datetime | None
    ) -> tuple[str | Unnamed, datetime] | None:
        when = capture.time or (self._noon if self._redate else None) or (known and known.time) or self._noon or arrived
        if not when:
            return None
        if not capture.time and when is arrived:
            self.notes["carry no capture time and were dated as they arrived; set 'date' if they are older"] += 1
        elif not capture.time and self._noon and when != self._noon:
            self.notes["were stored before under another date and keep it; 'gfm survey --redate' moves them"] += 1

        when = in_zone(when, self.store.zone)
        self.latest = max(self.latest or when, when)
        namer = self.store.locator().namer
        name, before = namer(capture), known.tree if known else None
        if isinstance(name, Unnamed):
            return before or name, when
        if clash := namer.clash(capture, name):
            self.notes[clash] += 1
        if before not in {None, name}:
            self.notes[f"were stored before under tree '{before}' and now count for '{name}' instead"] += 1
        return name, when

    def _explain(self, seen: Observation, view: View, name: str | Unnamed) -> None:
        capture, locator = seen.capture, self.store.locator()
        if seen.features.blurred:
            self.notes["are blurred or blank, and are not evidence"] += 1
            return
        if 2 * len(view.trees) < len(seen.detections):
            self.notes["show mostly objects too small to judge, which are left out; go closer"] += 1
        if self._calibrated is not None and seen.model not in self._calibrated:
            self.notes["were seen by another detector than the calibration's, which is not applied to them"] += 1
        if capture.position and locator.crowns and not locator.crowns.near(capture.position):
            self._far = self._far or explain_distance(
                capture.position, (at for each in locator.trees.values() if (at := each.position))
            )
            self.notes[self._far] += 1
        elif isinstance(name, Unnamed) and not (all(view.trees) and (view.trees or view.facing)):
            if not (locator.crowns and capture.position):
                self.notes[f"name no tree and count for none: {name.reason}"] += 1
            elif reason := why_no_rays(capture):
                self.notes[f"name no tree and count for none: {name.reason}, and {reason}"] += 1
            elif view.trees:
                self.notes["show objects that could be on several trees or on none; those are kept as unassigned"] += 1
