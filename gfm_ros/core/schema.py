"""The base class of settings, and validation with errors that name the file and the key."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gfm_ros.core.errors import ConfigError

T = TypeVar("T", bound=BaseModel)


class StrictModel(BaseModel):
    """Immutable settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def describe_errors(error: ValidationError) -> str:
    """Return a validation error on one line, as `key.subkey: message; key: message`."""
    descriptions = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        descriptions.append(f"{key}: {message}" if key else message)
    return "; ".join(descriptions)


def validate(kind: type[T], values: Any, *, origin: object) -> T:
    """Return `values` as an instance of the pydantic model `kind`.

    Raises:
        ConfigError: A value is wrong. The message starts with `origin`, which is usually the file's path.
    """
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {describe_errors(error)}") from None
