"""An observation as a row of the store's `frames` table."""

import json
from collections.abc import Sequence
from sqlite3 import Row
from typing import Any

import numpy as np

from gfm_ros.detect.detections import Detections
from gfm_ros.detect.looks import Look
from gfm_ros.detect.observation import Observation
from gfm_ros.errors import ModelError
from gfm_ros.ingest.frame import Aim, Capture, Position
from gfm_ros.orchard.crop import Crop


def to_row(seen: Observation, crop: Crop) -> dict[str, Any]:
    """The columns that depend on the frame alone. Stages are numbered as in the crop."""
    capture, found, look = seen.capture, seen.detections, seen.look
    if unknown := [stage for stage in found.stages if stage not in crop.stages]:
        raise ModelError(
            f"{capture.source}: the stage '{unknown[0]}' is not one of {crop.name}'s ({', '.join(crop.stages)})."
        )
    labels = np.array([crop.stages.index(stage) for stage in found.stages], np.intp)[found.labels]
    width, height = seen.size or (None, None)
    about = vars(capture.aim) | {"scale": look.scale, "sharpness": look.sharpness, "tags": look.tags or None}
    return {
        "id": capture.id,
        "source": capture.source,
        "width": width,
        "height": height,
        **(vars(capture.position) if capture.position else {"lat": None, "lon": None, "alt": None}),
        "heading": capture.heading,
        "model": seen.model,
        "blurred": look.blurred,
        "about": json.dumps({name: value for name, value in about.items() if value is not None}),
        "detections": np.column_stack([found.boxes, labels, found.scores]).astype("<f4").tobytes(),
    }


def from_row(row: Row | dict[str, Any], stages: Sequence[str]) -> Observation:
    """The inverse, without the time, tree and pictures."""
    about, found = json.loads(row["about"]), np.frombuffer(row["detections"], "<f4").reshape(-1, 6)
    look = Look(about.pop("scale", None), about.pop("sharpness", None), tuple(about.pop("tags", ())))
    about["lens"] = about.get("lens") and tuple(about["lens"])
    position = None if row["lat"] is None else Position(row["lat"], row["lon"], row["alt"])
    capture = Capture(id=row["id"], source=row["source"], position=position, heading=row["heading"], aim=Aim(**about))
    size = (row["width"], row["height"]) if row["width"] else None
    return Observation(capture, size, Detections.of(stages, found[:, :4], found[:, 4], found[:, 5]), row["model"], look)
