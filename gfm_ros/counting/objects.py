"""List the distinct objects behind a season's counts. The store keeps only tallies, so scenes are tracked again."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections
from gfm_ros.counting.counter import ObjectCounter
from gfm_ros.counting.registration import pose_of
from gfm_ros.counting.scene import Scene
from gfm_ros.counting.views import countable, make_view
from gfm_ros.store.frames import StoredFrame
from gfm_ros.store.store import time_limit
from gfm_ros.trees.assignment import TreeAssigner


@dataclass(frozen=True, eq=False)
class CountedObjects:
    """The objects of one visit that were seen most clearly in one frame."""

    tree: str
    day: str
    frame: StoredFrame
    detections: Detections
    """Each one's box in that frame, the stage that it is counted at, and its mean score."""
    sightings: NDArray[np.intp]
    """(n,): how many of the frames that were used showed each one."""


def read_objects(counter: ObjectCounter, until: datetime | None = None) -> list[CountedObjects]:
    """Return every object that counts for a tree, from the scenes that had ended by `until`."""
    counter.recount_stale()
    assigner, limit = counter.assigner(), time_limit(until)
    objects: list[CountedObjects] = []
    for frames in counter.store.frames.usable_by_scene():
        if len(frames) > 1:
            objects += _tracked_objects(frames, assigner, limit)
        elif frames[0].time <= limit:
            objects += _objects_in_still(frames[0], assigner)
    return objects


def _objects_in_still(frame: StoredFrame, assigner: TreeAssigner) -> Iterator[CountedObjects]:
    """All the objects of a frame that overlaps no other count, so there is nothing to track."""
    found = countable(frame)
    trees = assigner.assign(frame.observation, found, frame.tree).trees
    for tree in sorted(set(trees) - {""}):
        on_tree = found[np.array([name == tree for name in trees])]
        yield CountedObjects(tree, frame.day, frame, on_tree, np.ones(len(on_tree), np.intp))


def _tracked_objects(frames: list[StoredFrame], assigner: TreeAssigner, limit: int) -> Iterator[CountedObjects]:
    stages = frames[0].observation.detections.stages
    scene = Scene(len(stages), keeps_all=True)
    for index, frame in enumerate(frames):
        scene.add(make_view(frame, assigner, index=index), pose_of(frame))

    for (tree, day), objects in scene.counted_objects().items():
        if not tree or scene.tallies[tree, day].time > limit:
            continue
        by_view = objects[np.argsort(objects["best_view"], kind="stable")]
        indexes, starts = np.unique(by_view["best_view"], return_index=True)
        for index, group in zip(indexes, np.split(by_view, starts[1:]), strict=True):
            frame = frames[index]
            boxes = countable(frame).xyxy[group["best_row"]]
            # Each sighting votes for its stage with its score.
            votes, sightings = group["votes"], group["hits"].astype(np.intp)
            found = Detections.of(stages, boxes, votes.argmax(axis=1), votes.sum(axis=1) / sightings)
            yield CountedObjects(tree, day, frame, found, sightings)
