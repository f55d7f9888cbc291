"""Strict settings objects, read from YAML with errors that name the file and the key."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gfm_ros.core.errors import ConfigError

T = TypeVar("T", bound=BaseModel)


class StrictModel(BaseModel):
    """Immutable settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def describe_errors(error: ValidationError) -> str:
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
        raise ConfigError(f"{origin}: {describe_errors(error)}") from None
