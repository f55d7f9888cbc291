"""Read the points of a GeoJSON or KML file as a table."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.cells import clean_cell
from gfm_ros.io.tables import Columns, Row, Table, find_columns, name_extra_columns
from gfm_ros.io.text import MAX_TEXT_BYTES, read_bytes, read_text

MAP_SUFFIXES = frozenset({".geojson", ".json", ".kml", ".kmz"})
_MALFORMED = (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, BadZipFile)
"""What the parsers raise, and what reading a document of the wrong structure does."""


class _Point(NamedTuple):
    coordinates: Sequence[Any]
    """Longitude or easting first."""
    properties: list[tuple[str, Any]]
    """The names and values of the user's own properties. KML can repeat a name."""
    fields: dict[str, Any]
    """Where known columns are sought: the properties, and what the file says elsewhere, such as a placemark's label."""


def read_map(path: Path, columns: Columns) -> Table:
    """Return a row for each point: its properties, with its coordinates as `lon` and `lat`. Other shapes are skipped.

    Raises:
        ConfigError: The file is not readable in the format that its suffix names.
    """
    is_kml = path.suffix.lower() in {".kml", ".kmz"}
    try:
        points = _kml_points(path) if is_kml else _geojson_points(path)
        rows = [_to_row(point, columns, path, number) for number, point in enumerate(points, 1)]
    except _MALFORMED as error:
        raise ConfigError(f"{path} is not readable {path.suffix[1:].upper()}: {error}") from error
    return Table({}, rows)


def _to_row(point: _Point, columns: Columns, path: Path, number: int) -> Row:
    headers = list(point.fields)
    known_headers = {column: headers[index] for column, index in find_columns(headers, columns, path).items()}
    cells = {}
    for column, header in known_headers.items():
        value = point.fields[header]
        cells[column] = "" if value is None else clean_cell(str(value))
    # A third coordinate is not an elevation: editors write zero or a height above the ground there.
    for column, coordinate in zip(("lon", "lat"), point.coordinates, strict=False):
        cells[column] = str(coordinate)
    return Row(f"{path}, point {number}", cells, _extras(point, known_headers.values()))


def _extras(point: _Point, known_headers: Collection[str]) -> dict[str, str]:
    """Return a point's other properties as text. Those that are not text already are written as JSON."""
    headers = [header for header, _ in point.properties]
    known_indexes = {index for index, header in enumerate(headers) if header in known_headers}
    extras = {}
    for index, name in name_extra_columns(headers, known_indexes).items():
        _, value = point.properties[index]
        if value is None:
            extras[name] = ""
        elif isinstance(value, str):
            extras[name] = clean_cell(value)
        else:
            extras[name] = json.dumps(value, ensure_ascii=False)
    return extras


def _geojson_points(path: Path) -> Iterator[_Point]:
    document = json.loads(read_text(path))
    crs = document.get("crs") or {}
    system = crs.get("properties", {}).get("name")
    features = [document] if document.get("type") == "Feature" else document["features"]
    for feature in features:
        geometry = feature.get("geometry")
        if not geometry:
            coordinates = []  # A tree whose position is unknown.
        elif geometry["type"] == "Point":
            coordinates = geometry["coordinates"]
        elif geometry["type"] == "MultiPoint" and len(geometry["coordinates"]) == 1:
            coordinates = geometry["coordinates"][0]
        else:
            continue
        properties = feature.get("properties") or {}
        defaults = {"crs": system}
        if not any(str(key).lower() in {"id", "name"} for key in properties):
            defaults["id"] = feature.get("id")
        fields = defaults | properties
        yield _Point(coordinates, list(properties.items()), fields)


def _kml_points(path: Path) -> Iterator[_Point]:
    from defusedxml.ElementTree import fromstring  # Imported late, since most tree lists are not KML.

    for placemark in fromstring(_read_kml(path)).iterfind(".//{*}Placemark"):
        if coordinates := placemark.findtext(".//{*}Point/{*}coordinates"):
            yield _placemark_point(placemark, coordinates.strip().split(","))


def _placemark_point(placemark: Any, coordinates: Sequence[str]) -> _Point:
    """KML has two kinds of field. Where they share a name, a known column takes `Data` and not `SimpleData`."""
    properties = []
    simple_data = {}
    data = {}
    for element in placemark.iter():
        _, _, tag = element.tag.rpartition("}")  # Without its namespace.
        name = element.get("name", "")
        if tag == "SimpleData":
            simple_data[name] = element.text
            properties.append((name, simple_data[name]))
        elif tag == "Data":
            data[name] = element.findtext("{*}value")
            properties.append((name, data[name]))
    defaults = {}
    if not any(name.lower() == "name" for name, _ in properties):
        defaults["name"] = placemark.findtext("{*}name")
    return _Point(coordinates, properties, fields=defaults | simple_data | data)


def _read_kml(path: Path) -> bytes:
    """Return a KML file's XML, or that of the first KML file in a KMZ archive."""
    if path.suffix.lower() != ".kmz":
        return read_bytes(path)
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".kml")]
        with archive.open(names[0]) as file:
            return file.read(MAX_TEXT_BYTES)
