"""Write labelled photos as a data set in the YOLO layout. The originals are only read."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray

from gfm_ros.core.detections import areas_xyxy
from gfm_ros.core.errors import FrameError
from gfm_ros.datasets.collection import Photo, PhotoCollection
from gfm_ros.datasets.yolo_labels import format_label_lines
from gfm_ros.detect.info import STRIDES
from gfm_ros.detect.tiling import TILED_FROM, spans
from gfm_ros.io.images import decode_photo, encode_jpeg
from gfm_ros.io.translations import Translator

MIN_TILE_PX = 640
"""Smaller tiles would make more files, and cut more objects at their edges."""
_OBJECTS_ACROSS_TILE = 20
"""A tile is this many typical objects long, so that they are about 20 px at the smallest input size."""
_TILE_OVERLAP_DIVISOR = 10
"""Tiles overlap by at least their side divided by this: two typical objects, so that most are whole in some tile."""
_MIN_VISIBLE_SHARE = 0.3
"""An object keeps its label in a tile that shows this much of its box. A smaller piece is hard to recognise."""
_KEEP_EMPTY_TILE_EVERY = 8
"""One in this many tiles without objects is kept. More would teach the background better, but dilute the objects."""
_MAX_STEM_CHARACTERS = 60
"""Keeps a file name within 255 bytes, at three bytes for each Chinese character."""
_ID_DIGITS = 8
"""How much of a photo's content hash is added to its name, to keep photos with the same name apart."""
_UNSAFE_CHARACTER = re.compile(r"[^-_0-9A-Za-z一-鿿]")


class _Image(NamedTuple):
    """One image of the data set: a whole photo, or a tile of one."""

    name_ending: str
    """What follows the photo's stem in the file's name, the suffix included."""
    data: bytes
    label_text: str


def name_classes(collection: PhotoCollection, stages: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """Give each class one spelling throughout the collection, in place, and return the class names.

    Args:
        collection: A photo with a class that is not allowed moves from its `labelled` to its `problems`.
        stages: The only classes allowed, or empty to allow any. A stage is also known by its Chinese name in reports.
        renames: New names for old ones. Letter case is ignored.
    """
    spellings = _spellings(collection.labelled, stages, renames)
    kept = []
    for photo in collection.labelled:
        names = tuple(spellings.get(name.casefold(), name) for name in photo.names)
        unknown = [name for name in names if name not in stages]
        if stages and unknown:
            problem = f"'{unknown[0]}' is not one of {', '.join(stages)}: map it with --rename"
            collection.problems.append((photo.path, problem))
        else:
            kept.append(replace(photo, names=names))
    collection.labelled = kept
    return list(stages) or sorted({name for photo in kept for name in photo.names})


def _spellings(photos: Sequence[Photo], stages: Sequence[str], renames: Mapping[str, str]) -> dict[str, str]:
    """Map each case-folded name to the one to use: a stage's, or without stages the commonest spelling."""
    spellings: dict[str, str] = {}
    if stages:
        chinese = Translator("zh")
        for stage in stages:
            spellings[chinese.term(stage).casefold()] = stage
            spellings[stage.casefold()] = stage
    else:
        counts = Counter(name for photo in photos for name in photo.names)
        for name, _ in counts.most_common():
            spellings.setdefault(name.casefold(), name)
    for old, new in renames.items():
        spellings[old.casefold()] = spellings.get(new.casefold(), new)
    return spellings


def write_dataset(collection: PhotoCollection, classes: Sequence[str], val: set[Photo], folder: Path) -> Iterator[int]:
    """Write the labelled photos to `folder`, yielding the number of images that each gave.

    A large photo is cut into tiles, and a damaged one is added to the collection's `problems`. The data.yaml is
    written last, so an interrupted run leaves none.
    """
    tile_side = _tile_side(collection.labelled)
    for photo in collection.labelled:
        split = "val" if photo in val else "train"
        class_ids = np.array([classes.index(name) for name in photo.names], int)
        stem = _unique_stem(photo)
        written = 0
        try:
            for image in _images_of(photo, class_ids, tile_side):
                name = Path(stem + image.name_ending)
                _write_file(folder / "images" / split / name, image.data)
                _write_file(folder / "labels" / split / name.with_suffix(".txt"), image.label_text.encode())
                written += 1
        except FrameError as error:
            collection.problems.append((photo.path, str(error)))
        yield written

    document: dict[str, object] = {"train": "images/train", "val": "images/val", "names": list(classes)}
    if all(photo.capture.simulated for photo in collection.labelled):
        document["simulated"] = True
    (folder / "data.yaml").write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), "utf-8")


def _tile_side(photos: Sequence[Photo]) -> int:
    """Return the tile side in pixels that suits these photos' objects, as a multiple of the coarsest stride."""
    boxes = np.concatenate([photo.boxes for photo in photos])
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    wanted = _OBJECTS_ACROSS_TILE * float(np.median(lengths))
    return max(MIN_TILE_PX, round(wanted / STRIDES[-1]) * STRIDES[-1])


def _unique_stem(photo: Photo) -> str:
    safe_stem = _UNSAFE_CHARACTER.sub("_", photo.path.stem)
    return f"{safe_stem[:_MAX_STEM_CHARACTERS]}-{photo.capture.id[:_ID_DIGITS]}"


def _write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _images_of(photo: Photo, class_ids: NDArray[np.intp], tile_side: int) -> Iterator[_Image]:
    """Yield the photo unchanged, or if it is large, its tiles at full resolution."""
    data = photo.path.read_bytes()
    if max(photo.extent) <= TILED_FROM * tile_side:
        decode_photo(data, 1)  # Raises if the photo is damaged.
        yield _Image(photo.path.suffix.lower(), data, format_label_lines(class_ids, photo.boxes, photo.extent))
        return

    pixels, _ = decode_photo(data)
    width, height = photo.extent
    empty_tiles = 0
    for top in _tile_starts(height, tile_side):
        for left in _tile_starts(width, tile_side):
            tile = pixels[top : top + tile_side, left : left + tile_side]
            tile_size = (tile.shape[1], tile.shape[0])
            boxes = (photo.boxes - [left, top, left, top]).clip(0, [*tile_size, *tile_size])
            visible = areas_xyxy(boxes) >= _MIN_VISIBLE_SHARE * areas_xyxy(photo.boxes)
            if not visible.any():
                empty_tiles += 1
                if empty_tiles % _KEEP_EMPTY_TILE_EVERY != 1:
                    continue
            label_text = format_label_lines(class_ids[visible], boxes[visible], tile_size)
            yield _Image(f"-{left}-{top}.jpg", encode_jpeg(tile), label_text)


def _tile_starts(length: int, tile_side: int) -> list[int]:
    """Return where the tiles start along one axis. None runs past the end."""
    starts, _ = spans(length, tile_side, tile_side // _TILE_OVERLAP_DIVISOR)
    last_start = max(0, length - tile_side)
    return [min(start, last_start) for start in starts]
