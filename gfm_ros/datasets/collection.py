"""Collect the photos under some folders with their labels, and note what is wrong with either."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base

from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import DatasetError
from gfm_ros.core.frame import Frame
from gfm_ros.datasets.formats import LABEL_SUFFIXES, PhotoLabels
from gfm_ros.datasets.pairing import Problem, pair_labels
from gfm_ros.ingest.photos import read_photo
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.sources import origin_of
from gfm_ros.io.files import PHOTO_SUFFIXES, walk
from gfm_ros.io.images import open_photo

_SAME_BOX_TOLERANCE_PX = 2
"""Two label files agree if their boxes are this close, which allows for each format's rounding."""
_ASPECT_TOLERANCE_SHARE = 0.02
"""Labels made on a resized copy are accepted if its aspect ratio is this close: rounding passes, a crop does not."""
_MIN_BOX_SIDE_PX = 1
"""A box with a shorter side holds no whole pixel."""
_TURN_CLOCKWISE = 6
"""The EXIF orientation of a photo that needs a quarter turn clockwise to be upright."""
_TURN_ANTICLOCKWISE = 8


@dataclass(frozen=True, eq=False)
class Photo:
    """One of the user's photos, with its objects if it has been labelled."""

    path: Path
    capture: Capture
    extent: tuple[int, int]
    """The upright (width, height)."""
    names: tuple[str, ...] = ()
    """Each object's class name."""
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    """(n, 4): left, top, right and bottom, in pixels of the upright photo."""


@dataclass
class PhotoCollection:
    """Distinct photos, and the files that were left out."""

    labelled: list[Photo] = field(default_factory=list)
    unlabelled: list[Photo] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """A photo with any bad label is left out whole, since a missing box would teach that nothing is there."""


def collect(sources: Sequence[Path]) -> PhotoCollection:
    """Find photos and pair them with their labels. Of several copies of a photo, one is kept.

    Args:
        sources: Folders, and label files such as COCO's that lie apart from their photos.

    Raises:
        DatasetError: A source does not exist.
    """
    photo_roots, label_files = _find_files(sources)
    labels, problems = pair_labels(photo_roots, label_files)
    collection = PhotoCollection(problems=problems)

    first_copies: dict[str, Path] = {}
    # Labelled photos go first, so that a labelled copy is kept in preference to an unlabelled one.
    for path in sorted(photo_roots, key=lambda path: path not in labels):
        frame = read_photo(path, origin_of(path, photo_roots[path]))
        if not isinstance(frame, Frame):
            collection.problems.append((path, frame.reason))
            continue
        first_copy = first_copies.setdefault(frame.capture.id, path)
        if first_copy != path:
            if path in labels:
                collection.problems.append((path, f"is the same photo as {first_copy}, whose labels count"))
        elif path in labels:
            try:
                collection.labelled.append(_labelled_photo(path, frame, labels[path]))
            except DatasetError as error:
                collection.problems.append((labels[path][0].file, f"{path.name}: {error}"))
        else:
            collection.unlabelled.append(Photo(path, frame.capture, frame.picture.extent))
    return collection


def _find_files(sources: Sequence[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """Return each photo with the folder under which it was found, and the label files."""
    for source in sources:
        if not source.exists():
            raise DatasetError(f"'{source}' does not exist.")
    roots = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100 - a link keeps its name
    folders = [root for root in roots if root.is_dir()] or [roots[0].parent]
    photo_roots = {path: folder for folder in folders for path in walk(folder, PHOTO_SUFFIXES)}

    label_files: list[Path] = []
    for root in roots:
        if root.is_dir():
            label_files.extend(walk(root, LABEL_SUFFIXES))
        elif root.suffix.lower() in LABEL_SUFFIXES:
            label_files.append(root)
    if not label_files:
        label_files.extend(walk(folders[0], LABEL_SUFFIXES))
    return photo_roots, list(dict.fromkeys(label_files))


def _labelled_photo(path: Path, frame: Frame, versions: list[PhotoLabels]) -> Photo:
    """Return the photo with its objects. If several files label it, they must agree."""
    first, *others = [_apply_labels(path, frame, labels) for labels in versions]
    for other, labels in zip(others, versions[1:], strict=True):
        if not _same_objects(other, first):
            raise DatasetError(f"{labels.file} labels it too, differently")
    return first


def _same_objects(first: Photo, second: Photo) -> bool:
    if sorted(first.names) != sorted(second.names):
        return False
    return np.allclose(np.sort(first.boxes, axis=0), np.sort(second.boxes, axis=0), atol=_SAME_BOX_TOLERANCE_PX)


def _apply_labels(path: Path, frame: Frame, labels: PhotoLabels) -> Photo:
    if labels.error:
        raise DatasetError(labels.error)
    extent = frame.picture.extent
    corners = _upright_corners(frame, labels)
    boxes = (corners.clip(0, 1) * extent).reshape(-1, 4)
    if (boxes[:, 2:] - boxes[:, :2] < _MIN_BOX_SIDE_PX).any():
        raise DatasetError("a box is empty, or lies outside the photo")
    names = tuple(unicodedata.normalize("NFKC", name).strip() for name, _ in labels.objects)
    if not all(names):
        raise DatasetError("a box has no class")
    return Photo(path, frame.capture, extent, names, boxes)


def _upright_corners(frame: Frame, labels: PhotoLabels) -> NDArray[np.float64]:
    """Return each box's top left and bottom right (x, y) as shares of the upright photo, as (n, 2, 2)."""
    corners = np.array([box for _, box in labels.objects], float).reshape(-1, 2, 2)
    if labels.normalised:
        return corners
    extent = frame.picture.extent
    size = labels.size or extent
    corners = corners / size
    if _same_aspect(size, extent):
        return corners

    # Some tools ignore the EXIF orientation, and label the photo as it is stored.
    orientation = _exif_orientation(frame)
    if orientation not in {_TURN_CLOCKWISE, _TURN_ANTICLOCKWISE} or not _same_aspect(size, extent[::-1]):
        raise DatasetError(f"was labelled at {size[0]:g} x {size[1]:g}, but is {extent[0]} x {extent[1]}")
    # Turning clockwise takes (x, y) to (1 - y, x), and anticlockwise to (y, 1 - x).
    mirrored_axis = [1, 0] if orientation == _TURN_CLOCKWISE else [0, 1]
    turned = np.abs(corners[..., ::-1] - mirrored_axis)
    return np.sort(turned, axis=1)


def _exif_orientation(frame: Frame) -> int | None:
    assert isinstance(frame.picture, EncodedPicture)
    with open_photo(frame.picture.data) as photo:
        return photo.getexif().get(Base.Orientation)


def _same_aspect(first: Sequence[float], second: Sequence[float]) -> bool:
    ratio = first[0] * second[1] / (first[1] * second[0])
    return abs(ratio - 1) < _ASPECT_TOLERANCE_SHARE
