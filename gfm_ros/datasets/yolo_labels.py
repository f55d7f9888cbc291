"""The YOLO label format: a text file with one line for each object, and a list of class names in a data.yaml."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from gfm_ros.core.errors import DatasetError
from gfm_ros.core.schema import validate

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""

_OVERSHOOT_SHARE = 0.01
"""How far a coordinate may lie outside the photo. It allows for rounding, and still refuses a file in pixels."""
_BOX_VALUES = 4
"""The centre's x and y, the width and the height."""
_MIN_POLYGON_VALUES = 6
"""The x and y of three points."""
_QUOTED_CHARACTERS = 60
"""How much of a bad line an error shows: enough to recognise it."""


class YoloLabel(NamedTuple):
    """One line of a label file."""

    class_id: int
    values: tuple[float, ...]
    """A box's centre, width and height, or a polygon's points, as shares of the photo. A confidence may follow."""

    def xyxy(self) -> Box:
        """Return the object's bounding box, as shares of the photo. It is not clipped."""
        if len(self.values) >= _MIN_POLYGON_VALUES:
            end = len(self.values) // 2 * 2
            xs = sorted(self.values[0:end:2])
            ys = sorted(self.values[1:end:2])
        else:
            x, y, width, height = self.values[:_BOX_VALUES]
            xs = sorted([x - width / 2, x + width / 2])
            ys = sorted([y - height / 2, y + height / 2])
        return xs[0], ys[0], xs[-1], ys[-1]


def parse_label_line(line: str, class_count: int) -> YoloLabel:
    """Parse `class x y width height`, or `class x1 y1 x2 y2 x3 y3 ...`.

    Raises:
        DatasetError: The line is wrong. The text gives only the cause; the caller adds the file and the line number.
    """
    try:
        class_id, *values = map(float, line.split())
    except ValueError:
        values = []
    if len(values) < _BOX_VALUES:
        raise DatasetError(f"expected 'class x y width height', found {line[:_QUOTED_CHARACTERS]!r}")
    if class_id not in range(class_count):
        raise DatasetError(f"class {class_id:g} is not among the {class_count} names")

    # The value after a box may be a confidence, on any scale.
    coordinates = values if len(values) >= _MIN_POLYGON_VALUES else values[:_BOX_VALUES]
    if not all(-_OVERSHOOT_SHARE <= value <= 1 + _OVERSHOOT_SHARE for value in coordinates):
        raise DatasetError("coordinates must be shares of the photo, from 0 to 1")
    return YoloLabel(int(class_id), tuple(values))


def format_label_lines(class_ids: NDArray[np.intp], xyxy: NDArray[np.floating], size: Sequence[int]) -> str:
    """Return the text of a label file for (n,) classes and (n, 4) boxes, in pixels of a (width, height) image."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    sides = xyxy[:, 2:] - xyxy[:, :2]
    shares = np.hstack([centres, sides]) / [*size, *size]
    return "".join(
        f"{class_id} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
        for class_id, (x, y, width, height) in zip(class_ids, shares, strict=True)
    )


class _ClassList(BaseModel):
    names: list[str] | dict[int, str]


def parse_class_names(document: Any, path: Path) -> list[str]:
    """Return the `names` of a data.yaml, in the order of their class ids.

    Args:
        document: The file's content, as `read_yaml` gives it.
        path: The file, for errors to name.

    Raises:
        ConfigError: `names` is neither a list nor a mapping from class ids.
        DatasetError: The class ids have a gap.
    """
    names = validate(_ClassList, document, origin=path).names
    if isinstance(names, list):
        return names
    class_ids = range(len(names))
    if set(names) != set(class_ids):
        raise DatasetError(f"{path}: 'names' must be numbered from 0 without gaps.")
    return [names[class_id] for class_id in class_ids]
