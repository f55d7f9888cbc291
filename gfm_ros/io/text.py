"""Read a text file that a user saved."""

from pathlib import Path

from gfm_ros.core.errors import ConfigError

MAX_TEXT_BYTES = 64 * 2**20
# In order of trust. Only the everyday part of GBK: the whole of it would also pass for Western text with accents.
_ENCODINGS = ["utf_8", "utf_16", "gb2312"]


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise ConfigError(f"{path} is larger than the limit of {limit >> 20} MiB.")
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8, UTF-16, or the GB encoding of Chinese Windows."""
    from charset_normalizer import from_bytes

    readings = from_bytes(read_bytes(path, limit), threshold=99, cp_isolation=_ENCODINGS)
    if not readings:
        raise ConfigError(f"{path} is not UTF-8 text: save it as UTF-8 (in Excel, as 'CSV UTF-8').")
    return str(min(readings, key=lambda each: _ENCODINGS.index(each.encoding)))
