"""What the four nodes have in common: parameters, diagnostics, timers and QoS."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from pydantic import BaseModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.exceptions import InvalidParameterTypeException, InvalidParameterValueException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.schema import validate
from gfm_ros.core.times import from_microseconds

S = TypeVar("S", bound=BaseModel)

FLUSH_TIMEOUT = Duration(seconds=1)
_REMIND_S = 30.0


def transient_local_qos(depth: int | None = None) -> QoSProfile:
    """Reliable and transient local, keeping the last `depth` messages, or all."""
    return QoSProfile(
        reliability=ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL,
        history=HistoryPolicy.KEEP_ALL if depth is None else HistoryPolicy.KEEP_LAST,
        depth=depth or 1,
    )


class OrchardNode(Node, Generic[S]):
    """A node whose parameters are the fields of a settings class."""

    CHANGEABLE: ClassVar[tuple[str, ...]] = ()
    """The parameters that may be set while it runs."""
    LOGS_PROBLEMS: ClassVar[bool] = True

    def __init__(self, name: str, kind: type[S], **options: Any) -> None:
        super().__init__(name, **options)
        self.log = self.get_logger()
        fields = kind.model_json_schema()["properties"]
        self.settings = validate(kind, {key: self._declare(key, each) for key, each in fields.items()}, origin=name)
        self.failure: Exception | None = None
        """Set by a worker thread that cannot go on."""
        self._quiet_until = 0.0
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "diagnostics", 10)
        self.every(1.0, self._publish_diagnostics)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """Start a timer that keeps going when simulated time stands still."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def now(self) -> datetime:
        return from_microseconds(self.get_clock().now().nanoseconds // 1000)

    def health(self) -> tuple[str, dict[str, object]]:
        """Return what is wrong, if anything, and the node's counters."""
        raise NotImplementedError

    def close(self) -> None:
        """Finish what is under way; called before the node is destroyed."""

    def _declare(self, name: str, schema: dict[str, Any]) -> Any:
        descriptor = ParameterDescriptor(description=schema["description"], read_only=name not in self.CHANGEABLE)
        low, high = schema.get("minimum"), schema.get("maximum")
        if schema["type"] == "number":
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low or 0), to_value=float(high or 0))
            ]
        elif schema["type"] == "integer":
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        try:
            return self.declare_parameter(name, schema["default"], descriptor).value
        except (InvalidParameterTypeException, InvalidParameterValueException) as error:
            raise ConfigError(str(error)) from error

    def _publish_diagnostics(self) -> None:
        problem, counters = self.health()
        if problem and self.LOGS_PROBLEMS and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _REMIND_S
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
