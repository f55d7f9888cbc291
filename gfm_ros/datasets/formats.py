"""Read the label files of X-AnyLabeling, LabelMe, YOLO, VOC and COCO."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from defusedxml.ElementTree import fromstring

from gfm_ros.core.capture import content_id
from gfm_ros.core.errors import DatasetError, GfmError
from gfm_ros.io.text import read_bytes, read_text
from gfm_ros.io.yaml_files import read_yaml

LABEL_SUFFIXES = frozenset({".json", ".xml", ".txt"})
MODEL_FLAG = "model-labelled"
MAX_LABEL_BYTES = 2**29
_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class PhotoLabels:
    """What one label file says of one photo."""

    file: Path
    photo: str
    """The photo's name as the file gives it, perhaps without a suffix."""
    size: tuple[float, float] | None
    """The width and height that the boxes are measured in; None for the upright photo's."""
    objects: Sequence[tuple[str, Box]] = ()
    shares: bool = False
    """Boxes are shares of the upright photo."""
    fault: str = ""


def read_label_file(path: Path, named: Callable[[Path], list[str] | None]) -> list[PhotoLabels]:
    """Read one label file, which gives nothing if it is of another kind. `named` finds a YOLO file's classes."""
    try:
        if path.suffix.lower() == ".txt":
            return [] if path.name.lower() in _NAME_FILES else [_yolo(path, named(path.parent))]
        if path.suffix.lower() == ".xml":
            return list(_voc(path))
        document = json.loads(read_text(path, MAX_LABEL_BYTES))
        if isinstance(document, dict) and "shapes" in document:
            return [_labelme(path, document)]
        return list(_coco(path, document)) if isinstance(document, dict) and "annotations" in document else []
    except GfmError as error:
        return [PhotoLabels(path, path.stem, None, fault=str(error).removeprefix(f"{path} ").rstrip("."))]
    except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        return [PhotoLabels(path, path.stem, None, fault=f"cannot be read ({type(error).__name__}: {error})")]


def class_names(folder: Path) -> list[str] | None:
    """The nearest list of classes. labelImg numbers them anew in each folder, so only names are compared."""
    for path in (each / name for each in (folder, *list(folder.parents)[:3]) for name in _NAME_FILES):
        if path.is_file() and path.suffix != ".yaml":
            return [line.strip() for line in read_text(path).strip().splitlines()]
        if path.is_file() and isinstance(about := read_yaml(path), dict) and (names := about.get("names")):
            return list(names) if isinstance(names, list) else [names[str(index)] for index in range(len(names))]
    return None


def fingerprint(objects: Sequence[tuple[str, Box]]) -> str:
    """Tells whether a model's guesses have been touched since they were written."""
    return content_id(repr(sorted((name, [round(side) for side in box]) for name, box in objects)))[:12]


def _around(points: Sequence[Sequence[Any]]) -> Box:
    x, y = ([float(point[axis]) for point in points] for axis in (0, 1))
    if not all(map(math.isfinite, x + y)):
        raise DatasetError("a coordinate is not a number")
    return min(x), min(y), max(x), max(y)


def _size(width: Any, height: Any) -> tuple[float, float] | None:
    size = float(width or 0), float(height or 0)
    return size if all(0 < side < math.inf for side in size) else None


def _labelme(path: Path, document: dict[str, Any]) -> PhotoLabels:
    """A rectangle has two points in LabelMe and four in X-AnyLabeling; any outline is taken by its bounds."""
    objects = []
    for shape in document["shapes"]:
        points, kind = shape["points"], shape.get("shape_type") or "polygon"
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        elif kind in {"point", "points", "line", "linestrip"}:
            raise DatasetError(f"a '{shape['label']}' is marked with a {kind}, which has no size")
        objects.append((str(shape["label"]), _around(points)))
    flagged = (document.get("flags") or {}).get(MODEL_FLAG) and not document.get("checked")
    if flagged and fingerprint(objects) in (document.get("description") or ""):
        raise DatasetError(f"{MODEL_FLAG} and not checked yet: correct it, or untick its '{MODEL_FLAG}' flag")
    size = _size(document.get("imageWidth"), document.get("imageHeight"))
    return PhotoLabels(path, PureWindowsPath(document.get("imagePath") or path.stem).name, size, objects)


def _voc(path: Path) -> Iterator[PhotoLabels]:
    root = fromstring(read_bytes(path))
    if root.tag == "annotation":
        objects = []
        for each in root.iterfind("object"):
            corners = [[each.findtext(f"bndbox/{axis}{end}") for axis in "xy"] for end in ("min", "max")]
            objects.append((each.findtext("name") or "", _around(corners)))
        size = _size(root.findtext("size/width"), root.findtext("size/height"))
        yield PhotoLabels(path, PureWindowsPath(root.findtext("filename") or path.stem).name, size, objects)


def _coco(path: Path, document: dict[str, Any]) -> Iterator[PhotoLabels]:
    names = {each["id"]: str(each["name"]) for each in document["categories"]}
    objects, faults = defaultdict(list), {}
    for each in document["annotations"]:
        try:
            x, y, width, height = map(float, each["bbox"])
            if not each.get("iscrowd"):
                objects[each["image_id"]].append(
                    (names[each["category_id"]], _around([(x, y), (x + width, y + height)]))
                )
        except (ValueError, LookupError, TypeError, DatasetError):
            faults[each["image_id"]] = f"annotation {each.get('id')} has no usable box or category"
    for each in document["images"]:
        name, size = PureWindowsPath(each["file_name"]).as_posix(), _size(each.get("width"), each.get("height"))
        yield PhotoLabels(path, name, size, objects[each["id"]], fault=faults.get(each["id"], ""))


def _yolo(path: Path, names: list[str] | None) -> PhotoLabels:
    objects = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.split())
        except ValueError:
            label, values = 0, []
        if len(values) < 4 or not all(-0.01 <= value <= 1.01 for value in values[:4] + values[5:]):
            raise DatasetError(f"line {number} is not 'class x y width height' in shares of the photo")
        if names is None:
            raise DatasetError("has no classes.txt or data.yaml nearby to name its classes")
        if label not in range(len(names)):
            raise DatasetError(f"line {number}: class {label:g} is not among the {len(names)} names")
        x, y, width, height = values[:4]
        corners = [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
        outline = list(zip(values[::2], values[1::2], strict=False))
        objects.append((names[int(label)], _around(corners if len(values) < 6 else outline)))
    return PhotoLabels(path, path.stem, None, objects, shares=True)
