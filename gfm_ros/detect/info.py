"""What a model file says about itself."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gfm_ros.core.errors import ModelError
from gfm_ros.core.schema import describe_errors
from gfm_ros.io.resources import locate

METADATA_KEY = "gfm"
STRIDES = (8, 16, 32)
MAX_SIZE = 4096


class ModelInfo(BaseModel, frozen=True):
    """Stored as JSON under `METADATA_KEY`, in ONNX files and checkpoints alike."""

    format: Literal[1] = 1
    stages: tuple[str, ...] = Field(min_length=1)
    size: int = Field(ge=32, le=MAX_SIZE)
    """Frames are scaled until their longer side is this many pixels."""
    photo_size: int | None = Field(None, gt=0)
    """The median longer side of the photos that it was trained on. Without it, frames are not tiled."""
    object_size: float | None = Field(None, gt=0)
    """The length, at its input size, that 95% of the objects it was trained on are within."""
    box_bins: int = Field(ge=1)
    """Bins over each side's distance; with one, the head gives the distance itself."""
    parameters: int | None = None
    gflops: float | None = None
    """At 640 by 640 pixels, with batch normalisation folded in."""
    precision: Literal["fp32", "int8"] = "fp32"
    simulated: bool = False
    """Its stages were learnt from rendered images alone."""
    provenance: dict[str, Any] = {}


def parse_info(text: str | None, path: Path) -> ModelInfo:
    """Read the metadata found in the file at `path`."""
    if text is None:
        raise ModelError(f"{path} does not carry its stages and input size: export it with gfm or with ultralytics.")
    try:
        return ModelInfo.model_validate_json(text)
    except ValidationError as error:
        raise ModelError(f"{path} is damaged or from a newer gfm_ros ({describe_errors(error)}).") from error


def locate_model(name_or_path: str | Path | None) -> Path:
    """Resolve a shipped name or a path to an ONNX file. There is no default, since none would be right."""
    if not name_or_path:
        raise ModelError(
            "No model was named. Choose one with --model (model:= for the launch file): 'strawberry', or an ONNX file. "
            "No model for real Torreya ships; 'torreya-sim' knows rendered cones only. Label some of your photos and "
            "train one: gfm train --data data.yaml --from base --out my-model"
        )
    return locate(name_or_path, folder="weights", suffix=".onnx", kind="model")
