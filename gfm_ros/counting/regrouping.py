"""Split and merge stored scenes, so that each lies within one day's visits and overlaps no other there."""

from gfm_ros.counting.registration import (
    MAX_KEYFRAMES,
    pose_of,
    previous_period,
    register_to_keyframes,
    register_to_previous,
)
from gfm_ros.counting.scene_cache import SceneCache
from gfm_ros.counting.transform import Similarity2D
from gfm_ros.counting.views import make_view
from gfm_ros.store.frames import StoredFrame
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner


def merge_scenes(store: Store, source: int, target: int, source_to_target: Similarity2D) -> None:
    """Move all of one scene's frames into another."""
    for frame in store.frames.registered_to(source):
        pose = source_to_target.compose(pose_of(frame))
        store.frames.move_to_scene(frame.number, target, (pose.rotation_scale, pose.translation))
    store.scenes.mark_stale(source)
    store.scenes.mark_stale(target)


def regroup_scenes(store: Store, scenes: SceneCache, assigner: TreeAssigner) -> None:
    """Part the frames that have moved to another day from those they left, and register them to those they joined.

    Frames that moved together keep their poses, since most of a video's frames have no thumbnail to register again.
    """
    for scene, model in store.frames.scenes_with_moved():
        store.scenes.mark_stale(scene)
        for day in store.frames.days_of(scene)[1:]:
            store.frames.split_scene(scene, day, store.scenes.create(model))
    for frame_id in store.frames.first_of_scenes_beside_moved():
        _join_previous(store, scenes, assigner, frame_id)
    for frame_id in store.frames.moved_keyframes():
        _join_keyframes(store, scenes, assigner, frame_id)
    store.frames.clear_moved()


def _join_previous(store: Store, scenes: SceneCache, assigner: TreeAssigner, frame_id: str) -> None:
    """Mend a video or a burst that had been cut between two days, just before this frame."""
    frame = store.frames.get(frame_id)
    assert frame
    earliest, _ = previous_period(frame)
    previous = store.frames.previous(frame, earliest, frame.time - 1)
    if not previous or previous.scene == frame.scene:
        return
    thumbnail = store.frames.thumbnail(frame_id)
    if pose := register_to_previous(make_view(frame, assigner), thumbnail, previous, scenes.get(previous.scene)):
        _merge_with(store, frame, {previous.scene: pose})


def _join_keyframes(store: Store, scenes: SceneCache, assigner: TreeAssigner, frame_id: str) -> None:
    frame = store.frames.get(frame_id)
    assert frame
    if keyframes := store.frames.keyframes_new_to(frame, MAX_KEYFRAMES):
        thumbnail = store.frames.thumbnail(frame_id)
        _merge_with(store, frame, register_to_keyframes(make_view(frame, assigner), thumbnail, keyframes, scenes.get))


def _merge_with(store: Store, frame: StoredFrame, poses: dict[int, Similarity2D]) -> None:
    """Merge into a frame's scene the others in which it has these poses."""
    for scene, pose in poses.items():
        merge_scenes(store, scene, frame.scene, pose_of(frame).compose(pose.inverse()))
