"""Register a frame to a scene: find the 2-D similarity transform that takes its points to the scene's plane.

Keypoints in the thumbnails give a first estimate, which the boxes refine. Lengths are shares of a frame's longer side.
"""

from collections.abc import Callable, Iterable

from gfm_ros.counting.keypoints import find_keypoints
from gfm_ros.counting.scene import Scene, View, moved
from gfm_ros.counting.transform import Similarity2D
from gfm_ros.store.frames import RegisteredFrame, StoredFrame

MAX_KEYFRAMES = 24
"""A still is matched against this many earlier ones of its visit, which bounds its cost."""
_MAX_VIDEO_GAP_US = 1_000_000
"""A camera's frame follows the one before if they are no farther apart."""
_MAX_BURST_GAP_US = 500_000
"""Photos that are no farther apart are a burst, and are followed as a video is."""
_REFINE_RADIUS = 0.03
"""How far the boxes may shift a pose that the keypoints gave: about ten pixels of a thumbnail."""
_SEARCH_RADIUS = 0.15
"""How far they may shift a pose that was only predicted from the camera's speed. Farther finds more false matches."""
_KEYFRAME_SPACING = 0.3
"""How far a video moves before its next keyframe. Neighbouring keyframes then still overlap by more than half."""


def pose_of(frame: RegisteredFrame | StoredFrame) -> Similarity2D:
    """Return the transform from a stored frame to its scene."""
    return Similarity2D(*frame.pose)


def previous_period(frame: StoredFrame) -> tuple[int, int]:
    """Return the earliest and the latest time of a frame that this one could follow in a video or a burst."""
    if frame.observation.capture.camera:
        return frame.time - _MAX_VIDEO_GAP_US, frame.time
    # Photos with the very same time are no burst: undated ones all get noon.
    return frame.time - _MAX_BURST_GAP_US, frame.time - 1


def register_to_previous(view: View, thumbnail: bytes, previous: RegisteredFrame, scene: Scene) -> Similarity2D | None:
    """Return the pose of a video's next frame in the scene of the frame before it, or None at a cut."""
    keypoints = find_keypoints(thumbnail)
    previous_keypoints = find_keypoints(previous.thumbnail)
    if not (keypoints and previous_keypoints):
        return scene.align(view, scene.predict_pose(), _SEARCH_RADIUS)
    step = keypoints.register_to(previous_keypoints) or keypoints.register_by_shift(previous_keypoints)
    if not step:
        return None
    return _refine(view, pose_of(previous).compose(step), scene)


def register_to_keyframes(
    view: View, thumbnail: bytes, keyframes: Iterable[RegisteredFrame], get_scene: Callable[[int], Scene]
) -> dict[int, Similarity2D]:
    """Return a frame's pose in each scene that it overlaps, by scene number, in the order of the keyframes."""
    poses: dict[int, Similarity2D] = {}
    for keyframe in keyframes:
        if keyframe.scene in poses:
            continue
        if step := find_keypoints(thumbnail).register_to(find_keypoints(keyframe.thumbnail)):
            poses[keyframe.scene] = _refine(view, pose_of(keyframe).compose(step), get_scene(keyframe.scene))
    return poses


def needs_keyframe(view: View, pose: Similarity2D, last_keyframe: RegisteredFrame | None) -> bool:
    """Say whether a video has moved far enough from its last keyframe to need another."""
    return not last_keyframe or moved(pose_of(last_keyframe), pose, view.extent) >= _KEYFRAME_SPACING


def _refine(view: View, pose: Similarity2D, scene: Scene) -> Similarity2D:
    return scene.align(view, pose, _REFINE_RADIUS) or pose
