"""Read a text file that a user saved."""

from pathlib import Path

from gfm_ros.core.errors import ConfigError

MAX_TEXT_BYTES = 64 * 2**20
"""The default limit on a file that is read whole. It bounds the memory that a wrongly chosen file can claim."""
_ENCODINGS = ["utf_8", "utf_16", "gb2312"]
"""In order of preference. GB2312 is the everyday part of GBK; the whole of GBK also decodes accented Western text."""
_MAX_MESS_RATIO = 99
"""charset_normalizer rejects text that looks messier than this. It is set out of reach, since a table is not prose."""


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Read a whole file of at most `limit` bytes.

    Raises:
        ConfigError: It cannot be read, or is larger.
    """
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise ConfigError(f"{path} is larger than the limit of {limit >> 20} MiB.")
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a file of at most `limit` bytes in UTF-8, UTF-16, or the GB encoding of Chinese Windows.

    Raises:
        ConfigError: It cannot be read, is larger, or is in another encoding.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(read_bytes(path, limit), threshold=_MAX_MESS_RATIO, cp_isolation=_ENCODINGS)
    if not matches:
        raise ConfigError(f"{path} is not UTF-8 text: save it as UTF-8 (in Excel, as 'CSV UTF-8').")
    preferred = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    return str(preferred)
