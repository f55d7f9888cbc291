"""Start the camera, detector, maturity and alert nodes. With no `source`, they play the simulated orchard."""

import atexit
from contextlib import ExitStack

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from gfm_ros.nodes.plan import ARGUMENTS, make_plan


def start(context: LaunchContext) -> list[Action]:
    """Check the settings once, before any node starts, and give every node the outcome."""
    scratch = ExitStack()
    atexit.register(scratch.close)
    plan = make_plan({name: context.launch_configurations[name] for name in ARGUMENTS}, scratch)
    # Typed, or a tree called 007 would reach its node as a number.
    parameters = {name: ParameterValue(value, value_type=type(value)) for name, value in plan.parameters.items()}
    return [
        Node(
            package="gfm_ros",
            executable=executable,
            namespace=plan.namespace or None,
            parameters=[parameters],
            output="screen",
            on_exit=lambda _, context: None if context.is_shutdown else Shutdown(reason="a node stopped"),
        )
        for executable in ("alert_node", "maturity_node", "detector_node")
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
