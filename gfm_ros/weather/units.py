"""The units that weather readings come in, and the values that they can have."""

from collections.abc import Mapping
from typing import NamedTuple

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.tables import normalise_header


class Unit(NamedTuple):
    """A reading times `factor`, plus `offset`, is in °C, mm, m/s or per cent."""

    factor: float = 1
    offset: float = 0


class Quantity(NamedTuple):
    """Something that a weather station measures."""

    units: Mapping[str, Unit]
    """By name, as `normalise_header` gives it. The empty name is for a reading with no unit."""
    lowest: float
    highest: float
    """The limits apply after conversion. They are wide, since they are meant to catch a wrong unit and not a storm."""


_TEMPERATURE = Quantity({"": Unit(), "c": Unit(), "f": Unit(5 / 9, -160 / 9)}, lowest=-70, highest=55)
"""The upper limit catches a reading in °F that lacks its unit, if it is 13 °C or warmer."""
_RAIN = Quantity(
    {"": Unit(), "mm": Unit(), "毫米": Unit(), "in": Unit(25.4), "inch": Unit(25.4)}, lowest=0, highest=1000
)
_WIND = Quantity(
    {"": Unit(), "ms": Unit(), "米秒": Unit(), "kmh": Unit(1 / 3.6), "mph": Unit(0.44704), "kn": Unit(0.51444)},
    lowest=0,
    highest=120,
)
_HUMIDITY = Quantity({"": Unit(), "pct": Unit()}, lowest=0, highest=105)
"""The upper limit leaves room for a sensor that reads a little too high."""
_CLOUD = Quantity({"": Unit(), "pct": Unit()}, lowest=0, highest=100)

QUANTITIES = {
    "temperature": _TEMPERATURE,
    "low": _TEMPERATURE,
    "high": _TEMPERATURE,
    "rain": _RAIN,
    "wind": _WIND,
    "humidity": _HUMIDITY,
    "cloud": _CLOUD,
}
"""The fields of `Hour`, and a day's lowest and highest temperature."""
_MISSING_VALUE_CODES = frozenset({-99.0, -99.9, -999.0, -9999.0, 9999.0, 32766.0, 999999.0})
"""What stations write for a reading that they lack."""


def to_metric(quantity: str, value: float | None, unit: str, where: str) -> float | None:
    """Return a reading in °C, mm, m/s or per cent, or None if it is missing.

    Args:
        quantity: A key of `QUANTITIES`.
        value: The reading.
        unit: As its source writes it, such as "°F" or "km/h".
        where: The source, for messages.

    Raises:
        ConfigError: The unit is unknown, or the value is impossible.
    """
    units, lowest, highest = QUANTITIES[quantity]
    conversion = units.get(normalise_header(unit))
    if conversion is None:
        raise ConfigError(f"{where}: '{unit}' is not a unit of {quantity} that is known here.")
    if value is None or value in _MISSING_VALUE_CODES:
        return None
    converted = value * conversion.factor + conversion.offset
    if not lowest <= converted <= highest:
        raise ConfigError(
            f"{where}: {value:g} is no {quantity}. Name the unit in the header, as in 'temperature (°F)'."
        )
    return converted
