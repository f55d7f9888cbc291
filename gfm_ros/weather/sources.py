"""Bring the store's weather up to date."""

from datetime import tzinfo
from pathlib import Path

from gfm_ros.core.site import Site
from gfm_ros.core.weather import Hour
from gfm_ros.io.text import read_bytes
from gfm_ros.store.store import Store
from gfm_ros.weather import open_meteo
from gfm_ros.weather.record import store_hours
from gfm_ros.weather.stations import read_station


def import_weather(store: Store, path: Path) -> int:
    """Store a station's table, or a saved reply of Open-Meteo. Return the number of hours."""
    hours = _read(path, store.zone)
    store_hours(store, hours, measured=path.suffix.lower() != ".json")
    return len(hours)


def update_weather(store: Store, site: Site) -> int:
    """Read the sources that the site file names. Return the number of hours."""
    count = import_weather(store, site.station) if site.station else 0
    if site.open_meteo:
        store_hours(store, hours := open_meteo.fetch(site.open_meteo), measured=False)
        count += len(hours)
    return count


def _read(path: Path, zone: tzinfo) -> list[Hour]:
    return open_meteo.parse(read_bytes(path)) if path.suffix.lower() == ".json" else read_station(path, zone)
