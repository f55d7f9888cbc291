"""Find the files that matter in a folder, and name streams safely."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

from gfm_ros.core.errors import SourceError

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp", ".bmp"})
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".ts", ".mpg", ".3gp"})
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def walk(folder: Path, suffixes: Container[str], _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the files with these suffixes, in any letter case, in name order. Hidden ones are passed over."""
    if (real := folder.resolve()) in _above:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise SourceError(f"{folder} cannot be listed: {error.strerror}.") from error
    for path in entries:
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            yield from walk(path, suffixes, _above | {real})
        elif path.suffix.lower() in suffixes:
            yield path


def public_url(url: str) -> str:
    """A URL without its user, password and query."""
    return re.sub(r"(?<=://).*@|[?#][^@]*$", "", url)
