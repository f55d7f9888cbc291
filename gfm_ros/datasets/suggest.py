"""Pick the photos that are most worth labelling next, and write a model's predictions for them."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import FrameError
from gfm_ros.core.frame import Pixels
from gfm_ros.datasets.collection import Photo
from gfm_ros.datasets.formats import MODEL_FLAG, fingerprint
from gfm_ros.datasets.yolo_labels import Box
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import decode_photo, scale_to
from gfm_ros.observe.features import THUMBNAIL_PX, extract_features

SUGGEST_CONFIDENCE = 0.1
"""The confidence to detect at. It is low, so that objects which the model nearly found add to its uncertainty."""
_DESCRIPTOR_SIDE_PX = 8
"""Photos are compared at this size, which keeps their layout and colours and ignores small shifts."""
_PRESCALE_SIDE_PX = 64
"""A photo is first scaled to this longer side, which leaves few pixels to average into the descriptor."""
_BASE_UNCERTAINTY = 0.25
"""Added to every photo's uncertainty, so that novelty still ranks the photos in which nothing was found."""
_MAX_NOVELTY = 1e6
"""Greater than the distance between any two descriptors."""
_ID_DIGITS = 8
"""How much of a photo's content hash is added to its name, if that name is taken."""
_NO_DETECTIONS = Detections.of((), [], [], [])


@dataclass(frozen=True, eq=False)
class Candidate:
    """A photo, with what it takes to judge whether it is worth labelling."""

    photo: Photo
    descriptor: NDArray[np.float32]
    """(192,): the pixels of a tiny copy, by which near duplicates are recognised."""
    detections: Detections
    blurred: bool


def describe_candidates(photos: Iterable[Photo], detector: Detector | None) -> list[Candidate]:
    """Describe each photo, and run the detector on it if there is one. Damaged photos are skipped."""
    min_side = detector.side_for if detector else THUMBNAIL_PX
    candidates = []
    for photo in photos:
        try:
            image, size = decode_photo(photo.path.read_bytes(), min_side)
        except FrameError:
            continue
        detections = detector(image, source_size=size) if detector else _NO_DETECTIONS
        features = extract_features(image, size, detections, detector, pictures=False)
        candidates.append(Candidate(photo, _descriptor(image), detections, features.blurred))
    return candidates


def _descriptor(image: Pixels) -> NDArray[np.float32]:
    small = scale_to(image, _PRESCALE_SIDE_PX)
    tiny = cv2.resize(small, (_DESCRIPTOR_SIDE_PX, _DESCRIPTOR_SIDE_PX), interpolation=cv2.INTER_AREA)
    return tiny.ravel().astype(np.float32)


def pick(candidates: Sequence[Candidate], labelled: Sequence[Candidate], count: int) -> list[Candidate]:
    """Choose up to `count` sharp photos, each time the one with the greatest uncertainty times novelty.

    A photo's novelty is its distance from the most similar photo that is labelled or already chosen.
    """
    sharp = [candidate for candidate in candidates if not candidate.blurred]
    if not sharp:
        return []
    uncertainty = np.array([_uncertainty(candidate.detections) for candidate in sharp])
    descriptors = np.stack([candidate.descriptor for candidate in sharp])

    def distances_from(other: Candidate) -> NDArray[np.float32]:
        return np.linalg.norm(descriptors - other.descriptor, axis=1)

    novelty = np.full(len(sharp), _MAX_NOVELTY)
    for candidate in labelled:
        novelty = np.minimum(novelty, distances_from(candidate))
    chosen = []
    for _ in range(min(count, len(sharp))):
        best = int(np.argmax(uncertainty * novelty))
        chosen.append(sharp[best])
        novelty = np.minimum(novelty, distances_from(sharp[best]))
        novelty[best] = -1  # Below even an exact duplicate's, so that it is not chosen again.
    return chosen


def _uncertainty(detections: Detections) -> float:
    """An object adds 1 at a confidence of 0.5, and 0 at 0 or 1. The square root stops crowded photos dominating."""
    per_object = 4 * detections.confidence * (1 - detections.confidence)
    return float(np.sqrt(_BASE_UNCERTAINTY + per_object.sum()))


def write_suggestion(candidate: Candidate, folder: Path, confidence: float | None) -> Path:
    """Copy a photo to `folder`, keeping its subfolders, and return the copy's path. No file is overwritten.

    Args:
        candidate: The photo and its detections.
        folder: Where the user will label it.
        confidence: Detections that score over this are written beside it for X-AnyLabeling. None writes no labels.
    """
    photo = candidate.photo
    target = folder.joinpath(*photo.capture.folders[1:], photo.path.name)
    holds_another_photo = target.exists() and not target.samefile(photo.path)
    if holds_another_photo or target.with_suffix(".json").exists():
        target = target.with_stem(f"{target.stem}-{photo.capture.id[:_ID_DIGITS]}")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, target)

    label_file = target.with_suffix(".json")
    if confidence is not None and not label_file.exists():
        confident = candidate.detections[candidate.detections.confidence > confidence]
        document = _anylabeling_document(confident, target.name, photo.extent)
        label_file.write_text(json.dumps(document, ensure_ascii=False, indent=1), "utf-8")
    return target


def _anylabeling_document(detections: Detections, photo_name: str, extent: tuple[int, int]) -> dict[str, object]:
    names = [detections.stages[class_id] for class_id in detections.class_id]
    boxes: list[Box] = [tuple(box) for box in detections.xyxy.astype(float).round().tolist()]
    scores = detections.confidence.tolist()
    objects = list(zip(names, boxes, strict=True))
    return {
        "version": "3.0.0",
        "flags": {MODEL_FLAG: True},
        "shapes": [_rectangle(name, box, score) for name, box, score in zip(names, boxes, scores, strict=True)],
        "imagePath": photo_name,
        "imageData": None,
        "imageWidth": extent[0],
        "imageHeight": extent[1],
        "description": f"{MODEL_FLAG} by gfm_ros ({fingerprint(objects)})",
    }


def _rectangle(name: str, box: Box, score: float) -> dict[str, object]:
    left, top, right, bottom = box
    return {
        "label": name,
        "score": round(score, 3),
        "points": [[left, top], [right, top], [right, bottom], [left, bottom]],
        "shape_type": "rectangle",
        "group_id": None,
        "description": MODEL_FLAG,
        "difficult": False,
        "flags": {},
        "attributes": {},
    }
