"""Draw detections on their frame."""

import cv2
import numpy as np

from gfm_ros.core.frame import Picture, Pixels
from gfm_ros.core.observation import Observation
from gfm_ros.io.images import scale_to

MAX_SIDE_PX = 1280
"""Enough to look at on a screen, and small enough to publish at a camera's rate."""
_STAGE_COLOURS = ((233, 180, 86), (66, 228, 240), (0, 94, 213), (167, 121, 204), (255, 255, 255), (178, 114, 0))
"""Okabe and Ito's colours as BGR, which the colour-blind can tell from each other and from foliage."""
_NOTE_COLOUR = (200, 200, 200)
_BOX_THICKNESS_PX = 2
# The legend's type, sized to be read in a frame of 640 px.
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.55
_LINE_HEIGHT_PX = 22
_FIRST_BASELINE_PX = 20
_MARGIN_PX = 8
_DARKENING = 4
"""The picture behind the legend is divided by this, so that the text can be read on any background."""


def annotate(picture: Picture, observation: Observation) -> Pixels:
    """Return the frame, at most `MAX_SIDE_PX` across, with a box around each object and a count for each stage."""
    pixels, size = picture.decode(MAX_SIDE_PX)
    image = np.array(scale_to(pixels, min(MAX_SIDE_PX, max(size))))
    found = observation.detections
    boxes = (found.xyxy * image.shape[1] / size[0]).round().astype(int)
    for box, class_id in zip(boxes, found.class_id, strict=True):
        cv2.rectangle(image, box[:2], box[2:], _colour(class_id), _BOX_THICKNESS_PX)

    legend = [(f"{stage}: {count}", _colour(index)) for index, (stage, count) in enumerate(found.counts().items())]
    if observation.capture.simulated:
        legend.append(("simulated", _NOTE_COLOUR))
    _draw_legend(image, legend)
    return image


def _colour(class_id: int) -> tuple[int, int, int]:
    return _STAGE_COLOURS[class_id % len(_STAGE_COLOURS)]


def _draw_legend(image: Pixels, lines: list[tuple[str, tuple[int, int, int]]]) -> None:
    text_width = max(cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0] for text, _ in lines)
    image[: _LINE_HEIGHT_PX * len(lines) + _MARGIN_PX, : text_width + 2 * _MARGIN_PX] //= _DARKENING
    for row, (text, colour) in enumerate(lines):
        origin = (_MARGIN_PX, _FIRST_BASELINE_PX + _LINE_HEIGHT_PX * row)
        cv2.putText(image, text, origin, _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)
