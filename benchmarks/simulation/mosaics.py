"""Large labelled photos, put together from small ones."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.io.images import PADDING


def write_mosaics(photos: Sequence[LabelledPhoto], across: int, folder: Path) -> list[LabelledPhoto]:
    """Lay photos out in grids of `across` by `across`, with no scaling, and write each grid as a lossless BMP."""
    photos_per_mosaic = across**2
    mosaics = []
    for start in range(0, len(photos), photos_per_mosaic):
        group = photos[start : start + photos_per_mosaic]
        mosaics.append(_write_mosaic(group, across, folder / f"{start}.bmp"))
    return mosaics


def _write_mosaic(photos: Sequence[LabelledPhoto], across: int, path: Path) -> LabelledPhoto:
    images = [photo.read(None)[0] for photo in photos]
    cell_height = max(image.shape[0] for image in images)
    cell_width = max(image.shape[1] for image in images)
    mosaic_height = across * cell_height
    mosaic_width = across * cell_width
    mosaic = np.full((mosaic_height, mosaic_width, 3), PADDING, np.uint8)

    boxes_px = []
    for index, (photo, image) in enumerate(zip(photos, images, strict=True)):
        row, column = divmod(index, across)
        top = row * cell_height
        left = column * cell_width
        height, width = image.shape[:2]
        mosaic[top : top + height, left : left + width] = image
        boxes_px.append(photo.boxes * [width, height, width, height] + [left, top, left, top])

    _, encoded = cv2.imencode(".bmp", mosaic)
    path.write_bytes(encoded.tobytes())
    boxes = np.vstack(boxes_px) / [mosaic_width, mosaic_height, mosaic_width, mosaic_height]
    labels = np.concatenate([photo.labels for photo in photos])
    return LabelledPhoto(path, photos[0].stages, labels, boxes.astype(np.float32))
