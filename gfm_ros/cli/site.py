"""`gfm weather` and `gfm notify`: the only commands that reach outside services, and only those in a site file."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import tell
from gfm_ros.errors import GfmError, ServiceError

_Site = Annotated[Path | None, Option("--site", metavar="YAML", help="Language, weather sources and where to notify.")]


def weather(
    store_path: options.StorePath,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="A station's CSV or Excel table.")] = None,
    site: _Site = None,
    at: options.At = None,
) -> None:
    """Add weather to the season, and show rain on open windows and the hours fit for spraying."""
    from gfm_ros.orchard.store import Store
    from gfm_ros.report.today import Today
    from gfm_ros.times import parse_time, utc_now
    from gfm_ros.window.site import load_site
    from gfm_ros.window.weather_sources import import_weather, update_weather
    from gfm_ros.words import Words

    settings = load_site(site)
    with closing(Store(store_path, write=True)) as store:
        hours = sum(import_weather(store, path) for path in files or ()) + update_weather(store, settings)
        tell(f"Added {hours} hours of weather.")
        until, words = parse_time(at, store.zone) if at else None, Words(settings.language)
        for heading, entries in Today(store, until or utc_now(), words, until=until).weather_lines():
            print(words("line", heading=heading, items=words("comma").join(entries)))


def notify(store_path: options.StorePath, site: _Site = None, at: options.At = None) -> None:
    """Update the weather, print new alerts, and send what is due, as the alert node does. Run it every hour."""
    from gfm_ros.orchard.store import Store
    from gfm_ros.report.outbox import Outbox
    from gfm_ros.times import parse_time, utc_now
    from gfm_ros.window.alerts import Announcer
    from gfm_ros.window.outlook import Outlook
    from gfm_ros.window.site import load_site
    from gfm_ros.window.weather_sources import update_weather
    from gfm_ros.words import Words

    settings = load_site(site)
    with closing(Store(store_path, write=True)) as store:
        outbox, until = Outbox(store, settings), parse_time(at, store.zone) if at else None
        try:
            update_weather(store, settings)
        except GfmError as error:
            tell(f"{error} The weather that is stored is used.")
        now, announcer = until or utc_now(), Announcer(store, Words(settings.language))
        for status in Outlook(store, until=until).statuses(now):
            for alert in announcer.announce(status, now):
                print(alert.text)
        outbox.compose(now)
        sent = outbox.send(now, at_once=True)
        tell("A simulation notifies nobody." if store.simulated else f"Sent {sent} messages.")
        if waiting := outbox.waiting():
            raise ServiceError(f"{waiting} messages have not been taken yet. They are kept: run this again later.")
