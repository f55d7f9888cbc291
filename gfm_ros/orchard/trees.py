"""Read a tree list."""

import csv
import unicodedata
from pathlib import Path

from gfm_ros.errors import ConfigError
from gfm_ros.ingest.frame import Position

TreeList = dict[str, Position | None]

_HEADERS = {
    "tree": ("tree", "tree_id", "id", "name"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "lng", "long", "longitude"),
}


def read_trees(path: Path) -> TreeList:
    """Read a CSV with a `tree` column, and optionally `lat` and `lon` in WGS-84 degrees. Ids stay text."""
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        header, delimiter, columns = _find_header(lines, path)
        rows = list(csv.reader(lines[header + 1 :], delimiter=delimiter, skipinitialspace=True))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'.") from error
    except (OSError, csv.Error) as error:
        raise ConfigError(f"The tree list cannot be read: {error}") from error

    trees: TreeList = {}
    for number, row in enumerate(rows, header + 2):
        cells = {key: row[column].strip() if column < len(row) else "" for key, column in columns.items()}
        if not any(cells.values()):
            continue
        name, where = unicodedata.normalize("NFC", cells["tree"]), f"{path}:{number}"
        if not name:
            raise ConfigError(f"{where}: a position with no tree.")
        if any(unicodedata.category(letter) == "Cc" for letter in name):
            raise ConfigError(f"{where}: the name {name!r} holds a line break, tab or other control character.")
        position = _position(cells.get("lat", ""), cells.get("lon", ""), where)
        if trees.setdefault(name, position) != position:
            raise ConfigError(f"{where}: tree '{name}' is listed twice, at different positions.")
    if not trees:
        raise ConfigError(f"{path} lists no trees.")
    return trees


def write_trees(path: Path, trees: TreeList) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_HEADERS, *((name, at and at.lat, at and at.lon) for name, at in trees.items())])


def _find_header(lines: list[str], path: Path) -> tuple[int, str, dict[str, int]]:
    """Return the header's line, its delimiter, and the column of each of `_HEADERS` that it has."""
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            matches = {key: [names.index(each) for each in known if each in names] for key, known in _HEADERS.items()}
            if matches["tree"]:
                return number, delimiter, {key: found[0] for key, found in matches.items() if found}
    raise ConfigError(f"{path} has no column headed 'tree'. A tree list starts with the line: tree,lat,lon")


def _position(lat: str, lon: str, where: str) -> Position | None:
    if not (lat or lon):
        return None
    try:
        position = Position.checked(*(float(value.replace(",", ".").replace("\u2212", "-")) for value in (lat, lon)))
    except ValueError:
        position = None
    if position is None:
        raise ConfigError(f"{where}: '{lat}', '{lon}' is not a latitude and longitude in decimal degrees.")
    return position
