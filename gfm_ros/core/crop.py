"""The crop profile: its stages, and the shares of them at which the window for action opens and closes."""

from collections.abc import Collection
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gfm_ros.core.errors import ModelError
from gfm_ros.core.schema import StrictModel


class Spraying(StrictModel):
    """The conditions under which pollen can be applied."""

    receptive_days: int = Field(7, ge=1, le=365)
    """How many days the female flowers stay receptive."""
    min_temperature: float = 20.0
    """In degrees Celsius."""
    from_hour: int = Field(9, ge=0, le=23)
    """The local hour at which spraying may start."""
    until_hour: int = Field(13, ge=1, le=24)
    """The local hour by which it must end."""
    max_cloud: float = 70.0
    """Cloud cover, in percent."""
    max_humidity: float = 85.0
    """Relative humidity, in percent."""
    max_wind: float = 5.0
    """In m/s."""
    dry_hours: int = Field(2, ge=0, le=240)
    """How many hours after spraying must be free of rain."""


class Crop(StrictModel):
    """A crop's ripening stages, and the thresholds that decide a tree's state.

    The defaults are assumptions, to be adjusted for each crop. The shipped profiles say which values have a source.
    """

    name: str = Field(min_length=1)
    stages: tuple[str, ...] = Field(min_length=1)
    """In ripening order."""
    target: str
    """The stage at which to act."""
    action: str = "harvest"
    """What to do at that stage, in the words that alerts use."""
    opens_at: float = Field(0.5, gt=0, le=1)
    """The window opens when this share of a tree's objects has reached the target stage or passed it."""
    closes_at: float = Field(0.5, gt=0, le=1)
    """The window closes when this share has passed the target stage."""
    approaching_from: float = Field(0.25, gt=0, le=1)
    """The window is approaching once the share has reached this fraction of `opens_at`."""
    closing_from: float = Field(0.5, gt=0, le=1)
    """An open window is closing once the share past the target has reached this fraction of `closes_at`."""
    ripening_days: float = Field(4.0, ge=0.5, le=120)
    """How long a tree takes from 20% to 80% of its objects at the target stage, until visits have shown it."""
    window_days: float = Field(5.0, ge=0.5, le=120)
    """How long a window stays open, until visits have shown it."""
    min_objects: PositiveInt = 20
    """A tree is judged only if its visits of the last `stale_days` found this many objects."""
    likeness: float = Field(0.05, ge=0, lt=1)
    """The intraclass correlation between the stages of two objects in one frame. More widens every interval."""
    stale_days: PositiveFloat = Field(4.0, le=3650)
    """The state of a tree that has not been seen for longer is unknown."""
    season_days: PositiveFloat = Field(120.0, le=3650)
    """Visits and alerts that are farther apart belong to different seasons."""
    restart_drop: float = Field(0.4, gt=0, le=1)
    """A new flush starts when a tree's mean stage falls by this share of the range from first to last."""
    notice_days: float = Field(2.0, ge=0, le=365)
    """A window is approaching this long before its forecast opening, and closing half as long before its close."""
    block_share: float = Field(0.5, gt=0, le=1)
    """A block's state is the latest one that this share of its surveyed trees has reached."""
    base_temperature: float = Field(5.0, ge=-20, le=40)
    """The base of thermal time, in degrees Celsius: ripening speed is proportional to the temperature above it."""
    rain_mm: PositiveFloat = 0.5
    """This much rain in one hour spoils an open window."""
    object_mm: PositiveFloat | None = None
    """An object's true length. With its length in a frame, this gives its distance from the camera."""
    spraying: Spraying | None = None
    """Only for a crop that is pollinated by hand."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_draft(cls, values: Any) -> Any:
        if isinstance(values, dict) and "draft" in values:
            raise ValueError("this is a draft. Put the stages in ripening order, set the target, and delete 'draft'.")
        return values

    @model_validator(mode="after")
    def _check_stages(self) -> "Crop":
        if len(set(self.stages)) < len(self.stages):
            raise ValueError("a stage is listed twice")
        if self.target not in self.stages:
            raise ValueError(f"the target '{self.target}' is not one of the stages")
        return self

    def require_model(self, stages: Collection[str]) -> None:
        """Raise `ModelError` unless a model's stages are exactly this crop's, in any order."""
        if set(stages) != set(self.stages):
            raise ModelError(
                f"The model's stages ({', '.join(stages)}) do not match those of the crop '{self.name}' "
                f"({', '.join(self.stages)}). Name another model or crop."
            )
