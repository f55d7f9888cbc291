"""Read a labelled data set in the YOLO layout. Nothing is written beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator

from gfm_ros.core.errors import DatasetError, FrameError
from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.core.schema import validate
from gfm_ros.datasets.yolo_labels import YoloLabel, parse_class_names, parse_label_line
from gfm_ros.io.files import PHOTO_SUFFIXES, walk
from gfm_ros.io.images import decode_photo
from gfm_ros.io.yaml_files import read_yaml


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


_Folders = Annotated[list[Path], BeforeValidator(_as_list)]


class _DataYaml(BaseModel):
    """The keys of a data.yaml, apart from `names`. Other tools' keys are ignored."""

    path: Path = Path()
    train: _Folders = []
    val: _Folders = []
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """A photo and its objects."""

    path: Path
    stages: tuple[str, ...]
    """The names that `labels` indexes."""
    labels: NDArray[np.intp]
    """(n,): each object's class id."""
    boxes: NDArray[np.float32]
    """(n, 4): left, top, right and bottom, as shares of the upright photo's width and height."""

    def read(self, size: MinSide) -> tuple[Pixels, tuple[int, int]]:
        """Return upright pixels, perhaps reduced to no less than `size`, and the full (width, height).

        Raises:
            DatasetError: The photo is missing or damaged.
        """
        try:
            return decode_photo(self.path.read_bytes(), size)
        except (OSError, FrameError) as error:
            raise DatasetError(f"{self.path}: {error}") from error

    def labels_in(self, stages: Sequence[str]) -> NDArray[np.intp]:
        """Return the (n,) class ids as indices into another list of stages, matched by name."""
        new_ids = np.array([stages.index(stage) for stage in self.stages], np.intp)
        return new_ids[self.labels]


class Dataset:
    """A data.yaml, with its `images` and `labels` folders.

    Args:
        path: The data.yaml, or the folder that holds it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path / "data.yaml" if path.is_dir() else path
        document = read_yaml(self.path)
        self._settings = validate(_DataYaml, document, origin=self.path)
        self.name = self.path.resolve().parent.name
        self.simulated = self._settings.simulated
        self.stages = tuple(parse_class_names(document, self.path))
        if not self.stages or not all(self.stages) or len(set(self.stages)) < len(self.stages):
            raise DatasetError(f"{self.path}: 'names' must be distinct, and numbered from 0 without gaps.")

    def photos(self, split: Literal["train", "val"]) -> list[LabelledPhoto]:
        """List the photos of a split. A photo without a label file shows no objects.

        Raises:
            DatasetError: A folder is missing, a label is wrong, or no photo has an object.
        """
        photos = [self._with_labels(path) for folder in self._folders(split) for path in walk(folder, PHOTO_SUFFIXES)]
        if not any(len(photo.labels) for photo in photos):
            raise DatasetError(
                f"{self.path}: '{split}' has no labelled photos. The labels of images/x.jpg belong in labels/x.txt."
            )
        return photos

    def _folders(self, split: Literal["train", "val"]) -> list[Path]:
        root = self.path.parent / self._settings.path
        entries = self._settings.train if split == "train" else self._settings.val
        folders = []
        for entry in entries:
            # Roboflow writes ../train/images for a folder that lies beside the data.yaml.
            beside = root / str(entry).removeprefix("../")
            if (root / entry).is_dir():
                folders.append(root / entry)
            elif beside.is_dir():
                folders.append(beside)
            else:
                raise DatasetError(f"{self.path}: '{split}' names {root / entry}, which is not a folder.")
        return folders

    def _with_labels(self, photo: Path) -> LabelledPhoto:
        # Duplicates are dropped and the rest sorted, so that the order of a file's lines does not affect training.
        labels = sorted(set(self._read_labels(_label_file_of(photo))))
        class_ids = np.array([label.class_id for label in labels], np.intp)
        boxes = np.array([label.xyxy() for label in labels]).reshape(-1, 4)
        return LabelledPhoto(photo, self.stages, class_ids, boxes.clip(0, 1).astype(np.float32))

    def _read_labels(self, path: Path) -> list[YoloLabel]:
        if not path.exists():
            return []
        labels = []
        for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
            if not line.strip():
                continue
            try:
                labels.append(parse_label_line(line, len(self.stages)))
            except DatasetError as error:
                raise DatasetError(f"{path}:{number}: {error}.") from None
        return labels


def _label_file_of(photo: Path) -> Path:
    """Return labels/x.txt for images/x.jpg. A photo that is in no `images` folder has its label file beside it."""
    path = photo.absolute()
    before, separator, after = path.as_posix().rpartition("/images/")
    if separator:
        path = Path(f"{before}/labels/{after}")
    return path.with_suffix(".txt")
