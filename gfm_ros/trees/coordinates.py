"""Coordinates: short distances, and the systems that tree lists come in."""

import math
from collections.abc import Callable, Iterable

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import ConfigError

_EQUATOR_M, _ECCENTRICITY_2 = 6_378_137.0, 0.00669438
_KRASOVSKY_M, _KRASOVSKY_2 = 6_378_245.0, 0.00669342162296594
_NEAR_M = 80.0

ToDegrees = Callable[[float, float], tuple[float, float]]
"""Takes a latitude or northing, and a longitude or easting, to a WGS-84 latitude and longitude."""


def metres_per_degree(lat: float, radius: float = _EQUATOR_M, squared: float = _ECCENTRICITY_2) -> tuple[float, float]:
    """Northwards and eastwards."""
    flattening = 1 - squared * math.sin(math.radians(lat)) ** 2
    across = math.radians(radius) / math.sqrt(flattening)
    return across * (1 - squared) / flattening, across * math.cos(math.radians(lat))


def metres_between(start: Position, end: Position) -> complex:
    """The way from one point to a nearby one, as north + i east."""
    north, east = metres_per_degree(start.lat)
    return complex((end.lat - start.lat) * north, ((end.lon - start.lon + 180) % 360 - 180) * east)


def offset_position(start: Position, way: complex, alt: float | None = None) -> Position:
    """The inverse of `metres_between`."""
    north, east = metres_per_degree(start.lat)
    return Position(start.lat + way.real / north, start.lon + way.imag / east, alt)


def to_earth_centred(position: Position) -> tuple[float, float, float]:
    """Metres from the middle of a round Earth."""
    lat, lon = math.radians(position.lat), math.radians(position.lon)
    ring = _EQUATOR_M * math.cos(lat)
    return ring * math.cos(lon), ring * math.sin(lon), _EQUATOR_M * math.sin(lat)


def to_gcj02(lat: float, lon: float) -> tuple[float, float]:
    """Apply the offset that Chinese maps such as Amap and Tencent add to GPS."""

    def waves(value: float, *terms: tuple[float, float]) -> float:
        return 2 / 3 * sum(height * math.sin(math.pi * value / length) for height, length in terms)

    x, y = lon - 105, lat - 35
    both = waves(x, (20, 1 / 6), (20, 1 / 2))
    north = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * math.sqrt(abs(x))
    east = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * math.sqrt(abs(x))
    north += both + waves(y, (20, 1), (40, 3), (160, 12), (320, 30))
    east += both + waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    per_lat, per_lon = metres_per_degree(lat, _KRASOVSKY_M, _KRASOVSKY_2)
    return lat + north / per_lat, lon + east / per_lon


def from_gcj02(lat: float, lon: float) -> tuple[float, float]:
    guess = lat, lon
    for _ in range(4):
        shifted = to_gcj02(*guess)
        guess = guess[0] + lat - shifted[0], guess[1] + lon - shifted[1]
    return guess


def converter(system: str) -> ToDegrees:
    """`system` is wgs84, gcj02, or anything that PROJ knows, such as EPSG:4549."""
    name = "".join(filter(str.isalnum, system.lower()))
    if name in {"", "wgs84"} or name.endswith(("crs84", "epsg4326")):
        return lambda lat, lon: (lat, lon)
    if name == "gcj02":
        return from_gcj02
    import pyproj

    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        transformer = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ConfigError(
            f"'{system}' is not a coordinate system: give wgs84, gcj02 or a code like EPSG:4549."
        ) from error
    area = pyproj.CRS(system).area_of_use

    def convert(north: float, east: float) -> tuple[float, float]:
        # Chinese surveyors call the northing X. Only one order can fall inside the system's own area.
        for lon, lat in (transformer.transform(east, north), transformer.transform(north, east)):
            if not area or (area.south - 1 <= lat <= area.north + 1 and area.west - 2 <= lon <= area.east + 2):
                return lat, lon
        return math.nan, math.nan

    return convert


def explain_distance(camera: Position, trees: Iterable[Position]) -> str:
    """Name the likely reason why no listed tree is near a camera."""
    spots = list(trees)

    def distance(lat: float, lon: float) -> float:
        here = to_earth_centred(Position(lat, lon))
        return min(math.dist(here, to_earth_centred(each)) for each in spots)

    lat, lon = camera.lat, camera.lon
    causes = {
        "it seems to be in GCJ-02, as from Amap or Tencent: give --trees-crs gcj02": [to_gcj02(lat, lon)],
        "its latitudes and longitudes seem to be swapped": [(lon, lat)],
        "it seems to lack a minus sign for south or west": [(-lat, lon), (lat, -lon), (-lat, -lon)],
    }
    fitting = (cause for cause, places in causes.items() if any(distance(*each) < _NEAR_M for each in places))
    cause = next(fitting, "it may be another orchard's, or in another coordinate system (--trees-crs)")
    return f"were taken {distance(lat, lon):,.0f} m from the nearest tree on the list; {cause}"
