"""The site file: language, weather and where messages go. Secrets live here, and in no parameter or store."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from gfm_ros.core.schema import StrictModel

Language = Literal["en", "zh"]


class OpenMeteo(StrictModel):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    api_key: SecretStr = SecretStr("")
    """Needed for commercial use."""
    url: str = Field("", pattern=r"^(https?://.+)?$")
    """Of a server of your own."""


class Site(StrictModel):
    language: Language = "en"
    notify: tuple[SecretStr, ...] = ()
    """Apprise URLs."""
    digest_hour: int = Field(6, ge=0, le=23)
    station: Path | None = None
    """A weather station's table, which is read again whenever the weather is."""
    open_meteo: OpenMeteo | None = None
