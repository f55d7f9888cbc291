"""Keep a store's counts of distinct objects in step with its frames."""

from dataclasses import replace

from gfm_ros.counting.passes import Passes, sightings_in
from gfm_ros.counting.registration import (
    MAX_KEYFRAMES,
    needs_keyframe,
    previous_period,
    register_to_keyframes,
    register_to_previous,
)
from gfm_ros.counting.regrouping import merge_scenes, regroup_scenes
from gfm_ros.counting.scene import Scene, View
from gfm_ros.counting.scene_cache import SceneCache
from gfm_ros.counting.transform import Similarity2D
from gfm_ros.counting.views import make_view
from gfm_ros.store.corrections import Correction
from gfm_ros.store.frames import DateCheck, RegisteredFrame, StoredFrame
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner


class ObjectCounter:
    """Registers each new frame to a scene of overlapping frames, and keeps that scene's tallies in the store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._assigner: TreeAssigner | None = None
        self._scenes = SceneCache(store, self.assigner)
        self._passes = Passes(store)

    def assigner(self) -> TreeAssigner:
        """Return what assigns objects to the store's trees."""
        if not self._assigner:
            self._assigner = TreeAssigner(self.store.trees.all(), self.store.crop.object_mm)
        return self._assigner

    def reload(self) -> None:
        """Take up a profile, a zone or a tree list that another process may have stored."""
        self.store.reload_settings()
        self._assigner = None

    def add(self, frame: StoredFrame) -> View:
        """Store a new frame, count its objects, and return what it showed.

        The frame comes with its local day, and gets the day before if it carries on a pass from then.
        """
        store, observation = self.store, frame.observation
        with store.transaction(write=True):
            correction = store.corrections.of_frame(observation.capture.id)
            excluded = correction is not None and correction.tree is None
            usable = not (excluded or observation.features.blurred or frame.date_check is DateCheck.STRAY)
            corrected = _as_corrected(frame, correction)
            view = make_view(corrected, self.assigner())
            sightings = sightings_in(corrected, view) if self._passes.is_near_midnight(frame.time) else []
            if sightings:
                frame = replace(frame, day=self._passes.day_of(frame.time, sightings))
                view = replace(view, day=frame.day)
            previous = store.frames.previous(frame, *previous_period(frame)) if usable else None
            if previous:
                frame = replace(frame, follows=True)
                view = replace(view, follows=True)

            poses, is_keyframe = self._register(frame, view, previous) if usable else ({}, False)
            number, scene, pose = self._join_scenes(poses, observation.model)
            stored_pose = pose.rotation_scale, pose.translation
            store.frames.insert(replace(frame, scene=number, pose=stored_pose, keyframe=is_keyframe))
            self._scenes.save(number, scene, scene.add(view, pose) if usable else ())
            self._passes.add(observation.capture.id, sightings)
        return view

    def update(self, frame: StoredFrame) -> str:
        """Store a frame's new tree, time, date check or pose, and return its day. It is counted when next read."""
        with self.store.transaction(write=True):
            self.store.frames.update(frame)
            self.store.scenes.mark_stale(frame.scene)
            return self._choose_day(frame.observation.capture.id)

    def remove(self, frame: StoredFrame) -> None:
        """Take a frame out of the store. Its scene is counted again when it is next read."""
        with self.store.transaction(write=True):
            self._passes.remove(frame.observation.capture.id)
            self.store.frames.delete(frame.observation.capture.id)
            self.store.scenes.mark_stale(frame.scene)

    def correct(self, frame_ids: list[str], correction: Correction | None) -> None:
        """Store a grower's correction to some frames, or with None take it back, and count their scenes again."""
        with self.store.transaction(write=True):
            for frame_id in frame_ids:
                self.store.corrections.set_frame(frame_id, correction)
                if frame := self.store.frames.get(frame_id):
                    self._choose_day(frame_id)
                    self.store.scenes.mark_stale(frame.scene)
            self.recount_stale()

    def recount_stale(self) -> None:
        """Count again the scenes whose frames have changed, after regrouping any that have moved to another day."""
        store = self.store
        if not (store.settings.get("days_stale") or store.frames.any_moved() or store.scenes.stale()):
            return
        with store.transaction(write=True, derived=True):
            if store.settings.get("days_stale"):
                self._choose_all_days()
            regroup_scenes(store, self._scenes, self.assigner())
            for number in store.scenes.stale():
                self._scenes.get(number)

    def _choose_all_days(self) -> None:
        self.reload()  # It may be another process that changed what the days depend on.
        self.store.sightings.clear()
        for frame_id, time, day in self.store.frames.times():
            if self._passes.is_near_midnight(time):
                self._choose_day(frame_id)
            elif (new_day := self._passes.day_of(time, ())) != day:
                self.store.frames.move_to_day(frame_id, new_day)
        self.store.settings.set("days_stale", "")

    def _choose_day(self, frame_id: str) -> str:
        """Work out again a stored frame's day, which is returned, and the days of the frames that depend on it."""
        frame = self.store.frames.get(frame_id)
        assert frame
        sightings = []
        if self._passes.is_near_midnight(frame.time):
            corrected = _as_corrected(frame, self.store.corrections.of_frame(frame_id))
            sightings = sightings_in(corrected, make_view(corrected, self.assigner()))
        self._passes.remove(frame_id)
        day = self._passes.day_of(frame.time, sightings)
        self.store.frames.move_to_day(frame_id, day)
        self._passes.add(frame_id, sightings)
        return day

    def _register(
        self, frame: StoredFrame, view: View, previous: RegisteredFrame | None
    ) -> tuple[dict[int, Similarity2D], bool]:
        """Return the frame's pose in each scene that it overlaps, and whether it is a keyframe."""
        frames, thumbnail = self.store.frames, frame.observation.features.thumbnail
        poses = {}
        is_keyframe = bool(thumbnail)
        if previous and (pose := register_to_previous(view, thumbnail, previous, self._scenes.get(previous.scene))):
            poses[previous.scene] = pose
            is_keyframe = is_keyframe and needs_keyframe(view, pose, frames.last_keyframe(previous.scene))
            if not previous.keyframe:
                frames.delete_pictures(previous.number)
        if is_keyframe:
            others = [keyframe for keyframe in frames.keyframes(frame, MAX_KEYFRAMES) if keyframe.scene not in poses]
            poses |= register_to_keyframes(view, thumbnail, others, self._scenes.get)
        return poses, is_keyframe

    def _join_scenes(self, poses: dict[int, Similarity2D], model: str) -> tuple[int, Scene, Similarity2D]:
        """Merge the scenes that a frame overlaps into the first, or start one. Return it, with the frame's pose."""
        if not poses:
            return self.store.scenes.create(model), Scene(len(self.store.crop.stages)), Similarity2D()
        (number, pose), *others = poses.items()
        for other, pose_in_other in others:
            merge_scenes(self.store, other, number, pose.compose(pose_in_other.inverse()))
        return number, self._scenes.take(number), pose


def _as_corrected(frame: StoredFrame, correction: Correction | None) -> StoredFrame:
    return replace(frame, tree=correction.tree) if correction and correction.tree else frame
