"""The crop profile: stages, and the shares at which the window opens and closes."""

from collections.abc import Collection
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gfm_ros.core.errors import ModelError
from gfm_ros.core.schema import StrictModel


class Spraying(StrictModel):
    """When pollen can be applied."""

    receptive_days: int = Field(7, ge=1, le=365)
    min_temperature: float = 20.0
    from_hour: int = Field(9, ge=0, le=23)
    until_hour: int = Field(13, ge=1, le=24)
    max_cloud: float = 70.0
    max_humidity: float = 85.0
    max_wind: float = 5.0
    """In m/s."""
    dry_hours: int = Field(2, ge=0, le=240)
    """No rain may follow within this long."""


class Crop(StrictModel):
    name: str = Field(min_length=1)
    stages: tuple[str, ...] = Field(min_length=1)
    """In ripening order."""
    target: str
    """The stage at which to act."""
    action: str = "harvest"
    """What to do then, as alerts put it."""
    opens_at: float = Field(0.5, gt=0, le=1)
    """The window opens when this share has reached the target stage or passed it."""
    closes_at: float = Field(0.5, gt=0, le=1)
    """It closes when this share has passed it."""
    approaching_from: float = Field(0.25, gt=0, le=1)
    """The window is approaching from this fraction of `opens_at`."""
    closing_from: float = Field(0.5, gt=0, le=1)
    """An open window is closing from this fraction of `closes_at`."""
    min_objects: PositiveInt = 20
    """A visit that found fewer says nothing about the tree."""
    likeness: float = Field(0.05, ge=0, lt=1)
    """The correlation between the stages of two objects in one frame, which widens every interval."""
    stale_days: PositiveFloat = Field(4.0, le=3650)
    """A tree not seen for longer is unknown."""
    season_days: PositiveFloat = Field(120.0, le=3650)
    """Visits and alerts farther apart belong to different seasons."""
    restart_drop: float = Field(0.4, gt=0, le=1)
    """A tree whose mean stage falls back by this share of the way from first to last has begun a new flush."""
    notice_days: float = Field(2.0, ge=0, le=365)
    """A window is approaching this long before its forecast opening, and closing half as long before its close."""
    block_share: float = Field(0.5, gt=0, le=1)
    """A block has got as far as this share of its surveyed trees."""
    base_temperature: float = Field(5.0, ge=-20, le=40)
    """Where temperatures are known, ripening keeps pace with the degrees above this."""
    rain_mm: PositiveFloat = 0.5
    """Rain in an hour that spoils an open window."""
    object_mm: PositiveFloat | None = None
    """An object's length, by which its size in a frame tells its range."""
    spraying: Spraying | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_a_draft(cls, values: Any) -> Any:
        if isinstance(values, dict) and "draft" in values:
            raise ValueError("this is a draft. Put the stages in ripening order, set the target, and delete 'draft'.")
        return values

    @model_validator(mode="after")
    def _consistent(self) -> "Crop":
        if len(set(self.stages)) < len(self.stages):
            raise ValueError("a stage is listed twice")
        if self.target not in self.stages:
            raise ValueError(f"the target '{self.target}' is not one of the stages")
        return self

    def require_model(self, stages: Collection[str]) -> None:
        """Refuse a model whose stages are not exactly this crop's; their order does not matter."""
        if set(stages) != set(self.stages):
            raise ModelError(
                f"The model's stages ({', '.join(stages)}) do not match those of the crop '{self.name}' "
                f"({', '.join(self.stages)}). Name another model or crop."
            )
