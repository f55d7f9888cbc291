"""Find the shipped `config/` and `weights/` files in a checkout, a pip install or a colcon install."""

from pathlib import Path

from gfm_ros.core.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_folder(folder: str) -> Path:
    """Return a shipped folder such as `config/crops`: inside the package once installed, beside it in a checkout."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def shipped_names(folder: str, suffix: str) -> list[str]:
    """List the names that `locate` accepts."""
    return sorted(path.stem for path in shipped_folder(folder).glob(f"*{suffix}"))


def locate(name_or_path: str | Path, *, folder: str, suffix: str, kind: str) -> Path:
    """Resolve a shipped name, or else a path, to a file."""
    names = shipped_names(folder, suffix)
    if str(name_or_path) in names:
        return shipped_folder(folder) / f"{name_or_path}{suffix}"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise ConfigError(f"No {kind} '{name_or_path}': give a {suffix} file or one of {', '.join(names)}.")
    return path
