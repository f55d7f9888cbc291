"""Layouts: the descriptions from which networks are built.

Pn is the level of the feature pyramid whose stride is 2 to the power n. EMA is efficient multi-scale attention.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.schema import StrictModel, validate
from gfm_ros.io.resources import locate
from gfm_ros.io.yaml_files import read_yaml

_MAX_EXTENDS = 8
"""A longer chain of layouts that extend one another is taken to be a cycle."""
_WIDTH_MULTIPLE = 8
"""A C2f halves its channels, and PConv takes a quarter of those."""


class Level(StrictModel):
    """The blocks that work at one level of the feature pyramid."""

    block: Literal["faster", "bottleneck", "conv"] = "faster"
    """C2f-Faster, YOLOv8's C2f, or plain 3x3 convolutions."""
    depth: NonNegativeInt = 1
    """The number of blocks."""
    attention_groups: NonNegativeInt = 0
    """Channel groups of the EMA inside each block of a C2f; 0 leaves it out."""
    drop_path: float = Field(0.0, ge=0, lt=1)
    """The probability that a training sample skips a block."""

    @property
    def width_multiple(self) -> int:
        """What the level's width must be a multiple of. Its blocks, and so its EMA, get half of the channels."""
        return 2 * self.attention_groups if self.attention_groups else _WIDTH_MULTIPLE


class Layout(StrictModel):
    """YOLOv8's backbone, neck and head, with any of the changes of GFM-YOLOv8 and GSE-YOLO."""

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
    """The blocks that follow each fusion or concatenation in the neck."""
    neck_attention_groups: NonNegativeInt = 0
    """Channel groups of an EMA after those blocks; 0 leaves it out."""
    p2_input: bool = True
    """Fuse a downsampled P2 into the BiFPN's P3 output."""
    depthwise: bool = True
    """Downsample in the BiFPN with depthwise convolutions."""
    half_conv: bool = False
    """Follow each of the BiFPN's laterals with CG-Half-Conv."""
    gsc_groups: NonNegativeInt = 0
    """Precede each lateral with GSC: a 3x3 in this many groups, then a 1x1 to half the channels. 0 leaves it out."""

    box_head: tuple[PositiveInt, ...]
    """Widths of the 3x3 convolutions in the head's box branches."""
    class_head: tuple[PositiveInt, ...]
    """Widths of the 3x3 convolutions in the head's class branches."""
    box_bins: int = Field(16, ge=2)
    """Bins of the distribution over each side's distance, in strides."""

    @property
    def neck_widths(self) -> tuple[int, int, int]:
        """The channels that the neck gives the head at P3 to P5."""
        if self.neck_width:
            return self.neck_width, self.neck_width, self.neck_width
        return self.widths[2:]

    @model_validator(mode="after")
    def _check_widths(self) -> "Layout":
        """Every width must divide into the groups that are made of it."""
        for width, level in zip(self.widths[1:], self.backbone, strict=True):
            _require_multiple(width, level.width_multiple)
        for width in self.neck_widths:
            _require_multiple(width, self.neck.width_multiple)
        for width in self.neck_widths:
            _require_multiple(width, self.neck_attention_groups)
        for width in self.widths[2:]:
            _require_multiple(width, self.gsc_groups)
        return self


def _require_multiple(width: int, groups: int) -> None:
    """With 0 groups, the block is left out and any width will do."""
    if groups and width % groups:
        raise ValueError(f"a width of {width} must be a multiple of {groups}")


class StockLayout(StrictModel):
    """One of ultralytics' own networks, as a baseline."""

    name: str
    stock: Literal["yolov8n", "yolov8s", "yolo26n"]


def parse_layout(values: Any, *, origin: object) -> Layout | StockLayout:
    """Check the keys and values of a layout, naming `origin` if they are wrong."""
    if isinstance(values, dict) and "stock" in values:
        return validate(StockLayout, values, origin=origin)
    return validate(Layout, values, origin=origin)


def load_layout(name_or_path: str | Path) -> Layout | StockLayout:
    """Read a shipped layout or a YAML file. It takes the keys that it lacks from the layout that it `extends`.

    Raises:
        ConfigError: The layout is wrong.
    """
    values: dict[str, Any] = {"name": Path(name_or_path).stem}
    next_layout = name_or_path
    for _ in range(_MAX_EXTENDS):
        path = locate(next_layout, folder="config/layouts", suffix=".yaml", kind="layout")
        document = read_yaml(path)
        if not isinstance(document, dict):
            raise ConfigError(f"{path} must hold keys and values.")
        values = document | values
        if "extends" not in values:
            return parse_layout(values, origin=name_or_path)
        next_layout = values.pop("extends")
    raise ConfigError(f"{name_or_path}: 'extends' goes round in a circle.")
