"""Image in, detections out."""

import math
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from gfm_ros.detect.decode import Floats, anchors, candidates, sides_to_xyxy, suppress_xyxy
from gfm_ros.detect.detections import Detections
from gfm_ros.detect.info import STRIDES, ModelInfo, locate_model
from gfm_ros.ingest.images import PADDING, Pixels, scale_to
from gfm_ros.settings import CONFIDENCE

OVERLAP = 0.55
"""Boxes with more intersection over union than this are one object."""


class Backend(Protocol):
    """Runs a network."""

    info: ModelInfo
    identity: str
    """Tells these weights from any others."""

    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        """Return (cells, stages) class logits and (cells, 4 * bins) box logits, valid until the next call."""


class Detector:
    """One stage and one box for each object in an image."""

    def __init__(self, backend: Backend, *, size: int | None = None, confidence: float = CONFIDENCE) -> None:
        self.backend, self.info = backend, backend.info
        self.size, self.confidence = size or backend.info.size, confidence
        self.signature = f"{backend.identity} {self.size} {confidence}"
        """Equal for detectors that give equal results."""

    @classmethod
    def load(cls, model: str | Path | None, *, size: int | None = None, confidence: float = CONFIDENCE) -> "Detector":
        """Open a shipped model or an ONNX file in OpenVINO."""
        path = locate_model(model)
        from gfm_ros.detect.openvino_backend import OpenVinoBackend

        return cls(OpenVinoBackend(path), size=size, confidence=confidence)

    def warm_up(self) -> None:
        """Compile the network for 4:3 and 16:9 frames, so that a camera's first frame is as quick as the rest."""
        for height in (self.size * 3 // 4, self.size * 9 // 16):
            self(np.zeros((height, self.size, 3), np.uint8))

    def __call__(self, image: Pixels, *, source_size: tuple[int, int] | None = None) -> Detections:
        """Detect in a BGR image. Boxes are in its pixels, or in those of the (width, height) it was reduced from."""
        return self._find(image, source_size, self.confidence, every_stage=False)

    def rank(self, image: Pixels, *, source_size: tuple[int, int] | None = None) -> Detections:
        """List every plausible box and stage, however weak, as average precision requires."""
        return self._find(image, source_size, 0.001, every_stage=True)

    def _find(
        self, image: Pixels, source_size: tuple[int, int] | None, confidence: float, *, every_stage: bool
    ) -> Detections:
        width, height = source_size or (image.shape[1], image.shape[0])
        scaled = scale_to(image, self.size)
        padded = pad_to_stride(scaled)
        logits, sides = self.backend.run(padded)
        cells, labels, scores = candidates(logits, confidence)
        boxes = sides_to_xyxy(sides[cells], anchors(*padded.shape[:2])[cells])
        boxes *= np.array([width / scaled.shape[1], height / scaled.shape[0]] * 2, np.float32)
        boxes = boxes.clip(0, np.array([width, height] * 2, np.float32))
        found = Detections(self.info.stages, boxes, labels, scores)[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0]
        groups = found.labels if every_stage else np.zeros_like(found.labels)
        return found[suppress_xyxy(found.boxes, found.scores, groups, OVERLAP)]


def pad_to_stride(image: Pixels) -> Pixels:
    """Pad the bottom and right to whole cells of the coarsest level."""
    below, beside = (math.ceil(side / STRIDES[-1]) * STRIDES[-1] - side for side in image.shape[:2])
    if not (below or beside):
        return np.ascontiguousarray(image)
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=PADDING))
