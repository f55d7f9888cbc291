"""A camera that pans across a large picture, and may hover on the way."""

from collections.abc import Iterator
from datetime import timedelta

import cv2
import numpy as np

from gfm_ros.core.capture import Capture, content_id
from gfm_ros.core.frame import Frame, Pixels
from gfm_ros.ingest.pictures import DecodedPicture
from gfm_ros.simulate.season import START


def pan(picture: Pixels, width: int, *, tree: str, step: float = 12, hover: int = 0, seed: int = 0) -> Iterator[Frame]:
    """Film a strip from left to right at 15 frames a second, with shake and noise, staying `hover` frames midway."""
    rng, height = np.random.default_rng(seed), picture.shape[0]
    lefts = np.append(np.arange(0, picture.shape[1] - width, step), picture.shape[1] - width)
    lefts = np.insert(lefts, len(lefts) // 2, np.full(hover, lefts[len(lefts) // 2]))
    for index, left in enumerate(lefts):
        matrix = cv2.getRotationMatrix2D((left + width / 2, height / 2), rng.normal(0, 0.2), 1)
        matrix[:, 2] = matrix[:, 2] + rng.normal([-left, 0], 1.5)
        image = cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        image = cv2.addWeighted(image, 1, rng.integers(0, 7, image.shape, np.uint8), 1, -3)
        time = START + timedelta(seconds=index / 15)
        capture = Capture(
            id=content_id(tree, str(index)), source=f"{tree}#{index}", camera=tree, time=time, tree=tree, simulated=True
        )
        yield Frame(capture, DecodedPicture(np.asarray(image)))
