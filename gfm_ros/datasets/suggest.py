"""Pick the photos that are most worth labelling next, and write a model's guesses for them."""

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
from gfm_ros.datasets.collection import Photo
from gfm_ros.datasets.formats import MODEL_FLAG, Box, fingerprint
from gfm_ros.detect.detector import Detector
from gfm_ros.io.images import decode_photo, scale_to
from gfm_ros.observe.features import THUMBNAIL_PX, extract_features

SUGGEST_CONFIDENCE = 0.1
"""The confidence to detect at, so that near misses show."""
_NOTHING = Detections.of((), [], [], [])


@dataclass(frozen=True, eq=False)
class Candidate:
    photo: Photo
    colours: NDArray[np.float32]
    """A tiny copy, by which near twins are known."""
    found: Detections
    blurred: bool


def consider(photos: Iterable[Photo], detector: Detector | None) -> list[Candidate]:
    candidates = []
    for photo in photos:
        try:
            image, size = decode_photo(photo.path.read_bytes(), detector.side_for if detector else THUMBNAIL_PX)
        except FrameError:
            continue
        found = detector(image, source_size=size) if detector else _NOTHING
        features = extract_features(image, size, found, detector, pictures=False)
        colours = cv2.resize(scale_to(image, 64), (8, 8), interpolation=cv2.INTER_AREA).ravel().astype(np.float32)
        candidates.append(Candidate(photo, colours, found, features.blurred))
    return candidates


def pick(candidates: Sequence[Candidate], labelled: Sequence[Candidate], count: int) -> list[Candidate]:
    """Take in turn the sharp photo that the model doubts most, for how unlike all labelled and taken ones it is."""
    if not (sharp := [each for each in candidates if not each.blurred]):
        return []
    doubts = np.array(
        [np.sqrt(0.25 + (4 * each.found.confidence * (1 - each.found.confidence)).sum()) for each in sharp]
    )
    colours, novelty = np.stack([each.colours for each in sharp]), np.full(len(sharp), 1e6)
    for each in labelled:
        novelty = np.minimum(novelty, np.linalg.norm(colours - each.colours, axis=1))
    chosen = []
    for _ in range(min(count, len(sharp))):
        chosen.append(sharp[best := int(np.argmax(doubts * novelty))])
        novelty = np.minimum(novelty, np.linalg.norm(colours - colours[best], axis=1))
        novelty[best] = -1
    return chosen


def write_suggestion(candidate: Candidate, folder: Path, confidence: float | None) -> Path:
    """Copy a photo with its subfolders and, for X-AnyLabeling, the guesses over `confidence`. Overwrite nothing."""
    photo = candidate.photo
    target = folder.joinpath(*photo.capture.folders[1:], photo.path.name)
    if target.with_suffix(".json").exists() or (target.exists() and not target.samefile(photo.path)):
        target = target.with_stem(f"{target.stem}-{photo.capture.id[:8]}")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, target)
    if confidence is None or target.with_suffix(".json").exists():
        return target

    found = candidate.found[candidate.found.confidence > confidence]
    boxes: list[Box] = list(map(tuple, found.xyxy.astype(float).round().tolist()))
    objects = [(found.stages[label], box) for label, box in zip(found.class_id, boxes, strict=True)]
    shapes: list[dict[str, object]] = [
        {"label": name, "score": round(score, 3), "points": [[a, b], [c, b], [c, d], [a, d]], "shape_type": "rectangle"}
        | {"group_id": None, "description": MODEL_FLAG, "difficult": False, "flags": {}, "attributes": {}}
        for (name, (a, b, c, d)), score in zip(objects, found.confidence.tolist(), strict=True)
    ]
    document = {
        "version": "3.0.0",
        "flags": {MODEL_FLAG: True},
        "shapes": shapes,
        "imagePath": target.name,
        "imageData": None,
        "imageWidth": photo.extent[0],
        "imageHeight": photo.extent[1],
        "description": f"{MODEL_FLAG} by gfm_ros ({fingerprint(objects)})",
    }
    target.with_suffix(".json").write_text(json.dumps(document, ensure_ascii=False, indent=1), "utf-8")
    return target
