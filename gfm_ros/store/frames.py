"""An observation as a row of the store's `frames` table."""

import json
from collections.abc import Sequence
from sqlite3 import Row
from typing import Any

import numpy as np

from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, Position
from gfm_ros.core.crop import Crop
from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import ModelError
from gfm_ros.core.observation import FrameFeatures, Observation


def to_row(seen: Observation, crop: Crop) -> dict[str, Any]:
    """The columns that depend on the frame alone. Stages are numbered as in the crop."""
    capture, found, features = seen.capture, seen.detections, seen.features
    if unknown := [stage for stage in found.stages if stage not in crop.stages]:
        raise ModelError(
            f"{capture.source}: the stage '{unknown[0]}' is not one of {crop.name}'s ({', '.join(crop.stages)})."
        )
    labels = np.array([crop.stages.index(stage) for stage in found.stages], np.intp)[found.class_id]
    width, height = seen.size or (None, None)
    about = capture.geometry.as_record() | {
        "scale": features.scale,
        "sharpness": features.sharpness,
        "tags": features.tags or None,
    }
    return {
        "id": capture.id,
        "source": capture.source,
        "width": width,
        "height": height,
        **(vars(capture.position) if capture.position else {"lat": None, "lon": None, "alt": None}),
        "heading": capture.heading,
        "model": seen.model,
        "blurred": features.blurred,
        "about": json.dumps({name: value for name, value in about.items() if value is not None}),
        "detections": np.column_stack([found.xyxy, labels, found.confidence]).astype("<f4").tobytes(),
    }


def from_row(row: Row | dict[str, Any], stages: Sequence[str]) -> Observation:
    """The inverse, without the time, tree and pictures."""
    about, found = json.loads(row["about"]), np.frombuffer(row["detections"], "<f4").reshape(-1, 6)
    features = FrameFeatures(about.pop("scale", None), about.pop("sharpness", None), tuple(about.pop("tags", ())))
    about["intrinsics"] = (lens := about.pop("lens", None)) and Intrinsics(*lens)
    position = None if row["lat"] is None else Position(row["lat"], row["lon"], row["alt"])
    capture = Capture(
        id=row["id"], source=row["source"], position=position, heading=row["heading"], geometry=CameraGeometry(**about)
    )
    size = (row["width"], row["height"]) if row["width"] else None
    return Observation(
        capture, size, Detections.of(stages, found[:, :4], found[:, 4], found[:, 5]), row["model"], features
    )
