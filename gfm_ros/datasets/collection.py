"""Pair the photos under some folders with their labels, and note what is wrong with either."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base

from gfm_ros.core.capture import Capture
from gfm_ros.core.errors import DatasetError
from gfm_ros.core.frame import Frame
from gfm_ros.datasets.formats import LABEL_SUFFIXES, PhotoLabels, class_names, read_label_file
from gfm_ros.ingest.photos import read_photo
from gfm_ros.ingest.pictures import EncodedPicture
from gfm_ros.ingest.sources import origin_of
from gfm_ros.io.files import PHOTO_SUFFIXES, walk
from gfm_ros.io.images import open_photo

_LAYOUT_FOLDERS = frozenset({"images", "labels", "annotations", "jpegimages"})


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    capture: Capture
    extent: tuple[int, int]
    names: tuple[str, ...] = ()
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    """(n, 4): left, top, right, bottom, in pixels of the upright photo."""


@dataclass
class PhotoCollection:
    labelled: list[Photo] = field(default_factory=list)
    unlabelled: list[Photo] = field(default_factory=list)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    """A photo with any fault in its labels is left out whole, since a missing box would teach that nothing is there."""


def collect(sources: Sequence[Path]) -> PhotoCollection:
    """A source is a folder, or a label file such as COCO's that lies apart from its photos."""
    if missing := [each for each in sources if not each.exists()]:
        raise DatasetError(f"'{missing[0]}' does not exist.")
    roots = [Path(os.path.abspath(each)) for each in sources]  # noqa: PTH100 - a link keeps its name
    folders = [each for each in roots if each.is_dir()] or [roots[0].parent]
    paths = {path: root for root in folders for path in walk(root, PHOTO_SUFFIXES)}
    files = [path for root in roots for path in (walk(root, LABEL_SUFFIXES) if root.is_dir() else [root])]
    files = [path for path in files if path.suffix.lower() in LABEL_SUFFIXES] or list(walk(folders[0], LABEL_SUFFIXES))
    found = PhotoCollection()
    sheets = _pair(paths, dict.fromkeys(files), found.problems)

    unique: dict[str, Photo] = {}
    for path, root in sorted(paths.items(), key=lambda pair: pair[0] not in sheets):
        frame = read_photo(path, origin_of(path, root))
        if not isinstance(frame, Frame):
            found.problems.append((path, frame.reason))
        elif frame.capture.id in unique:
            if path in sheets:
                found.problems.append(
                    (path, f"is the same photo as {unique[frame.capture.id].path}, whose labels count")
                )
        elif path not in sheets:
            found.unlabelled.append(
                unique.setdefault(frame.capture.id, Photo(path, frame.capture, frame.picture.extent))
            )
        else:
            try:
                found.labelled.append(photo := _labelled(path, frame, sheets[path]))
                unique[frame.capture.id] = photo
            except DatasetError as error:
                found.problems.append((sheets[path][0].file, f"{path.name}: {error}"))
                unique[frame.capture.id] = Photo(path, frame.capture, frame.picture.extent)
    return found


def _pair(
    photos: Iterable[Path], files: Iterable[Path], problems: list[tuple[Path, str]]
) -> dict[Path, list[PhotoLabels]]:
    """Cameras reuse names, so of several photos with a label's name, the one whose folders are most like its wins."""
    by_stem: dict[str, list[Path]] = defaultdict(list)
    for path in photos:
        by_stem[_plain(path.stem)].append(path)
    paired: dict[Path, list[PhotoLabels]] = defaultdict(list)
    named = cache(class_names)
    for file in files:
        sheets = read_label_file(file, named)
        for sheet in sheets:
            given = PurePosixPath(sheet.photo)
            # A photo and its label file are often renamed together, which leaves the name inside out of date.
            choices = by_stem.get(_plain(file.stem), []) if len(sheets) == 1 else []
            choices = choices or by_stem.get(_plain(given.stem), []) or by_stem.get(_plain(given.name), [])
            place = _folders(file.parent / given.parent)
            ranked = sorted((len(place ^ _folders(each.parent)), each.name != given.name, each) for each in choices)
            if len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]:
                problems.append((file, f"could belong to {ranked[0][2]} or to {ranked[1][2]}"))
            elif ranked:
                paired[ranked[0][2]].append(sheet)
            elif not (sheet.fault and file.suffix.lower() == ".txt"):  # Else it is some note.
                problems.append((file, sheet.fault or f"labels '{sheet.photo}', which is not among the photos"))
    return dict(paired)


def _labelled(path: Path, frame: Frame, sheets: list[PhotoLabels]) -> Photo:
    photos = [_apply(path, frame, sheet) for sheet in sheets]
    for other, sheet in zip(photos[1:], sheets[1:], strict=True):
        alike = sorted(other.names) == sorted(photos[0].names)
        if not (alike and np.allclose(np.sort(other.boxes, axis=0), np.sort(photos[0].boxes, axis=0), atol=2)):
            raise DatasetError(f"{sheet.file} labels it too, differently")
    return photos[0]


def _apply(path: Path, frame: Frame, sheet: PhotoLabels) -> Photo:
    if sheet.fault:
        raise DatasetError(sheet.fault)
    extent = frame.picture.extent
    size = (1.0, 1.0) if sheet.shares else sheet.size or extent
    corners = np.array([box for _, box in sheet.objects], float).reshape(-1, 2, 2) / size
    if not (sheet.shares or _same_shape(size, extent)):
        assert isinstance(frame.picture, EncodedPicture)
        with open_photo(frame.picture.data) as photo:
            turn = photo.getexif().get(Base.Orientation)
        if turn not in {6, 8} or not _same_shape(size, extent[::-1]):
            raise DatasetError(f"was labelled at {size[0]:g} x {size[1]:g}, but is {extent[0]} x {extent[1]}")
        # Labelled as it lay in the file, before it was turned upright.
        corners = np.sort(np.abs(corners[..., ::-1] - ([1, 0] if turn == 6 else [0, 1])), axis=1)
    boxes = (corners.clip(0, 1) * extent).reshape(-1, 4)
    if (boxes[:, 2:] - boxes[:, :2] < 1).any():
        raise DatasetError("a box is empty, or lies outside the photo")
    names = tuple(unicodedata.normalize("NFKC", name).strip() for name, _ in sheet.objects)
    if not all(names):
        raise DatasetError("a box has no class")
    return replace(Photo(path, frame.capture, extent), names=names, boxes=boxes)


def _same_shape(first: Sequence[float], second: Sequence[float]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.02


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _folders(folder: Path) -> set[str]:
    return {_plain(part) for part in folder.parts} - _LAYOUT_FOLDERS
