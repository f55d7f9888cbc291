"""Make a data set from labelled photos, and pick the photos to label next. The originals are never changed."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gfm_ros.api.arguments import PathLike, Paths, as_path, as_paths, new_folder
from gfm_ros.core.errors import ConfigError, DatasetError
from gfm_ros.core.progress import Progress, no_progress
from gfm_ros.core.settings import DEFAULT_CONFIDENCE
from gfm_ros.datasets import suggest
from gfm_ros.datasets.build import name_classes, write_dataset
from gfm_ros.datasets.collection import Photo, collect
from gfm_ros.datasets.split import choose_val
from gfm_ros.detect.detector import Detector
from gfm_ros.io.config import load_crop

_LOG = logging.getLogger(__name__)
_MIN_PHOTOS = 2
"""One to train on, and one to score on."""


def make_dataset(
    sources: Paths,
    out: PathLike,
    *,
    crop: PathLike | None = None,
    rename: Mapping[str, str] | None = None,
    val: float = 0.2,
    progress: Progress = no_progress,
) -> Path:
    """Write labelled photos as a data set in the YOLO layout, and return its `data.yaml`.

    A photo with no labels, or with a fault in them, is left out and logged as a warning.

    Args:
        sources: Folders of photos with X-AnyLabeling, LabelMe, YOLO, VOC or COCO labels.
        out: A new folder.
        crop: Allow only this crop's stages, in English or Chinese.
        rename: New names for classes, by their old ones.
        val: The share of photos to hold back for scoring.
        progress: Shows progress; `tqdm.tqdm` will do.

    Raises:
        DatasetError: Fewer than two photos have labelled objects.
    """
    if not 0 < val < 1:
        raise ConfigError(f"The share of photos for val must be between 0 and 1, not {val}.")
    photos = collect(as_paths(sources))
    folder = new_folder(out)
    classes = name_classes(photos, load_crop(os.fspath(crop)).stages if crop else (), rename or {})
    photos.problems += [(photo.path, "has no labels") for photo in photos.unlabelled]
    try:
        if sum(bool(photo.names) for photo in photos.labelled) < _MIN_PHOTOS:
            raise DatasetError("It takes at least two photos with labelled objects, and about 50 for a useful model.")
        held_back, method = choose_val(photos.labelled, val)
        written = write_dataset(photos, classes, held_back, folder)
        images = sum(progress(written, desc="Writing", total=len(photos.labelled)))
    finally:
        for path, problem in photos.problems:
            _LOG.warning("Left out %s: %s.", path, problem)
    _LOG.info("%d photos gave %d images. %d went to val, %s.", len(photos.labelled), images, len(held_back), method)
    _LOG.info("train: %s", _count_objects(set(photos.labelled) - held_back, classes))
    _LOG.info("val: %s", _count_objects(held_back, classes))
    return folder / "data.yaml"


def suggest_photos(
    sources: Paths, out: PathLike, count: int, *, model: PathLike | None = None, progress: Progress = no_progress
) -> list[Path]:
    """Copy the unlabelled photos that are most worth labelling, and return the copies. No file is overwritten.

    Args:
        sources: Folders of photos, of which some may have labels.
        out: Any folder. Photos that have been labelled there count as labelled.
        count: How many to pick.
        model: Prefer the photos that this model doubts most, and write its guesses beside them for X-AnyLabeling.
        progress: Shows progress; `tqdm.tqdm` will do.

    Raises:
        DatasetError: No sharp photo is left without labels.
    """
    folders, target = as_paths(sources), as_path(out)
    if target.is_dir():
        folders.append(target)
    photos = collect(folders)
    detector = Detector.load(os.fspath(model), confidence=suggest.SUGGEST_CONFIDENCE) if model else None
    unlabelled = suggest.describe_candidates(
        progress(photos.unlabelled, desc="Looking", total=len(photos.unlabelled)), detector
    )
    chosen = suggest.pick(unlabelled, suggest.describe_candidates(photos.labelled, None), count)
    if not chosen:
        raise DatasetError("There is no sharp photo left without labels.")
    confidence = DEFAULT_CONFIDENCE if detector else None
    return [suggest.write_suggestion(candidate, target, confidence) for candidate in chosen]


def _count_objects(photos: Iterable[Photo], classes: Sequence[str]) -> str:
    counts = Counter(name for photo in photos for name in photo.names)
    return ", ".join(f"{counts[name]} {name}" for name in classes)
