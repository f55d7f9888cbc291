"""Keep a store's counts of distinct objects in step with its frames."""

from dataclasses import replace

from gfm_ros.counting.registration import needs_keyframe, pose_of, register_to_keyframes, register_to_previous
from gfm_ros.counting.scene import Scene, View
from gfm_ros.counting.scene_cache import SceneCache
from gfm_ros.counting.transform import Similarity2D
from gfm_ros.counting.views import make_view
from gfm_ros.store.corrections import Correction
from gfm_ros.store.frames import RegisteredFrame, StoredFrame
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner

MAX_KEYFRAMES = 24
"""A still is matched against this many earlier ones of its visit, which bounds its cost."""
_MAX_VIDEO_GAP_US = 1_000_000
"""A camera's frame follows the one before if they are no farther apart."""
_MAX_BURST_GAP_US = 500_000
"""Photos that are no farther apart are a burst, and are followed as a video is."""


class ObjectCounter:
    """Registers each new frame to a scene of overlapping frames, and keeps that scene's tallies in the store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._assigner: TreeAssigner | None = None
        self._scenes = SceneCache(store, self.assigner)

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
        """Store a new frame, count its objects, and return what it showed."""
        store, observation = self.store, frame.observation
        with store.transaction(write=True):
            correction = store.corrections.of_frame(observation.capture.id)
            excluded = correction is not None and correction.tree is None
            usable = not (excluded or observation.features.blurred)
            previous = self._previous(frame) if usable else None
            frame = replace(frame, follows=previous is not None)
            corrected = replace(frame, tree=correction.tree) if correction and correction.tree else frame
            view = make_view(corrected, self.assigner())

            poses, is_keyframe = self._register(frame, view, previous) if usable else ({}, False)
            number, scene, pose = self._join_scenes(poses, observation.model)
            stored_pose = pose.rotation_scale, pose.translation
            store.frames.insert(replace(frame, scene=number, pose=stored_pose, keyframe=is_keyframe))
            self._scenes.save(number, scene, scene.add(view, pose) if usable else ())
        return view

    def update(self, frame: StoredFrame) -> None:
        """Store a frame's new tree, time or camera pose. Its scene is counted again when it is next read."""
        with self.store.transaction(write=True):
            self.store.frames.update(frame)
            self.store.scenes.mark_stale(frame.scene)

    def remove(self, frame: StoredFrame) -> None:
        """Take a frame out of the store. Its scene is counted again when it is next read."""
        with self.store.transaction(write=True):
            self.store.frames.delete(frame.observation.capture.id)
            self.store.scenes.mark_stale(frame.scene)

    def correct(self, frame_ids: list[str], correction: Correction | None) -> None:
        """Store a grower's correction to some frames, or with None take it back, and count their scenes again."""
        with self.store.transaction(write=True):
            for frame_id in frame_ids:
                self.store.corrections.set_frame(frame_id, correction)
                if frame := self.store.frames.get(frame_id):
                    self.store.scenes.mark_stale(frame.scene)
            self.recount_stale()

    def recount_stale(self) -> None:
        """Count again the scenes whose frames have changed."""
        if not self.store.scenes.stale():
            return
        with self.store.transaction(write=True, derived=True):
            for number in self.store.scenes.stale():
                self._scenes.get(number)

    def _previous(self, frame: StoredFrame) -> RegisteredFrame | None:
        """Return the frame before this one in its video or burst."""
        if frame.observation.capture.camera:
            return self.store.frames.previous(frame, frame.time - _MAX_VIDEO_GAP_US, frame.time)
        # Photos with the very same time are no burst: undated ones all get noon.
        return self.store.frames.previous(frame, frame.time - _MAX_BURST_GAP_US, frame.time - 1)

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
            self._merge(other, number, pose.compose(pose_in_other.inverse()))
        return number, self._scenes.take(number), pose

    def _merge(self, source: int, target: int, source_to_target: Similarity2D) -> None:
        for frame in self.store.frames.registered_to(source):
            pose = source_to_target.compose(pose_of(frame))
            self.store.frames.move_to_scene(frame.number, target, (pose.rotation_scale, pose.translation))
        self.store.scenes.mark_stale(source)
        self.store.scenes.mark_stale(target)
