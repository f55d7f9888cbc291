"""Read the label files of X-AnyLabeling, LabelMe, YOLO, VOC and COCO."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from defusedxml.ElementTree import fromstring

from gfm_ros.core.capture import content_id
from gfm_ros.core.errors import DatasetError, GfmError
from gfm_ros.datasets.yolo_labels import Box, parse_class_names, parse_label_line
from gfm_ros.io.text import read_bytes, read_text
from gfm_ros.io.yaml_files import read_yaml

LABEL_SUFFIXES = frozenset({".json", ".xml", ".txt"})
MODEL_FLAG = "model-labelled"
"""The X-AnyLabeling flag that marks a file of a model's predictions."""
MAX_JSON_BYTES = 512 * 2**20
"""Far above the limit for other text files, because one COCO file holds the labels of a whole data set."""
_CLASS_LIST_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
"""The files in which tools list YOLO's class names, in order of preference."""
_CLASS_LIST_PARENTS = 3
"""Parent folders that are searched for a class list. More would risk finding the list of another data set."""
_FINGERPRINT_DIGITS = 12
"""Short enough for a file's description, and long enough that an edit changes it."""
_SHAPES_WITHOUT_AREA = frozenset({"point", "points", "line", "linestrip"})

ClassNameFinder = Callable[[Path], list[str] | None]
"""Gives the class names for the YOLO files in a folder, or None if there are none."""


@dataclass(frozen=True)
class PhotoLabels:
    """What one label file says about one photo."""

    file: Path
    photo_name: str
    """As the file gives it, perhaps without a suffix."""
    size: tuple[float, float] | None
    """The width and height of the image that was labelled. None means the upright photo's."""
    objects: Sequence[tuple[str, Box]] = ()
    """Each object's class name and box."""
    normalised: bool = False
    """The boxes are in shares of the upright photo, not in pixels."""
    error: str = ""
    """Why these labels cannot be used, if they cannot."""


def read_label_file(path: Path, find_names: ClassNameFinder) -> list[PhotoLabels]:
    """Return the labels of each photo that a file describes, or nothing if it is not a label file.

    A damaged file raises nothing. It gives one item, whose `error` says what is wrong.
    """
    try:
        return _read_by_format(path, find_names)
    except GfmError as error:
        cause = str(error).removeprefix(f"{path} ").rstrip(".")
    except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        cause = f"cannot be read ({type(error).__name__}: {error})"
    return [PhotoLabels(path, path.stem, None, error=cause)]


def find_class_names(folder: Path) -> list[str] | None:
    """Return the nearest list of YOLO class names, in this folder or just above it.

    labelImg numbers the classes anew in each folder, so ids from different folders cannot be compared.
    """
    for directory in (folder, *folder.parents[:_CLASS_LIST_PARENTS]):
        for file_name in _CLASS_LIST_FILES:
            path = directory / file_name
            if not path.is_file():
                continue
            if path.suffix != ".yaml":
                return [line.strip() for line in read_text(path).strip().splitlines()]
            document = read_yaml(path)
            if isinstance(document, dict) and document.get("names"):
                return parse_class_names(document, path)
    return None


def fingerprint(objects: Sequence[tuple[str, Box]]) -> str:
    """Return a short hash of named boxes, which shows whether a model's predictions have been edited."""
    rounded = [(name, [round(coordinate) for coordinate in box]) for name, box in objects]
    return content_id(repr(sorted(rounded)))[:_FINGERPRINT_DIGITS]


def _read_by_format(path: Path, find_names: ClassNameFinder) -> list[PhotoLabels]:
    suffix = path.suffix.lower()
    if path.name.lower() in _CLASS_LIST_FILES:
        return []
    if suffix == ".txt":
        return [_read_yolo(path, find_names(path.parent))]
    if suffix == ".xml":
        return _read_voc(path)
    document = json.loads(read_text(path, MAX_JSON_BYTES))
    if isinstance(document, dict) and "shapes" in document:
        return [_read_labelme(path, document)]
    if isinstance(document, dict) and "annotations" in document:
        return _read_coco(path, document)
    return []


def _read_labelme(path: Path, document: dict[str, Any]) -> PhotoLabels:
    """Read LabelMe's format, which X-AnyLabeling shares."""
    objects = [_labelme_object(shape) for shape in document["shapes"]]
    flags = document.get("flags") or {}
    if flags.get(MODEL_FLAG) and not document.get("checked"):
        description = document.get("description") or ""
        if fingerprint(objects) in description:
            raise DatasetError(f"{MODEL_FLAG} and not checked yet: correct it, or untick its '{MODEL_FLAG}' flag")
    size = _image_size(document.get("imageWidth"), document.get("imageHeight"))
    photo_name = PureWindowsPath(document.get("imagePath") or path.stem).name
    return PhotoLabels(path, photo_name, size, objects)


def _labelme_object(shape: dict[str, Any]) -> tuple[str, Box]:
    """Return a shape's class name and bounds. A rectangle has two points in LabelMe and four in X-AnyLabeling."""
    points = shape["points"]
    kind = shape.get("shape_type") or "polygon"
    if kind == "circle":
        x, y = points[0]
        radius = math.dist(*points)
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    elif kind in _SHAPES_WITHOUT_AREA:
        raise DatasetError(f"a '{shape['label']}' is marked with a {kind}, which has no size")
    return str(shape["label"]), _bounding_box(points)


def _read_voc(path: Path) -> list[PhotoLabels]:
    root = fromstring(read_bytes(path))
    if root.tag != "annotation":
        return []
    objects = []
    for element in root.iterfind("object"):
        top_left = (element.findtext("bndbox/xmin"), element.findtext("bndbox/ymin"))
        bottom_right = (element.findtext("bndbox/xmax"), element.findtext("bndbox/ymax"))
        objects.append((element.findtext("name") or "", _bounding_box([top_left, bottom_right])))
    size = _image_size(root.findtext("size/width"), root.findtext("size/height"))
    photo_name = PureWindowsPath(root.findtext("filename") or path.stem).name
    return [PhotoLabels(path, photo_name, size, objects)]


def _read_coco(path: Path, document: dict[str, Any]) -> list[PhotoLabels]:
    """Read a COCO file. A bad annotation spoils only the photo that it belongs to."""
    names = {category["id"]: str(category["name"]) for category in document["categories"]}
    objects = defaultdict(list)
    errors = {}
    for annotation in document["annotations"]:
        try:
            x, y, width, height = map(float, annotation["bbox"])
            if not annotation.get("iscrowd"):
                box = _bounding_box([(x, y), (x + width, y + height)])
                objects[annotation["image_id"]].append((names[annotation["category_id"]], box))
        except (ValueError, LookupError, TypeError, DatasetError):
            errors[annotation["image_id"]] = f"annotation {annotation.get('id')} has no usable box or category"

    photos = []
    for image in document["images"]:
        photo_name = PureWindowsPath(image["file_name"]).as_posix()
        size = _image_size(image.get("width"), image.get("height"))
        photos.append(PhotoLabels(path, photo_name, size, objects[image["id"]], error=errors.get(image["id"], "")))
    return photos


def _read_yolo(path: Path, names: list[str] | None) -> PhotoLabels:
    objects = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        if names is None:
            raise DatasetError("has no classes.txt or data.yaml nearby to name its classes")
        try:
            label = parse_label_line(line, len(names))
        except DatasetError as error:
            raise DatasetError(f"line {number}: {error}") from None
        objects.append((names[label.class_id], label.xyxy()))
    return PhotoLabels(path, path.stem, None, objects, normalised=True)


def _bounding_box(points: Sequence[Sequence[Any]]) -> Box:
    xs = [float(point[0]) for point in points]
    ys = [float(point[1]) for point in points]
    if not all(map(math.isfinite, xs + ys)):
        raise DatasetError("a coordinate is not a number")
    return min(xs), min(ys), max(xs), max(ys)


def _image_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return the size that a file states, or None if it is missing or impossible."""
    size = (float(width or 0), float(height or 0))
    return size if all(0 < side < math.inf for side in size) else None
