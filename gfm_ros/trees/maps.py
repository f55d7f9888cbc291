"""Read the points of a GeoJSON or KML file as a table."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.tables import Row, Table, find_columns, tidy
from gfm_ros.io.text import MAX_TEXT_BYTES, read_bytes, read_text

MAP_SUFFIXES = frozenset({".geojson", ".json", ".kml", ".kmz"})
_Point = tuple[dict[str, Any], Sequence[Any]]


def read_map(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]) -> Table:
    """Each point's properties are a row, with its coordinates as `lon` and `lat`. Lines and areas are passed over."""
    rows = []
    try:
        points = _kml(path) if path.suffix.lower().startswith(".km") else _geojson(path)
        for number, (properties, coordinates) in enumerate(points, 1):
            values = ["" if each is None else tidy(str(each)) for each in properties.values()]
            cells = {key: values[place] for key, place in find_columns(list(properties), columns, path).items()}
            # A third coordinate is left out: editors write zero or a height above the ground there.
            place = dict(zip(("lon", "lat"), map(str, coordinates), strict=False))
            rows.append(Row(f"{path}, point {number}", cells | place))
    except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, BadZipFile) as error:
        raise ConfigError(f"{path} is not readable {path.suffix[1:].upper()}: {error}") from error
    return Table({}, rows)


def _geojson(path: Path) -> Iterator[_Point]:
    document = json.loads(read_text(path))
    system = (document.get("crs") or {}).get("properties", {}).get("name")
    for feature in [document] if document.get("type") == "Feature" else document["features"]:
        geometry = feature.get("geometry") or {"type": "Point", "coordinates": []}
        if geometry["type"] == "MultiPoint" and len(geometry["coordinates"]) == 1:
            geometry = {"type": "Point", "coordinates": geometry["coordinates"][0]}
        if geometry["type"] == "Point":
            own = feature.get("properties") or {}
            named = any(str(key).lower() in {"id", "name"} for key in own)
            yield {"crs": system} | ({} if named else {"id": feature.get("id")}) | own, geometry["coordinates"]


def _kml(path: Path) -> Iterator[_Point]:
    from defusedxml.ElementTree import fromstring

    if path.suffix.lower() == ".kmz":
        with ZipFile(path) as archive:
            data = archive.open([name for name in archive.namelist() if name.endswith(".kml")][0]).read(MAX_TEXT_BYTES)  # noqa: RUF015
    else:
        data = read_bytes(path)
    for mark in fromstring(data).iterfind(".//{*}Placemark"):
        if point := mark.findtext(".//{*}Point/{*}coordinates"):
            fields = {each.get("name", ""): each.text for each in mark.iterfind(".//{*}SimpleData")}
            fields |= {each.get("name", ""): each.findtext("{*}value") for each in mark.iterfind(".//{*}Data")}
            label = {} if any(key.lower() == "name" for key in fields) else {"name": mark.findtext("{*}name")}
            yield label | fields, point.strip().split(",")
