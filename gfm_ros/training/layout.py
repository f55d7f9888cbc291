"""The description from which a network is built."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from gfm_ros.resources import locate
from gfm_ros.schema import Strict, load_yaml


class Level(Strict):
    """The blocks that work at one level of the feature pyramid."""

    block: Literal["faster", "bottleneck", "conv"] = "faster"
    """C2f-Faster, YOLOv8's C2f, or plain 3x3 convolutions."""
    depth: NonNegativeInt = 1
    attention_groups: NonNegativeInt = 0
    """Channel groups of the EMA in each Faster block; 0 leaves it out."""


class Layout(Strict):
    """A GFM-YOLOv8 network: YOLOv8's backbone, a weighted BiFPN and YOLOv8's head."""

    name: str
    activation: Literal["silu", "relu"]
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt]
    """Backbone channels at P1 to P5."""
    backbone: tuple[Level, Level, Level, Level]
    """P2 to P5."""
    neck_width: PositiveInt
    neck: Level
    """What follows each fusion."""
    p2_input: bool = True
    """Fuse a downsampled P2 into the P3 output."""
    half_conv: bool = False
    """Follow each lateral with CG-Half-Conv."""
    box_head: tuple[PositiveInt, ...]
    class_head: tuple[PositiveInt, ...]
    """Widths of the 3x3 convolutions in each branch of the head."""
    box_bins: int = Field(16, ge=2)
    """Bins of the distribution over each side's distance, in strides."""


def load_layout(name_or_path: str | Path) -> Layout:
    """Read a shipped layout or a YAML file."""
    return load_yaml(Layout, locate(name_or_path, folder="config/layouts", suffix=".yaml", kind="layout"))
