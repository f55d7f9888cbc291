"""Strict settings objects, read from YAML with errors that name the file and the key."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from gfm_ros.errors import ConfigError

T = TypeVar("T", bound=BaseModel)


class Strict(BaseModel):
    """Immutable settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def explain(error: ValidationError) -> str:
    """Put a validation error on one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")]))
        for item in error.errors()
    )


def validate(kind: type[T], values: Any, *, origin: object) -> T:
    """Check `values` against `kind`, naming `origin` if they are wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {explain(error)}") from error


def read_yaml(path: Path) -> Any:
    """Read a YAML file with every scalar left as text, so that a stage called `no` or `007` keeps its name."""
    try:
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"{path} cannot be read as UTF-8 YAML: {error}") from error


def load_yaml(kind: type[T], path: Path) -> T:
    """Read and check a YAML file."""
    return validate(kind, read_yaml(path), origin=path)
