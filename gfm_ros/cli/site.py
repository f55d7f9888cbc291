"""`gfm weather` and `gfm notify`: the only commands that reach outside services, and only those in a site file."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note
from gfm_ros.core.errors import ServiceError

_Site = Annotated[Path | None, Option("--site", metavar="YAML", help="Language, weather sources and where to notify.")]


def weather(
    store_path: options.StorePath,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="A station's CSV or Excel table.")] = None,
    site: _Site = None,
    at: options.At = None,
) -> None:
    """Add weather to the season, and show rain on open windows and the hours fit for spraying."""
    from gfm_ros import Season
    from gfm_ros.io.config import load_site

    settings = load_site(site)
    with Season(store_path) as season:
        hours = season.add_weather(files or ()) + season.update_weather(settings)
        print_note(f"Added {hours} hours of weather.")
        overview = season.overview(at, language=settings.language)
    words = overview.words
    for heading, entries in overview.weather_lines():
        print(words("line", heading=heading, items=words("comma").join(entries)))


def notify(
    store_path: options.StorePath,
    site: _Site = None,
    at: options.At = None,
    as_json: Annotated[bool, Option("--json", help="Print one line of JSON for each alert.")] = False,
) -> None:
    """Update the weather, print new alerts, and send what is due, as the alert node does. Run it every hour."""
    from gfm_ros import Alert, Season

    def show(alert: Alert) -> None:
        print(json.dumps(alert.as_json()) if as_json else alert.text, flush=True)

    with Season(store_path) as season:
        result = season.notify(site, at=at, on_alert=show)
        print_note("A simulation notifies nobody." if season.simulated else f"Sent {result.sent} messages.")
    if result.waiting:
        raise ServiceError(f"{result.waiting} messages have not been taken yet. They are kept: run this again later.")
