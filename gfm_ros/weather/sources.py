"""Bring a season's weather up to date."""

from pathlib import Path

from gfm_ros.core.site import Site
from gfm_ros.io.text import read_bytes
from gfm_ros.store.store import Store
from gfm_ros.weather import open_meteo
from gfm_ros.weather.stations import read_station


def import_weather(store: Store, path: Path) -> int:
    """Store a station's table, or a saved reply of Open-Meteo (`.json`). Return the number of hours."""
    if path.suffix.lower() == ".json":
        hours = open_meteo.parse(read_bytes(path))
        store.weather.add_hours(hours, measured=False)
    else:
        hours, states_offset = read_station(path, store.zone)
        store.weather.add_hours(hours, measured=True, wall_clock_of=None if states_offset else store.zone)
    return len(hours)


def update_weather(store: Store, site: Site) -> int:
    """Store the weather from each source that a site file names. Return the number of hours."""
    count = import_weather(store, site.station) if site.station else 0
    if site.open_meteo:
        hours = open_meteo.fetch(site.open_meteo)
        store.weather.add_hours(hours, measured=False)
        count += len(hours)
    return count
