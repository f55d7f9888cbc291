"""Augmented training batches. Each is a function of the seed and the step, so a resumed run sees the same ones."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from gfm_ros.core.frame import Pixels
from gfm_ros.datasets.yolo import LabelledPhoto
from gfm_ros.evaluation.conditions import occlude
from gfm_ros.io.images import PADDING, scale_to
from gfm_ros.training.recipe import Augmentation, Recipe

CACHE_BYTES = 3 * 2**30
MIN_VISIBLE = 0.25
"""An object that a crop cuts down to less than this share of its box loses its label."""
_QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


class Batches(torch.utils.data.Dataset[dict[str, Tensor]]):
    """Batches in the form that ultralytics' loss takes, indexed by step."""

    def __init__(
        self, photos: Sequence[LabelledPhoto], stages: Sequence[str], recipe: Recipe, *, part: tuple[int, int] = (0, 1)
    ) -> None:
        self.photos, self.stages, self.recipe = photos, stages, recipe
        self.part = part
        """Which share of each batch to make, and of how many, when several processes train together."""
        self._cache: dict[int, tuple[Pixels, Pixels]] = {}

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rank, parts = self.part
        rng = np.random.default_rng([self.recipe.seed, step, rank])
        images, objects = zip(*(self.sample(rng) for _ in range(max(2, self.recipe.batch // parts))), strict=True)
        rows = torch.from_numpy(np.concatenate(objects)).float()
        return {
            "img": torch.from_numpy(np.stack(images)),
            "batch_idx": torch.arange(len(objects)).repeat_interleave(torch.tensor([len(each) for each in objects])),
            "cls": rows[:, 0],
            "bboxes": torch.hstack([(rows[:, 1:3] + rows[:, 3:]) / 2, rows[:, 3:] - rows[:, 1:3]]) / self.recipe.window,
        }

    def sample(self, rng: Generator) -> tuple[Pixels, NDArray[np.float64]]:
        """Return a square image and its (n, 5) objects: label, left, top, right, bottom."""
        side, settings = self.recipe.window, self.recipe.augmentation
        panes = [(0, 0, side, side)]
        if rng.random() < settings.mosaic:
            x, y = rng.integers(side // 4, side * 3 // 4, 2).tolist()
            panes = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        image, objects = np.empty((side, side, 3), np.uint8), []
        for left, top, right, bottom in panes:
            image[top:bottom, left:right], rows = self._crop(rng, (right - left, bottom - top))
            objects.append(rows + np.array([0, left, top, left, top]))
        rows = np.concatenate(objects)
        if settings.occlusion:
            occlude(image, rows[rng.random(len(rows)) < settings.occlusion, 1:], rng)
        return degrade(image, settings, rng), rows

    def _scaled(self, index: int) -> tuple[Pixels, Pixels]:
        """The photo at the model's scale, and at up to twice that for zooming in."""
        if index in self._cache:
            return self._cache[index]
        size = self.recipe.size
        image, _ = self.photos[index].read(2 * size)
        scaled = scale_to(image, size), scale_to(image, min(2 * size, max(image.shape[:2])))
        if len(self._cache) * 15 * size**2 < CACHE_BYTES:
            self._cache[index] = scaled
        return scaled

    def _crop(self, rng: Generator, size: tuple[int, int]) -> tuple[Pixels, NDArray[np.float64]]:
        settings, pane = self.recipe.augmentation, np.array(size)
        index = int(rng.integers(len(self.photos)))
        photo = self.photos[index]
        zoom = np.exp(rng.uniform(*np.log(settings.zoom)))
        image = self._scaled(index)[int(zoom > 1.2)]
        extent = np.array(image.shape[1::-1])

        linear = np.diag([rng.choice([-1, 1]), 1]) * zoom * self.recipe.size / extent.max()
        if rng.random() < settings.turn:
            linear = np.linalg.matrix_power(_QUARTER_TURN, int(rng.integers(1, 4))) @ linear
        far = linear @ extent
        corners = (photo.boxes.reshape(-1, 2, 2) * extent) @ linear.T - np.minimum(far, 0)
        slack = np.abs(far) - pane
        origin = rng.random(2) * slack
        if len(corners) and rng.random() < settings.on_object:
            wanted = corners[rng.integers(len(corners))].mean(axis=0) - rng.uniform(0.15, 0.85, 2) * pane
            origin = np.where(slack > 0, wanted.clip(0, np.maximum(slack, 0)), origin)

        # Boxes measure from a pixel's corner, OpenCV from its centre.
        shift = -np.minimum(far, 0) - origin + linear.sum(axis=1) / 2 - 0.5
        pixels = cv2.warpAffine(image, np.column_stack([linear, shift]), size, borderValue=PADDING)
        low, high = corners.min(axis=1) - origin, corners.max(axis=1) - origin
        shown = np.hstack([low.clip(0, pane), high.clip(0, pane)])
        sides = shown[:, 2:] - shown[:, :2]
        keep = (sides.prod(axis=1) >= MIN_VISIBLE * (high - low).prod(axis=1)) & (sides.min(axis=1) > 2)
        return np.asarray(pixels), np.column_stack([photo.labels_in(self.stages), shown])[keep]


def degrade(image: Pixels, settings: Augmentation, rng: Generator) -> Pixels:
    """Change colour, light and sharpness, leaving every object where it is."""
    hue, saturation, brightness = rng.uniform(-1, 1, 3) * [settings.hue, settings.saturation, settings.brightness]
    levels = np.arange(256)
    tables = [np.round(levels + hue / 2) % 180, levels * (1 + saturation), levels * (1 + brightness)]
    table = np.dstack(tables).clip(0, 255).astype(np.uint8)
    changed = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2BGR)
    if rng.random() < settings.blur:
        changed = cv2.GaussianBlur(changed, (0, 0), rng.uniform(0.5, 1.5))
    if settings.salt_and_pepper and rng.random() < settings.salt_and_pepper:
        hit = rng.random(changed.shape[:2]) < rng.uniform(0, 0.02)
        changed[hit] = rng.choice([0, 255], (hit.sum(), 1))
    return np.asarray(changed)
