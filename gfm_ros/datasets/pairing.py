"""Find the photo that each label file describes."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gfm_ros.datasets.formats import PhotoLabels, find_class_names, read_label_file

_LAYOUT_FOLDERS = frozenset({"images", "labels", "annotations", "jpegimages"})
"""These only keep photos apart from labels, so they say nothing about which belong together."""

Problem = tuple[Path, str]
"""A file, and what is wrong with it."""


class _Match(NamedTuple):
    """A photo that some labels may belong to. The likeliest sorts first."""

    folders_differing: int
    name_differs: bool
    photo: Path

    def ties_with(self, other: "_Match") -> bool:
        return self.folders_differing == other.folders_differing and self.name_differs == other.name_differs


def pair_labels(
    photos: Iterable[Path], label_files: Iterable[Path]
) -> tuple[dict[Path, list[PhotoLabels]], list[Problem]]:
    """Return the labels of each photo that has any, and the label files that could not be paired.

    Cameras reuse file names. Of several photos with the right name, the one whose folders are most like the label
    file's is taken.
    """
    photos_by_stem: dict[str, list[Path]] = defaultdict(list)
    for photo in photos:
        photos_by_stem[_fold(photo.stem)].append(photo)

    paired: dict[Path, list[PhotoLabels]] = defaultdict(list)
    problems = []
    find_names = cache(find_class_names)
    for file in label_files:
        contents = read_label_file(file, find_names)
        for labels in contents:
            candidates = _photos_by_name(labels, photos_by_stem, only_photo_in_file=len(contents) == 1)
            matches = _rank(candidates, labels)
            if len(matches) > 1 and matches[0].ties_with(matches[1]):
                problems.append((file, f"could belong to {matches[0].photo} or to {matches[1].photo}"))
            elif matches:
                paired[matches[0].photo].append(labels)
            elif not labels.error:
                problems.append((file, f"labels '{labels.photo_name}', which is not among the photos"))
            elif file.suffix.lower() != ".txt":  # A text file with neither labels nor a photo is just a note.
                problems.append((file, labels.error))
    return dict(paired), problems


def _photos_by_name(
    labels: PhotoLabels, photos_by_stem: dict[str, list[Path]], *, only_photo_in_file: bool
) -> list[Path]:
    stated = PurePosixPath(labels.photo_name)
    stems = [stated.stem, stated.name]
    if only_photo_in_file:
        # A photo and its label file are often renamed together, which leaves the name inside the file out of date.
        stems.insert(0, labels.file.stem)
    for stem in stems:
        if photos := photos_by_stem.get(_fold(stem)):
            return photos
    return []


def _rank(photos: Sequence[Path], labels: PhotoLabels) -> list[_Match]:
    stated = PurePosixPath(labels.photo_name)
    label_folders = _folder_names(labels.file.parent / stated.parent)
    matches = []
    for photo in photos:
        differing = label_folders ^ _folder_names(photo.parent)
        matches.append(_Match(len(differing), photo.name != stated.name, photo))
    return sorted(matches)


def _folder_names(folder: Path) -> set[str]:
    return {_fold(part) for part in folder.parts} - _LAYOUT_FOLDERS


def _fold(name: str) -> str:
    """Remove the differences of letter case and Unicode form that file systems introduce."""
    return unicodedata.normalize("NFC", name).casefold()
