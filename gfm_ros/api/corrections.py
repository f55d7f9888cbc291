"""Find the frames and trees that a grower's correction is about."""

from gfm_ros.api.arguments import as_path
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.frame import Frame
from gfm_ros.core.times import utc_now
from gfm_ros.ingest.sources import open_source
from gfm_ros.store.frames import FrameName
from gfm_ros.store.store import Store

_SHORT_ID_LENGTH = 8
"""Characters of a frame's id that the report shows. Fewer could be a name as well."""
_MAX_CHOICES = 5
"""Frames that a message lists when a name fits several."""


def find_frames(store: Store, name: str) -> list[str]:
    """Return the ids of the stored frames of one photo or video, given as its file, its name or an id from the report.

    Raises:
        ConfigError: None is stored, or the name fits several.
    """
    if as_path(name).is_file():
        ids = [frame.capture.id for frame in open_source(name, utc_now).frames if isinstance(frame, Frame)]
        if stored := [frame_id for frame_id in ids if store.frames.get(frame_id)]:
            return stored

    matches = [frame for frame in store.frames.search(name) if _is_known_as(frame, name)]
    if not matches:
        raise ConfigError(f"No stored photo is '{name}'. Give the file itself, or the id that the report shows.")
    recordings = {(frame.camera or frame.id, frame.day) for frame in matches}
    if len(recordings) > 1:
        choices = "; ".join(
            f"{frame.id[:_SHORT_ID_LENGTH]} ({frame.source}, {frame.day})" for frame in matches[:_MAX_CHOICES]
        )
        raise ConfigError(
            f"{len(matches)} stored frames are called '{name}'. Give the file itself, or an id: {choices}."
        )
    return [frame.id for frame in matches]


def require_known_tree(store: Store, tree: str) -> None:
    """Raise `ConfigError` unless the tree is listed, or a frame or a hand count has been of it."""
    if tree not in store.known_trees():
        raise ConfigError(f"The store knows no tree '{tree}'.")


def _is_known_as(frame: FrameName, name: str) -> bool:
    """Say whether the name is the start of the frame's id, or the last parts of its path or of its video's."""
    if len(name) >= _SHORT_ID_LENGTH and frame.id.startswith(name):
        return True
    return any(f"/{path}".endswith(f"/{name}") for path in (frame.source, frame.camera) if path)
