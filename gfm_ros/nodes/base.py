"""What the four nodes have in common: parameters, diagnostics and timers."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from pydantic import BaseModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidParameterTypeException, InvalidParameterValueException
from rclpy.node import Node

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.schema import validate
from gfm_ros.core.times import from_microseconds

S = TypeVar("S", bound=BaseModel)

REMINDER_PERIOD_S = 30.0
"""A problem that lasts is logged again this often, which does not flood the log."""
_DIAGNOSTICS_PERIOD_S = 1.0
"""The rate that REP 107 recommends."""
_DIAGNOSTICS_DEPTH = 10
"""ROS's default history."""


class Health(NamedTuple):
    """What a node reports on `diagnostics`."""

    problem: str
    """Empty if all is well."""
    counters: dict[str, object]


class OrchardNode(Node, Generic[S]):
    """A node whose parameters are the fields of a settings class.

    Raises:
        ConfigError: A parameter has the wrong type, or is out of range.
    """

    CHANGEABLE: ClassVar[tuple[str, ...]] = ()
    """The parameters that may be set while it runs."""
    LOGS_PROBLEMS: ClassVar[bool] = True
    """Whether the problem that `health` returns goes to the log as well."""

    def __init__(self, name: str, settings_class: type[S], **options: Any) -> None:
        super().__init__(name, **options)
        self.log = self.get_logger()
        schemas = settings_class.model_json_schema()["properties"]
        values = {parameter: self._declare(parameter, schema) for parameter, schema in schemas.items()}
        self.settings = validate(settings_class, values, origin=name)
        self.failure: Exception | None = None
        """Set by a worker thread that cannot go on."""
        self._next_reminder = 0.0
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "diagnostics", _DIAGNOSTICS_DEPTH)
        self.create_steady_timer(_DIAGNOSTICS_PERIOD_S, self._publish_diagnostics)

    def create_steady_timer(self, period_s: float, callback: Callable[[], None]) -> None:
        """Start a timer that keeps going when simulated time stands still."""
        self.create_timer(period_s, callback, clock=self._steady_clock)

    def now(self) -> datetime:
        """Return the time on the node's ROS clock, which is in 1970 until a simulated one has started."""
        return from_microseconds(self.get_clock().now().nanoseconds // 1000)

    def health(self) -> Health:
        """Return what is wrong, if anything, and the node's counters."""
        raise NotImplementedError

    def close(self) -> None:
        """Finish what is under way. This is called before the node is destroyed."""

    def _declare(self, name: str, schema: dict[str, Any]) -> Any:
        """Declare a parameter from its JSON schema, and return its value."""
        descriptor = ParameterDescriptor(description=schema["description"], read_only=name not in self.CHANGEABLE)
        low, high = schema.get("minimum", 0), schema.get("maximum", 0)
        if schema["type"] == "number":
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        elif schema["type"] == "integer":
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        try:
            return self.declare_parameter(name, schema["default"], descriptor).value
        except (InvalidParameterTypeException, InvalidParameterValueException) as error:
            raise ConfigError(str(error)) from error

    def _publish_diagnostics(self) -> None:
        problem, counters = self.health()
        if problem and self.LOGS_PROBLEMS and time.monotonic() >= self._next_reminder:
            self._next_reminder = time.monotonic() + REMINDER_PERIOD_S
            self.log.warning(problem)
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
            name=f"gfm_ros: {self.get_name()}",
            hardware_id=self.get_namespace(),
            message=problem or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in counters.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
