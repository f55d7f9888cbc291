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
_SPLIT_FOLDER = re.compile(r"(train|val|valid|validation|test)(20\d\d)?", re.IGNORECASE)


def choose_val(photos: Sequence[Photo], share: float) -> tuple[set[Photo], str]:
    """Return the val photos, and how they were chosen."""
    marked = {
        photo: found[1].lower()
        for photo in photos
        for name in photo.capture.folders
        if (found := _SPLIT_FOLDER.fullmatch(name))
    }
    if 0 < len(given := {photo for photo, name in marked.items() if name != "train"}) < len(photos):
        return given, "as their folders were"

    wanted, classes = max(1, round(share * len(photos))), {name for photo in photos for name in photo.names}
    for method, groups in (("by tree", _by_tree(photos)), ("by shooting run", _by_run(photos))):
        val: set[Photo] = set()
        for group in sorted(groups, key=lambda each: each[0].capture.id):
            rest = {name for photo in photos if photo not in val and photo not in group for name in photo.names}
            nearer = abs(len(val) + len(group) - wanted) < abs(len(val) - wanted) or not val
            labelled = val or any(photo.names for photo in group)
            if nearer and labelled and rest == classes and len(val) + len(group) <= max(wanted, len(photos) / 2):
                val |= set(group)
        if val:
            return val, method
    ordered = [photo for group in _by_run(photos) for photo in group]
    return set(ordered[-wanted:]), "by taking the last photos, as no separate trees or runs were found"


def _by_tree(photos: Sequence[Photo]) -> list[list[Photo]]:
    namer, groups = TreeNamer(), defaultdict(list)
    for photo in photos:
        groups[name if isinstance(name := namer(photo.capture), str) else ""].append(photo)
    return list(groups.values())


def _by_run(photos: Sequence[Photo]) -> list[list[Photo]]:
    """Runs end at a pause, or without times at another folder."""

    def taken(photo: Photo) -> datetime:
        return photo.capture.time.replace(tzinfo=None) if photo.capture.time else datetime.min

    ordered = sorted(photos, key=lambda photo: (taken(photo), natural_order(str(photo.path))))
    runs = [ordered[:1]]
    for before, photo in pairwise(ordered):
        if taken(photo) - taken(before) > RUN_GAP or (
            not photo.capture.time and photo.path.parent != before.path.parent
        ):
            runs.append([])
        runs[-1].append(photo)
    return runs
