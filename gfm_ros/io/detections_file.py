"""The detections file: JSON Lines, one frame a line.

A line's identity is its source, time and tree. A line that we wrote also names the photo's content, so that importing
both counts once; that `id` is sealed with the other three, and lapses if one of them is edited.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from gfm_ros.core.capture import CameraGeometry, Capture, Intrinsics, Position, camera_named_in, content_id
from gfm_ros.core.detections import Detections
from gfm_ros.core.errors import SourceError
from gfm_ros.core.observation import FrameFeatures, Observation
from gfm_ros.core.schema import describe_errors
from gfm_ros.core.times import plausible_time, to_microseconds

_SEAL = 8
MAX_LINE = 2**24
_Pixel = Annotated[float, Field(ge=-1e7, le=1e7)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Object(_Record):
    box: tuple[_Pixel, _Pixel, _Pixel, _Pixel]
    stage: str
    score: float | None = Field(None, ge=0, le=1)


class _Position(_Record):
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=180)
    alt: float | None = None


class _Line(_Record):
    source: str | None = None
    id: str | None = None
    time: datetime | None = None
    tree: str | None = None
    width: int | None = Field(None, gt=0, le=10**7)
    height: int | None = Field(None, gt=0, le=10**7)
    position: _Position | None = None
    heading: float | None = None
    pitch: float | None = Field(None, ge=-180, le=180)
    roll: float | None = None
    lens: tuple[PositiveFloat, PositiveFloat, float, float] | None = None
    position_error: PositiveFloat | None = None
    heading_error: PositiveFloat | None = None
    scale: PositiveFloat | None = None
    sharpness: float | None = None
    tags: tuple[str, ...] | None = None
    simulated: bool | None = None
    model: str | None = None
    detections: list[_Object]


def to_line(observation: Observation) -> str:
    """Write one frame, without the line end."""
    capture, found = observation.capture, observation.detections
    width, height = observation.size or (None, None)
    rows = zip(
        found.xyxy.astype(float).round(1).tolist(), found.class_id.tolist(), found.confidence.tolist(), strict=True
    )
    record = {
        "source": capture.source,
        "id": f"{capture.id}:{_identity(capture.source, capture.time, capture.tree)[:_SEAL]}",
        "time": capture.time and capture.time.isoformat(),
        "tree": capture.tree,
        "width": width,
        "height": height,
        "position": capture.position and asdict(capture.position),
        "heading": capture.heading,
        **capture.geometry.as_record(),
        **{name: getattr(observation.features, name) for name in ("scale", "sharpness", "tags")},
        "simulated": capture.simulated,
        "model": observation.model,
        "detections": [{"box": box, "stage": found.stages[label], "score": round(p, 3)} for box, label, p in rows],
    }
    return json.dumps(record, ensure_ascii=False)


def read_observations(path: Path) -> Iterator[Observation]:
    """Read a detections file. Each frame's `stages` are just those that occur in it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(text) == MAX_LINE:
                    raise SourceError(f"{path}:{number}: the line is longer than the limit of 16 MiB.")
                if text.strip():
                    yield _observation(_Line.model_validate_json(text), text, f"{path.name}:{number}")
    except ValidationError as error:
        raise SourceError(f"{path}:{number}: {describe_errors(error)}") from error
    except (OSError, UnicodeDecodeError) as error:
        raise SourceError(f"{path} cannot be read as UTF-8 text: {error}") from error


def _identity(source: str | None, time: datetime | None, tree: str | None) -> str:
    return content_id(source or "", str(to_microseconds(time) if time and time.tzinfo else time), tree or "")


def _observation(line: _Line, text: str, where: str) -> Observation:
    time = line.time and plausible_time(line.time)
    identity, (photo, _, seal) = _identity(line.source, time, line.tree), (line.id or "").partition(":")
    if seal == identity[:_SEAL]:
        identity = photo
    elif not (line.source and time):
        # Without a time, a reused file name would pass for the same frame.
        identity = content_id(text.strip())
    place = line.position or _Position()
    capture = Capture(
        id=identity,
        source=line.source or where,
        camera=camera_named_in(line.source or ""),
        time=time,
        tree=line.tree or None,
        position=None if place.lat is None or place.lon is None else Position.checked(place.lat, place.lon, place.alt),
        heading=line.heading,
        geometry=CameraGeometry(
            line.pitch, line.roll, line.lens and Intrinsics(*line.lens), line.position_error, line.heading_error
        ),
        simulated=bool(line.simulated),
    )
    stages = list(dict.fromkeys(each.stage for each in line.detections))
    detections = Detections.of(
        stages,
        [each.box for each in line.detections],
        [stages.index(each.stage) for each in line.detections],
        [1.0 if each.score is None else each.score for each in line.detections],
    )
    size = (line.width, line.height) if line.width and line.height else None
    return Observation(
        capture, size, detections, line.model or "", FrameFeatures(line.scale, line.sharpness, line.tags or ())
    )
