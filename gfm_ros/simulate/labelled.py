"""Write rendered views as a labelled data set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gfm_ros.io.images import encode_jpeg
from gfm_ros.simulate.scene import HEIGHT, WIDTH, render
from gfm_ros.simulate.shoots import STAGES

_STREAM = 1
"""Keeps these views apart from those of any simulated season, whatever the seeds."""


def write_dataset(folder: Path, *, photos: int, seed: int) -> Iterator[Path]:
    """Write `photos` views in the YOLO layout, every fifth to val, yielding each as it is done."""
    for index in range(photos):
        rng = np.random.default_rng([_STREAM, seed, index])
        overripe, mature = np.sort(rng.uniform(-0.15, 1.15, 2).clip(0, 1))
        image, truth = render(rng, (mature, overripe), bearing=int(rng.integers(5)))
        split = "val" if index % 5 == 1 else "train"
        photo, labels = folder / "images" / split / f"{index:05}.jpg", folder / "labels" / split / f"{index:05}.txt"
        for path in (photo, labels):
            path.parent.mkdir(parents=True, exist_ok=True)
        photo.write_bytes(encode_jpeg(image))
        low, high = np.hsplit(truth.xyxy / ([WIDTH, HEIGHT] * 2), 2)
        np.savetxt(
            labels, np.column_stack([truth.class_id, (low + high) / 2, high - low]), fmt="%d %.5f %.5f %.5f %.5f"
        )
        yield photo
    (folder / "data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames: [{', '.join(STAGES)}]\nsimulated: true\n", "utf-8"
    )
