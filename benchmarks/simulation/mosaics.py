"""Large labelled photos, put together from small ones."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.io.images import PADDING


def write_mosaics(photos: Sequence[LabelledPhoto], across: int, folder: Path) -> list[LabelledPhoto]:
    """Lay photos in square grids at their own scale, without loss."""
    mosaics = []
    for start in range(0, len(photos), across**2):
        group = photos[start : start + across**2]
        images = [photo.read(None)[0] for photo in group]
        cell = np.max([image.shape[1::-1] for image in images], axis=0)
        canvas, boxes = np.full((*across * cell[::-1], 3), PADDING, np.uint8), []
        for index, (photo, image) in enumerate(zip(group, images, strict=True)):
            left, top = cell * divmod(index, across)[::-1]
            canvas[top : top + image.shape[0], left : left + image.shape[1]] = image
            boxes.append((photo.boxes * (image.shape[1::-1] * 2) + [left, top] * 2) / np.tile(across * cell, 2))
        (path := folder / f"{start}.bmp").write_bytes(cv2.imencode(".bmp", canvas)[1].tobytes())
        labels = np.concatenate([photo.labels for photo in group])
        mosaics.append(LabelledPhoto(path, group[0].stages, labels, np.vstack(boxes).astype(np.float32)))
    return mosaics
