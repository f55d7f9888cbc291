"""The detections file: JSON Lines, one frame a line.

A line's identity is its source, time and tree. A line that we wrote also names the photo's content, so that importing
both counts once; that `id` is sealed with the other three, and lapses if one of them is edited.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from gfm_ros.detect.detections import Detections
from gfm_ros.detect.observation import Observation
from gfm_ros.errors import SourceError
from gfm_ros.ingest.frame import Capture, Position, content_id
from gfm_ros.schema import explain
from gfm_ros.times import plausible, to_microseconds

_SEAL = 8


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Object(_Record):
    box: tuple[float, float, float, float]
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
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    position: _Position | None = None
    heading: float | None = None
    simulated: bool | None = None
    model: str | None = None
    detections: list[_Object]


def to_line(observation: Observation) -> str:
    """Write one frame, without the line end."""
    capture, found = observation.capture, observation.detections
    width, height = observation.size or (None, None)
    rows = zip(found.boxes.astype(float).round(1).tolist(), found.labels.tolist(), found.scores.tolist(), strict=True)
    record = {
        "source": capture.source,
        "id": f"{capture.id}:{_identity(capture.source, capture.time, capture.tree)[:_SEAL]}",
        "time": capture.time and capture.time.isoformat(),
        "tree": capture.tree,
        "width": width,
        "height": height,
        "position": capture.position and asdict(capture.position),
        "heading": capture.heading,
        "simulated": capture.simulated,
        "model": observation.model,
        "detections": [{"box": box, "stage": found.stages[label], "score": round(p, 3)} for box, label, p in rows],
    }
    return json.dumps(record, ensure_ascii=False)


def read_observations(path: Path) -> Iterator[Observation]:
    """Read a detections file. Each frame's `stages` are just those that occur in it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                if text.strip():
                    yield _observation(_Line.model_validate_json(text), text, f"{path.name}:{number}")
    except ValidationError as error:
        raise SourceError(f"{path}:{number}: {explain(error)}") from error
    except (OSError, UnicodeDecodeError) as error:
        raise SourceError(f"{path} cannot be read as UTF-8 text: {error}") from error


def _identity(source: str | None, time: datetime | None, tree: str | None) -> str:
    return content_id(source or "", str(to_microseconds(time) if time and time.tzinfo else time), tree or "")


def _observation(line: _Line, text: str, where: str) -> Observation:
    time = line.time and plausible(line.time)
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
        time=time,
        tree=line.tree or None,
        position=None if place.lat is None or place.lon is None else Position.checked(place.lat, place.lon, place.alt),
        heading=line.heading,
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
    return Observation(capture, size, detections, line.model or "")
