"""The site file: the language, the weather sources, and where messages go.

Secrets are kept in this file only, never in a ROS parameter or the season store.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from gfm_ros.core.schema import StrictModel

Language = Literal["en", "zh"]


class OpenMeteo(StrictModel):
    """How to get the orchard's weather from the Open-Meteo service."""

    lat: float = Field(ge=-90, le=90)
    """WGS-84 degrees, as is `lon`."""
    lon: float = Field(ge=-180, le=180)
    api_key: SecretStr = SecretStr("")
    """Needed for commercial use."""
    url: str = Field("", pattern=r"^(https?://.+)?$")
    """The address of your own server. Empty: the public service."""


class Site(StrictModel):
    """The content of a site file. With the defaults, no outside service is used."""

    language: Language = "en"
    notify: tuple[SecretStr, ...] = ()
    """The Apprise URLs to which alerts are sent."""
    digest_hour: int = Field(6, ge=0, le=23)
    """The local hour from which the daily digest is sent."""
    station: Path | None = None
    """A weather station's table, which is read again at each weather update."""
    open_meteo: OpenMeteo | None = None
