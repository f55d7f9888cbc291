"""Choose val photos so that none shows the same fruit as a training photo."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from gfm_ros.core.tree import natural_order
from gfm_ros.datasets.collection import Photo
from gfm_ros.trees.naming import TreeNamer

RUN_GAP = timedelta(minutes=2)
"""A longer pause ends a shooting run. A shorter gap would give more runs, but might split one plant's photos."""
_MAX_VAL_SHARE = 0.5
"""Whole groups may make val larger than was asked for, but only up to this share of the photos."""
_SPLIT_FOLDER = re.compile(r"(train|val|valid|validation|test)(20\d\d)?", re.IGNORECASE)
"""A folder that names a split, perhaps with a year as in COCO's `val2017`."""


def choose_val(photos: Sequence[Photo], share: float) -> tuple[set[Photo], str]:
    """Return about this share of the photos for validation, and a phrase that says how they were chosen.

    A split that the folders already make is kept. Otherwise whole trees are held out, or else whole shooting runs.
    """
    val = {photo for photo in photos if _in_val_folder(photo)}
    if 0 < len(val) < len(photos):
        return val, "as their folders were"

    wanted = max(1, round(share * len(photos)))
    if val := _hold_out_groups(photos, _group_by_tree(photos), wanted):
        return val, "by tree"
    runs = _group_by_run(photos)
    if val := _hold_out_groups(photos, runs, wanted):
        return val, "by shooting run"
    in_order = [photo for run in runs for photo in run]
    return set(in_order[-wanted:]), "by taking the last photos, as no separate trees or runs were found"


def _in_val_folder(photo: Photo) -> bool:
    """Whether the innermost of the photo's folders that names a split names one other than `train`."""
    for folder in reversed(photo.capture.folders):
        if match := _SPLIT_FOLDER.fullmatch(folder):
            return match[1].lower() != "train"
    return False


def _hold_out_groups(photos: Sequence[Photo], groups: Sequence[list[Photo]], wanted: int) -> set[Photo]:
    """Return whole groups that come to about `wanted` photos, or nothing if no group is suitable."""
    classes = {name for photo in photos for name in photo.names}
    limit = max(wanted, _MAX_VAL_SHARE * len(photos))
    val: set[Photo] = set()
    # Sorting by content hash gives an order that is arbitrary but repeatable.
    for group in sorted(groups, key=lambda group: group[0].capture.id):
        enlarged = val | set(group)
        if len(enlarged) > limit or not any(photo.names for photo in enlarged):
            continue
        if val and abs(len(enlarged) - wanted) >= abs(len(val) - wanted):
            continue
        classes_left = {name for photo in photos if photo not in enlarged for name in photo.names}
        if classes_left == classes:
            val = enlarged
    return val


def _group_by_tree(photos: Sequence[Photo]) -> list[list[Photo]]:
    """Photos whose tree is unknown form one group."""
    namer = TreeNamer()
    groups = defaultdict(list)
    for photo in photos:
        tree = namer(photo.capture)
        groups[tree if isinstance(tree, str) else ""].append(photo)
    return list(groups.values())


def _group_by_run(photos: Sequence[Photo]) -> list[list[Photo]]:
    """A run ends at a pause. For photos without times, it ends where the folder changes."""
    in_order = sorted(photos, key=lambda photo: (_local_time(photo), natural_order(str(photo.path))))
    runs = [in_order[:1]]
    for previous, photo in pairwise(in_order):
        paused = _local_time(photo) - _local_time(previous) > RUN_GAP
        new_folder = photo.path.parent != previous.path.parent
        if paused or (new_folder and not photo.capture.time):
            runs.append([])
        runs[-1].append(photo)
    return runs


def _local_time(photo: Photo) -> datetime:
    """Return the capture time without its zone, so that all can be compared. Photos without a time come first."""
    return photo.capture.time.replace(tzinfo=None) if photo.capture.time else datetime.min
