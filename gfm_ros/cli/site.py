"""`gfm weather` and `gfm notify`: the only commands that reach outside services, and only those in a site file."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note
from gfm_ros.core.errors import GfmError, ServiceError

_Site = Annotated[Path | None, Option("--site", metavar="YAML", help="Language, weather sources and where to notify.")]


def weather(
    store_path: options.StorePath,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="A station's CSV or Excel table.")] = None,
    site: _Site = None,
    at: options.At = None,
) -> None:
    """Add weather to the season, and show rain on open windows and the hours fit for spraying."""
    from gfm_ros.core.times import parse_time, utc_now
    from gfm_ros.io.config import load_site
    from gfm_ros.io.translations import Translator
    from gfm_ros.maturity.overview import Overview
    from gfm_ros.store.store import Store
    from gfm_ros.weather.sources import import_weather, update_weather

    settings = load_site(site)
    with closing(Store(store_path, write=True)) as store:
        hours = sum(import_weather(store, path) for path in files or ()) + update_weather(store, settings)
        print_note(f"Added {hours} hours of weather.")
        until, words = parse_time(at, store.zone) if at else None, Translator(settings.language)
        for heading, entries in Overview(store, until or utc_now(), words, until=until).weather_lines():
            print(words("line", heading=heading, items=words("comma").join(entries)))


def notify(store_path: options.StorePath, site: _Site = None, at: options.At = None) -> None:
    """Update the weather, print new alerts, and send what is due, as the alert node does. Run it every hour."""
    from gfm_ros.alerts.alerts import Announcer
    from gfm_ros.alerts.outbox import Outbox
    from gfm_ros.core.times import parse_time, utc_now
    from gfm_ros.io.config import load_site
    from gfm_ros.io.translations import Translator
    from gfm_ros.maturity.orchard import OrchardForecast
    from gfm_ros.store.store import Store
    from gfm_ros.weather.sources import update_weather

    settings = load_site(site)
    with closing(Store(store_path, write=True)) as store:
        outbox, until = Outbox(store, settings), parse_time(at, store.zone) if at else None
        try:
            update_weather(store, settings)
        except GfmError as error:
            print_note(f"{error} The weather that is stored is used.")
        now, announcer = until or utc_now(), Announcer(store, Translator(settings.language))
        for status in OrchardForecast(store, until=until).statuses(now):
            for alert in announcer.announce(status, now):
                print(alert.text)
        outbox.compose(now)
        sent = outbox.send(now, at_once=True)
        print_note("A simulation notifies nobody." if store.simulated else f"Sent {sent} messages.")
        if waiting := outbox.waiting():
            raise ServiceError(f"{waiting} messages have not been taken yet. They are kept: run this again later.")
