"""Draw detections on their frame."""

import cv2
import numpy as np

from gfm_ros.core.frame import Picture, Pixels
from gfm_ros.core.observation import Observation
from gfm_ros.io.images import scale_to

MAX_SIDE = 1280
# Okabe and Ito's colours, blue first: distinct to the colour-blind, and from foliage.
_COLOURS = ((233, 180, 86), (66, 228, 240), (0, 94, 213), (167, 121, 204), (255, 255, 255), (178, 114, 0))


def annotate(picture: Picture, observation: Observation) -> Pixels:
    """Return the frame, at most `MAX_SIDE` across, with a box around each object and a count for each stage."""
    pixels, size = picture.decode(MAX_SIDE)
    image = np.array(scale_to(pixels, min(MAX_SIDE, max(size))))
    found = observation.detections
    for box, label in zip((found.xyxy * image.shape[1] / size[0]).round().astype(int), found.class_id, strict=True):
        cv2.rectangle(image, box[:2], box[2:], _COLOURS[label % len(_COLOURS)], 2)
    legend = [f"{stage}: {count}" for stage, count in found.counts().items()]
    legend += ["simulated"] * observation.capture.simulated
    font = cv2.FONT_HERSHEY_SIMPLEX
    image[: 22 * len(legend) + 8, : max(cv2.getTextSize(text, font, 0.55, 1)[0][0] for text in legend) + 16] //= 4
    for row, text in enumerate(legend):
        colour = _COLOURS[row % len(_COLOURS)] if row < len(found.stages) else (200, 200, 200)
        cv2.putText(image, text, (8, 22 * row + 20), font, 0.55, colour, 1, cv2.LINE_AA)
    return image
