"""Write labelled photos as a data set in the YOLO layout. The originals are only read."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from gfm_ros.core.detections import areas_xyxy
from gfm_ros.core.errors import FrameError
from gfm_ros.datasets.collection import Photo, PhotoCollection
from gfm_ros.detect.tiling import TILED_FROM, spans
from gfm_ros.io.images import decode_photo, encode_jpeg
from gfm_ros.io.translations import Translator

MIN_TILE = 640
_OBJECTS_ACROSS = 20
"""A tile is this many typical objects long, so that they are about 20 px at the smallest input size."""
_MIN_VISIBLE, _EMPTY_EVERY = 0.3, 8


def name_classes(found: PhotoCollection, stages: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """Give each class one name, whatever its letter case, and return them all. With `stages`, no others are allowed.

    A stage is also known by the Chinese name that reports give it.
    """
    used = Counter(name for photo in found.labelled for name in photo.names)
    known = {name.casefold(): name for name, _ in reversed(used.most_common()) if not stages}
    known |= {alias.casefold(): stage for stage in stages for alias in (Translator("zh").term(stage), stage)}
    for old, new in renames.items():
        known[old.casefold()] = known.get(new.casefold(), new)
    kept = []
    for photo in found.labelled:
        names = tuple(known.get(name.casefold(), name) for name in photo.names)
        if strange := [name for name in names if stages and name not in stages]:
            found.problems.append(
                (photo.path, f"'{strange[0]}' is not one of {', '.join(stages)}: map it with --rename")
            )
        else:
            kept.append(replace(photo, names=names))
    found.labelled = kept
    return list(stages) or sorted({name for photo in kept for name in photo.names})


def tile_side(photos: Sequence[Photo]) -> int:
    lengths = np.concatenate([(photo.boxes[:, 2:] - photo.boxes[:, :2]).max(axis=1) for photo in photos])
    return max(MIN_TILE, round(_OBJECTS_ACROSS * float(np.median(lengths)) / 32) * 32)


def write_dataset(found: PhotoCollection, classes: Sequence[str], val: set[Photo], folder: Path) -> Iterator[int]:
    """Yield the number of images written for each photo. data.yaml comes last, so a broken-off run leaves none."""
    side = tile_side(found.labelled)
    for photo in found.labelled:
        split, written = "val" if photo in val else "train", 0
        stem = f"{re.sub(r'[^-_0-9A-Za-z一-鿿]', '_', photo.path.stem)[:60]}-{photo.capture.id[:8]}"
        labels = np.array([classes.index(name) for name in photo.names], int)
        try:
            for name, data, rows in _images(photo, labels, side):
                for kind, content, file in (
                    ("images", data, stem + name),
                    ("labels", rows.encode(), f"{Path(stem + name).stem}.txt"),
                ):
                    (folder / kind / split).mkdir(parents=True, exist_ok=True)
                    (folder / kind / split / file).write_bytes(content)
                written += 1
        except FrameError as error:
            found.problems.append((photo.path, str(error)))
        yield written
    about = {"train": "images/train", "val": "images/val", "names": list(classes)}
    simulated = {"simulated": True} if all(photo.capture.simulated for photo in found.labelled) else {}
    (folder / "data.yaml").write_text(yaml.safe_dump(about | simulated, sort_keys=False, allow_unicode=True), "utf-8")


def _images(photo: Photo, labels: NDArray[np.intp], side: int) -> Iterator[tuple[str, bytes, str]]:
    """The photo itself, or its tiles at full resolution: the end of each one's name, its bytes and its labels."""
    data = photo.path.read_bytes()
    if max(photo.extent) <= TILED_FROM * side:
        decode_photo(data, 1)
        yield photo.path.suffix.lower(), data, _rows(labels, photo.boxes, photo.extent)
        return
    image, empty = decode_photo(data)[0], 0
    columns, rows = (spans(length, side, side // 10)[0] for length in photo.extent)
    for top, left in (
        (min(y, max(0, photo.extent[1] - side)), min(x, max(0, photo.extent[0] - side))) for y in rows for x in columns
    ):
        tile = image[top : top + side, left : left + side]
        boxes = (photo.boxes - [left, top] * 2).clip(0, tile.shape[1::-1] * 2)
        shown = areas_xyxy(boxes) >= _MIN_VISIBLE * areas_xyxy(photo.boxes)
        empty += not shown.any()
        if shown.any() or empty % _EMPTY_EVERY == 1:
            yield f"-{left}-{top}.jpg", encode_jpeg(tile), _rows(labels[shown], boxes[shown], tile.shape[1::-1])


def _rows(labels: NDArray[np.intp], boxes: NDArray[np.float64], extent: Sequence[int]) -> str:
    shares = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / [*extent, *extent]
    return "".join(
        f"{label} {' '.join(f'{each:.6f}' for each in row)}\n" for label, row in zip(labels, shares, strict=True)
    )
