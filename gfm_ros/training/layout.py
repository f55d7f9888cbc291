"""The description from which a network is built."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.schema import StrictModel, validate
from gfm_ros.io.resources import locate
from gfm_ros.io.yaml_files import read_yaml

_MAX_EXTENDS = 8


class Level(StrictModel):
    """The blocks that work at one level of the feature pyramid."""

    block: Literal["faster", "bottleneck", "conv"] = "faster"
    """C2f-Faster, YOLOv8's C2f, or plain 3x3 convolutions."""
    depth: NonNegativeInt = 1
    attention_groups: NonNegativeInt = 0
    """Channel groups of the EMA inside each block of a C2f; 0 leaves it out."""
    drop_path: float = Field(0.0, ge=0, lt=1)
    """The chance that a training sample skips a block."""


class Layout(StrictModel):
    """YOLOv8's backbone, neck and head, with any of the two papers' changes."""

    name: str
    activation: Literal["silu", "relu"]
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt]
    """Backbone channels at P1 to P5."""
    backbone: tuple[Level, Level, Level, Level]
    """P2 to P5."""
    ghost: bool = False
    """Downsample in the backbone with GhostConv."""
    sppelan_width: NonNegativeInt = 0
    """End the backbone with an SPPELAN this wide; 0 keeps SPPF."""

    neck_width: NonNegativeInt = 0
    """The width of a weighted BiFPN; 0 keeps YOLOv8's neck."""
    neck: Level
    """What follows each fusion."""
    neck_attention_groups: NonNegativeInt = 0
    """Channel groups of an EMA after each of those; 0 leaves it out."""
    p2_input: bool = True
    """Fuse a downsampled P2 into the BiFPN's P3 output."""
    depthwise: bool = True
    """Downsample in the BiFPN with depthwise convolutions."""
    half_conv: bool = False
    """Follow each of the BiFPN's laterals with CG-Half-Conv."""
    gsc_groups: NonNegativeInt = 0
    """Precede each with GSC: a 3x3 in this many groups, then a 1x1 to half the channels. 0 leaves it out."""

    box_head: tuple[PositiveInt, ...]
    class_head: tuple[PositiveInt, ...]
    """Widths of the 3x3 convolutions in each branch of the head."""
    box_bins: int = Field(16, ge=2)
    """Bins of the distribution over each side's distance, in strides."""

    @model_validator(mode="after")
    def _divisible(self) -> "Layout":
        necks = [self.neck_width] if self.neck_width else self.widths[2:]
        levels = [*zip(self.widths[1:], self.backbone, strict=True), *((width, self.neck) for width in necks)]
        splits = [(width, 2 * level.attention_groups or 8) for width, level in levels]
        splits += [(width, self.neck_attention_groups) for width in necks]
        for width, groups in splits + [(width, self.gsc_groups) for width in self.widths[2:]]:
            if groups and width % groups:
                raise ValueError(f"a width of {width} must be a multiple of {groups}")
        return self


class StockLayout(StrictModel):
    """One of ultralytics' own networks, as a baseline."""

    name: str
    stock: Literal["yolov8n", "yolov8s", "yolo26n"]


def parse_layout(values: Any, *, origin: object) -> Layout | StockLayout:
    if isinstance(values, dict) and "stock" in values:
        return validate(StockLayout, values, origin=origin)
    return validate(Layout, values, origin=origin)


def load_layout(name_or_path: str | Path) -> Layout | StockLayout:
    """Read a shipped layout or a YAML file. It takes the keys that it lacks from the layout that it `extends`."""
    values: dict[str, Any] = {"name": Path(name_or_path).stem, "extends": name_or_path}
    for _ in range(_MAX_EXTENDS):
        path = locate(values.pop("extends"), folder="config/layouts", suffix=".yaml", kind="layout")
        if not isinstance(found := read_yaml(path), dict):
            raise ConfigError(f"{path} must hold keys and values.")
        if "extends" not in (values := found | values):
            return parse_layout(values, origin=name_or_path)
    raise ConfigError(f"{name_or_path}: 'extends' goes round in a circle.")
