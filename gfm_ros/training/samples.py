"""Make augmented training batches. Each depends only on the seed and the step, so a resumed run sees the same ones."""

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
from gfm_ros.training.global_settings import single_threaded_opencv
from gfm_ros.training.photometric import distort
from gfm_ros.training.recipe import Recipe

CACHE_BYTES = 3 * 2**30
"""The most memory for decoded photos in one process. The photos that do not fit are decoded each time."""
MIN_VISIBLE_SHARE = 0.25
"""An object loses its label if a crop shows less than this share of its box. A smaller piece is hard to recognise."""
_SLIVER_PX = 2
"""It also loses its label if what is left is no wider than this."""
_MIN_SAMPLES = 2
"""In each process's part of a batch, so that batch normalisation has more than one image to go by."""
_DETAIL_SCALE = 2
"""A second copy of each photo is kept at up to this many times the input size, so that zooming in adds real detail."""
_DETAIL_FROM_ZOOM = 1.2
"""The large copy is used above this zoom. Enlarging the small copy blurs it, and shrinking the large one aliases."""
_OBJECT_POSITION_SHARES = (0.15, 0.85)
"""Where in a crop the chosen object's centre may fall: anywhere but at the edge, which would cut it."""
_QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])

Objects = NDArray[np.float64]
"""(n, 5): class id, left, top, right and bottom, in pixels."""
Floats = NDArray[np.float64]


class Batches(torch.utils.data.Dataset[dict[str, Tensor]]):
    """The batches of a run, indexed by step.

    Args:
        photos: The training photos.
        stages: The network's classes.
        recipe: The sizes, the augmentation and the seed.
        rank: Which process this is, when several train together.
        processes: How many share each batch.
    """

    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        stages: Sequence[str],
        recipe: Recipe,
        *,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self.photos = photos
        self.stages = stages
        self.recipe = recipe
        self.rank = rank
        self.processes = processes
        self._cache: dict[int, tuple[Pixels, Pixels]] = {}

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        """Return this process's part of a batch, under the keys that ultralytics' loss reads.

        `img` is (samples, window, window, 3) BGR bytes. The others have a row for each object: `batch_idx` is its
        sample, `cls` its class id, and `bboxes` its centre, width and height as shares of the window.
        """
        rng = np.random.default_rng([self.recipe.seed, step, self.rank])
        count = max(_MIN_SAMPLES, self.recipe.batch // self.processes)
        with single_threaded_opencv():
            samples = [self.sample(rng) for _ in range(count)]
        images, objects_by_sample = zip(*samples, strict=True)
        object_counts = torch.tensor([len(objects) for objects in objects_by_sample])
        objects = torch.from_numpy(np.concatenate(objects_by_sample)).float()
        top_left = objects[:, 1:3]
        bottom_right = objects[:, 3:]
        return {
            "img": torch.from_numpy(np.stack(images)),
            "batch_idx": torch.arange(count).repeat_interleave(object_counts),
            "cls": objects[:, 0],
            "bboxes": torch.hstack([(top_left + bottom_right) / 2, bottom_right - top_left]) / self.recipe.window,
        }

    def sample(self, rng: Generator) -> tuple[Pixels, Objects]:
        """Return one augmented square image and its objects."""
        side = self.recipe.window
        settings = self.recipe.augmentation
        regions = _mosaic_regions(side, rng) if rng.random() < settings.mosaic else [(0, 0, side, side)]
        image = np.empty((side, side, 3), np.uint8)
        objects_by_region = []
        for left, top, right, bottom in regions:
            pixels, objects = self._random_crop(rng, (right - left, bottom - top))
            image[top:bottom, left:right] = pixels
            objects_by_region.append(objects + np.array([0, left, top, left, top]))
        objects = np.concatenate(objects_by_region)
        if settings.occlusion:
            occluded = rng.random(len(objects)) < settings.occlusion
            occlude(image, objects[occluded, 1:], rng)
        return distort(image, settings, rng), objects

    def _random_crop(self, rng: Generator, size: tuple[int, int]) -> tuple[Pixels, Objects]:
        """Zoom, mirror and rotate a random photo, and cut a piece of this (width, height) from it."""
        index = int(rng.integers(len(self.photos)))
        photo = self.photos[index]
        zoom = np.exp(rng.uniform(*np.log(self.recipe.augmentation.zoom)))
        small, large = self._scaled_copies(index)
        image = large if zoom > _DETAIL_FROM_ZOOM else small
        image_size = np.array([image.shape[1], image.shape[0]])

        linear = self._random_linear_map(rng, zoom, image_size.max())
        # The map may send the photo to negative coordinates. The offset brings its top left corner back to (0, 0).
        far_corner = linear @ image_size
        offset = -np.minimum(far_corner, 0)
        corners = (photo.boxes.reshape(-1, 2, 2) * image_size) @ linear.T + offset
        crop_size = np.array(size)
        origin = self._random_origin(rng, np.abs(far_corner), crop_size, corners)

        # Boxes are measured from a pixel's corner, but OpenCV measures from its centre.
        translation = offset - origin + linear.sum(axis=1) / 2 - 0.5
        pixels = cv2.warpAffine(image, np.column_stack([linear, translation]), size, borderValue=PADDING)
        objects = _visible_objects(photo.labels_in(self.stages), corners - origin, crop_size)
        return np.asarray(pixels), objects

    def _random_linear_map(self, rng: Generator, zoom: float, longer_side: int) -> Floats:
        """Return a (2, 2) matrix that scales an image to `zoom` times the input size, and may mirror and rotate it."""
        mirror = np.diag([rng.choice([-1, 1]), 1])
        linear = mirror * zoom * self.recipe.size / longer_side
        if rng.random() < self.recipe.augmentation.turn:
            quarter_turns = int(rng.integers(1, 4))
            linear = np.linalg.matrix_power(_QUARTER_TURN, quarter_turns) @ linear
        return linear

    def _random_origin(
        self, rng: Generator, photo_size: Floats, crop_size: NDArray[np.intp], corners: Floats
    ) -> Floats:
        """Return the (x, y) of a crop's top left corner, in a photo whose boxes have these (n, 2, 2) corners."""
        slack = photo_size - crop_size  # Negative along an axis on which the whole photo fits in the crop.
        origin = rng.random(2) * slack
        if len(corners) and rng.random() < self.recipe.augmentation.on_object:
            centre = corners[rng.integers(len(corners))].mean(axis=0)
            around_object = centre - rng.uniform(*_OBJECT_POSITION_SHARES, size=2) * crop_size
            within_photo = around_object.clip(0, np.maximum(slack, 0))
            origin = np.where(slack > 0, within_photo, origin)
        return origin

    def _scaled_copies(self, index: int) -> tuple[Pixels, Pixels]:
        """Return a photo at the input size, and a larger copy for zooming in."""
        if index in self._cache:
            return self._cache[index]
        size = self.recipe.size
        large_size = _DETAIL_SCALE * size
        image, _ = self.photos[index].read(large_size)
        small = scale_to(image, size)
        large = scale_to(image, min(large_size, max(image.shape[:2])))
        max_bytes_per_photo = 3 * (size**2 + large_size**2)
        if len(self._cache) * max_bytes_per_photo < CACHE_BYTES:
            self._cache[index] = (small, large)
        return small, large


def _mosaic_regions(side: int, rng: Generator) -> list[tuple[int, int, int, int]]:
    """Cut a square in four at a random point in its middle half. Return each part's left, top, right and bottom."""
    x, y = rng.integers(side // 4, side * 3 // 4, size=2).tolist()
    return [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]


def _visible_objects(class_ids: NDArray[np.intp], corners: Floats, crop_size: NDArray[np.intp]) -> Objects:
    """Clip boxes, given as (n, 2, 2) opposite corners, to a crop. Those of which too little is left are dropped."""
    top_left = corners.min(axis=1)
    bottom_right = corners.max(axis=1)
    full_areas = (bottom_right - top_left).prod(axis=1)
    clipped = np.hstack([top_left.clip(0, crop_size), bottom_right.clip(0, crop_size)])
    sides = clipped[:, 2:] - clipped[:, :2]
    visible = (sides.prod(axis=1) >= MIN_VISIBLE_SHARE * full_areas) & (sides.min(axis=1) > _SLIVER_PX)
    return np.column_stack([class_ids, clipped])[visible]
