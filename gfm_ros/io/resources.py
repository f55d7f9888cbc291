"""Find the shipped `config/` and `weights/` files in a checkout, a pip install or a colcon install."""

from pathlib import Path

from gfm_ros.core.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_folder(folder: str) -> Path:
    """Return a shipped folder such as `config/crops`: inside the package once installed, beside it in a checkout."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def shipped_names(folder: str, suffix: str) -> list[str]:
    """Return the sorted names, without the suffix, of the files in a shipped folder."""
    return sorted(path.stem for path in shipped_folder(folder).glob(f"*{suffix}"))


def locate(name_or_path: str | Path, *, folder: str, suffix: str, kind: str) -> Path:
    """Return the file that a shipped name or a path refers to. A shipped name wins over a file of the same name.

    Args:
        name_or_path: What the user gave.
        folder: The shipped folder to look in.
        suffix: The suffix of the shipped files, with the dot.
        kind: What to call the file in an error message, such as "crop".

    Raises:
        ConfigError: There is no such file.
    """
    names = shipped_names(folder, suffix)
    if str(name_or_path) in names:
        return shipped_folder(folder) / f"{name_or_path}{suffix}"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise ConfigError(f"No {kind} '{name_or_path}': give a {suffix} file or one of {', '.join(names)}.")
    return path
