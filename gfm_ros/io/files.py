"""Find the input files in a folder, and name a stream without its secrets."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

from gfm_ros.core.errors import SourceError

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp", ".bmp"})
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".ts", ".mpg", ".3gp"})
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
"""Folders in which macOS, Synology and Windows keep metadata, thumbnails and deleted files."""


def walk(folder: Path, suffixes: Container[str]) -> Iterator[Path]:
    """Yield the files under a folder in name order, following links and skipping hidden and system entries.

    Args:
        folder: Where to start.
        suffixes: The suffixes wanted, in lower case and with the dot. A file's own may be in any case.

    Raises:
        SourceError: A folder cannot be listed.
    """
    return _walk(folder, suffixes, ancestors=frozenset())


def _walk(folder: Path, suffixes: Container[str], ancestors: frozenset[Path]) -> Iterator[Path]:
    resolved = folder.resolve()
    if resolved in ancestors:  # A link has led back to a folder that is being walked.
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise SourceError(f"{folder} cannot be listed: {error.strerror}.") from error
    for path in entries:
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            yield from _walk(path, suffixes, ancestors | {resolved})
        elif path.suffix.lower() in suffixes:
            yield path


def public_url(url: str) -> str:
    """Return a URL that is safe to show: without its user, password, query and fragment."""
    credentials = r"(?<=://).*@"
    query_and_fragment = r"[?#][^@]*$"
    return re.sub(f"{credentials}|{query_and_fragment}", "", url)
