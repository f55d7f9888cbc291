"""Read a tree list."""

import csv
import re
from pathlib import Path

from gfm_ros.core.capture import Position
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.tree import Tree, TreeList
from gfm_ros.io.tables import TREE_HEADERS, Row, read_table
from gfm_ros.trees.coordinates import ToDegrees, converter
from gfm_ros.trees.maps import MAP_SUFFIXES, read_map

_LATITUDES = ("lat", "latitude", "纬度", "北纬")
_LONGITUDES = ("lon", "lng", "long", "longitude", "经度", "东经")
_COLUMNS = {
    "tree": TREE_HEADERS,
    "lat": (
        *_LATITUDES,
        *(f"{a}{b}" for name in _LATITUDES for a, b in ((name, "gcj02"), ("gcj02", name), ("高德", name))),
    ),
    "lon": (
        *_LONGITUDES,
        *(f"{a}{b}" for name in _LONGITUDES for a, b in ((name, "gcj02"), ("gcj02", name), ("高德", name))),
    ),
    "northing": ("northing", "north", "y", "北坐标", "y坐标"),
    "easting": ("easting", "east", "x", "东坐标", "x坐标"),
    "crs": ("crs", "坐标系"),
    "elevation": ("elevation", "alt", "altitude", "海拔", "高程"),
    "block": ("block", "plot", "地块", "区块", "小区", "片区"),
    "radius": ("radius", "crownradius", "radiusm", "冠半径", "树冠半径"),
    "width": ("crownwidth", "crowndiameter", "冠幅"),
    "height": ("height", "treeheight", "heightm", "树高"),
}
_ANGLE = re.compile(
    r"([NSEW]?)\s*(-?\d+(?:\.\d+)?)\s*[°度]?\s*(?:([\d.]+)\s*['′分]\s*(?:([\d.]+)\s*[\"″秒]?)?)?\s*([NSEW]?)"
)


def read_trees(path: Path, system: str = "") -> TreeList:
    """Read CSV, Excel, GeoJSON or KML. Positions are in `system`, or in the one that the file names, or WGS-84."""
    table = (read_map if path.suffix.lower() in MAP_SUFFIXES else read_table)(path, _COLUMNS, ["tree"])
    if re.search("gcj|高德|腾讯|火星", table.headers.get("lat", ""), re.IGNORECASE):
        system = system or "gcj02"
    converters: dict[str, ToDegrees] = {}
    trees: TreeList = {}
    for row in table.rows:
        if (own := system or row.text("crs")) not in converters:
            converters[own] = converter(own)
        name, (radius, width, height) = row.name(), (_length(row, key) for key in ("radius", "width", "height"))
        tree = Tree(_position(row, converters[own]), row.text("block"), radius or (width and width / 2), height)
        if trees.setdefault(name, tree) != tree:
            raise ConfigError(f"{row.where}: tree '{name}' is listed twice, with different values.")
    if not trees:
        raise ConfigError(f"{path} lists no trees.")
    return trees


def write_trees(path: Path, trees: TreeList) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ((name, (at := tree.position) and at.lat, at and at.lon) for name, tree in trees.items())
        csv.writer(file).writerows([("tree", "lat", "lon"), *rows])


def _length(row: Row, column: str) -> float | None:
    if (value := row.number(column)) and not 0 < value < 120:
        raise ConfigError(f"{row.where}: {column} is {value:g}, which is not a tree's in metres.")
    return value or None


def _position(row: Row, convert: ToDegrees) -> Position | None:
    columns = ("lat", "lon") if row.text("lat") or row.text("lon") else ("northing", "easting")
    north, east = (_coordinate(row, column) for column in columns)
    if north is None and east is None:
        return None
    if north is not None and east is not None:
        if position := Position.checked(*convert(north, east), row.number("elevation")):
            return position
        hint = " Are the two swapped?" if abs(east) <= 90 < abs(north) <= 180 else ""
        if max(abs(north), abs(east)) > 360:
            hint = " If these are metres, name their system with --trees-crs, such as EPSG:4549."
    else:
        hint = ""
    first, second = map(row.text, columns)
    raise ConfigError(f"{row.where}: '{first}', '{second}' is not a latitude and longitude.{hint}")


def _coordinate(row: Row, column: str) -> float | None:
    """A number, or degrees, minutes and seconds with a hemisphere."""
    if not (found := _ANGLE.fullmatch(row.text(column).upper())):
        return row.number(column)
    before, degrees, minutes, seconds, after = found.groups("")
    parts = Row(row.where, {"minutes": minutes, "seconds": seconds})
    size = abs(float(degrees)) + (parts.number("minutes") or 0) / 60 + (parts.number("seconds") or 0) / 3600
    return -size if degrees.startswith("-") or {before, after} & {"S", "W"} else size
