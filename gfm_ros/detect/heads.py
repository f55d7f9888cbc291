"""Turn a network's outputs into candidate boxes: our own raw head, and ultralytics' exports."""

import ast
import math
from abc import ABC, abstractmethod
from pathlib import Path

import cv2
import numpy as np
from pydantic import ValidationError

from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import ModelError
from gfm_ros.core.frame import Pixels
from gfm_ros.detect.decode import Floats, anchors, candidates, sides_to_xyxy
from gfm_ros.detect.info import METADATA_KEY, STRIDES, ModelInfo, parse_info
from gfm_ros.detect.runtimes import Runtime
from gfm_ros.io.images import PADDING, scale_to


class Head(ABC):
    """A network, with the way to read its outputs."""

    info: ModelInfo
    identity: str
    """Tells these weights from any others."""
    runtime = "torch"
    streams = 1
    """How many threads can usefully call `propose` at once."""

    @abstractmethod
    def propose(self, image: Pixels, confidence: float) -> Detections:
        """Every box and stage that scores over `confidence`, in the pixels of `image`, overlaps included."""


class RawHead(Head):
    """Logits for each cell, of which only those over the threshold are decoded."""

    @abstractmethod
    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        """Return (cells, stages) class logits and (cells, 4 * bins) box logits, valid until this thread's next call."""

    def propose(self, image: Pixels, confidence: float) -> Detections:
        padded = pad_to_stride(image)
        logits, sides = self.run(padded)
        cells, labels, scores = candidates(logits, confidence)
        boxes = sides_to_xyxy(sides[cells], anchors(*padded.shape[:2])[cells])
        return Detections(self.info.stages, boxes, labels, scores)


class OwnExport(RawHead):
    """A file written by `gfm export`."""

    def __init__(self, runtime: Runtime, path: Path) -> None:
        self._runtime, self.identity, self.streams = runtime, runtime.identity, runtime.streams
        self.runtime = runtime.name
        self.info = parse_info(runtime.metadata.get(METADATA_KEY), path)

    def run(self, image: Pixels) -> tuple[Floats, Floats]:
        logits, sides = self._runtime.run(image[None])
        return logits[0], sides[0]


class UltralyticsExport(Head):
    """A YOLOv8, YOLO11 or YOLO26 detector: scores for each cell, or finished rows of box, score and class."""

    def __init__(self, runtime: Runtime, path: Path) -> None:
        self._runtime, self.identity, self.streams = runtime, runtime.identity, runtime.streams
        self.runtime = runtime.name
        about = runtime.metadata
        if (task := about.get("task", "detect")) != "detect":
            raise ModelError(f"{path} is a model for the task '{task}'; only detectors can be used.")
        try:
            names, shape = ast.literal_eval(about["names"]), ast.literal_eval(about["imgsz"])
            self.info = ModelInfo(stages=tuple(str(names[key]) for key in sorted(names)), size=max(shape), box_bins=1)
            self._finished = about.get("end2end") == "True" or ast.literal_eval(about.get("args", "{}")).get("nms")
        except (KeyError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError, ValidationError) as error:
            raise ModelError(f"{path} has damaged metadata: export it from ultralytics again.") from error
        batch, _, height, width = runtime.input_shape
        if batch not in {1, None}:
            raise ModelError(f"{path} takes {batch} frames at a time: export it with batch=1.")
        self._shape = (height, width) if height and width else None

    def propose(self, image: Pixels, confidence: float) -> Detections:
        longer, fitted = max(image.shape[:2]), image
        if self._shape and (excess := max(image.shape[0] / self._shape[0], image.shape[1] / self._shape[1])) > 1:
            fitted = scale_to(image, int(longer / excess))
        padded = pad_to_stride(fitted, self._shape)
        rows = self._runtime.run(np.asarray(cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)))[0][0]
        if self._finished:
            rows = rows[rows[:, 4] > confidence]
            found = Detections.of(self.info.stages, rows[:, :4], rows[:, 5], rows[:, 4])
        else:
            labels, cells = np.nonzero(rows[4:] > confidence)
            middles, halves = rows[:2, cells].T, rows[2:4, cells].T / 2
            boxes = np.hstack([middles - halves, middles + halves])
            found = Detections.of(self.info.stages, boxes, labels, rows[4 + labels, cells])
        return found.transformed(scale=longer / max(fitted.shape[:2]))


def head_of(runtime: Runtime, path: Path) -> Head:
    ultralytics = METADATA_KEY not in runtime.metadata and "names" in runtime.metadata
    return UltralyticsExport(runtime, path) if ultralytics else OwnExport(runtime, path)


def pad_to_stride(image: Pixels, shape: tuple[int, int] | None = None) -> Pixels:
    """Pad the bottom and right to (height, width) `shape`, or else to whole cells of the coarsest level."""
    height, width = shape or (math.ceil(side / STRIDES[-1]) * STRIDES[-1] for side in image.shape[:2])
    below, beside = height - image.shape[0], width - image.shape[1]
    if not (below or beside):
        return np.ascontiguousarray(image)
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=PADDING))
