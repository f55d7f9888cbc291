"""Read a labelled data set in the YOLO layout. Nothing is written beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator

from gfm_ros.core.errors import DatasetError, FrameError
from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.io.files import PHOTO_SUFFIXES, walk
from gfm_ros.io.images import decode_photo
from gfm_ros.io.yaml_files import load_yaml

_Folders = Annotated[list[Path], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class _Description(BaseModel):
    """A data.yaml. Other tools' keys are passed over."""

    path: Path = Path()
    train: _Folders = []
    val: _Folders = []
    names: list[str] | dict[int, str]
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """A photo and its objects."""

    path: Path
    stages: tuple[str, ...]
    labels: NDArray[np.intp]
    boxes: NDArray[np.float32]
    """(n, 4): left, top, right, bottom, as shares of the upright photo's width and height."""

    def read(self, size: MinSide) -> tuple[Pixels, tuple[int, int]]:
        """Decode as `decode_photo` does."""
        try:
            return decode_photo(self.path.read_bytes(), size)
        except (OSError, FrameError) as error:
            raise DatasetError(f"{self.path}: {error}") from error

    def labels_in(self, stages: Sequence[str]) -> NDArray[np.intp]:
        """Renumber the labels for another list of stages."""
        return np.array([stages.index(stage) for stage in self.stages], np.intp)[self.labels]


class Dataset:
    """A data.yaml, with its `images` and `labels` folders."""

    def __init__(self, path: Path) -> None:
        self.path = path / "data.yaml" if path.is_dir() else path
        self._description = load_yaml(_Description, self.path)
        self.name = self.path.resolve().parent.name
        self.simulated = self._description.simulated
        names = self._description.names
        numbered = dict(enumerate(names)) if isinstance(names, list) else names
        self.stages = tuple(numbered.get(number, "") for number in range(len(numbered)))
        if not self.stages or not all(self.stages) or len(set(self.stages)) < len(self.stages):
            raise DatasetError(f"{self.path}: 'names' must be distinct, and numbered from 0 without gaps.")

    def photos(self, split: Literal["train", "val"]) -> list[LabelledPhoto]:
        """List a split. A photo without a label file shows no objects."""
        root = self.path.parent / self._description.path
        # Roboflow writes ../train/images for a folder that lies beside the file.
        listed = [(root / each, root / str(each).removeprefix("../")) for each in getattr(self._description, split)]
        folders = [beside if beside.is_dir() and not given.is_dir() else given for given, beside in listed]
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise DatasetError(f"{self.path}: '{split}' names {missing[0]}, which is not a folder.")
        photos = [self._label(path) for folder in folders for path in walk(folder, PHOTO_SUFFIXES)]
        if not any(len(photo.labels) for photo in photos):
            raise DatasetError(
                f"{self.path}: '{split}' has no labelled photos. The labels of images/x.jpg belong in labels/x.txt."
            )
        return photos

    def _label(self, photo: Path) -> LabelledPhoto:
        before, found, after = photo.absolute().as_posix().rpartition("/images/")
        path = Path(f"{before}/labels/{after}" if found else after).with_suffix(".txt")
        lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
        rows = np.array([self._row(line, f"{path}:{n}") for n, line in enumerate(lines, 1) if line.strip()])
        rows = np.unique(rows.reshape(-1, 5), axis=0)
        boxes = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2]).clip(0, 1)
        return LabelledPhoto(photo, self.stages, rows[:, 0].astype(np.intp), boxes.astype(np.float32))

    def _row(self, line: str, where: str) -> list[float]:
        try:
            label, x, y, width, height = map(float, line.split())
        except ValueError:
            raise DatasetError(f"{where}: expected 'class x y width height', found {line[:60]!r}.") from None
        if label not in range(len(self.stages)):
            raise DatasetError(f"{where}: class {label:g} is not among the {len(self.stages)} names in {self.path}.")
        if not all(0 <= value <= 1.01 for value in (x, y, width, height)):
            raise DatasetError(f"{where}: coordinates must be shares of the photo, from 0 to 1.")
        return [label, x, y, width, height]
