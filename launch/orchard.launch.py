"""Start the camera, detector, maturity and alert nodes. With no `source`, they play the simulated orchard."""

import atexit
import signal
from contextlib import ExitStack

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown, TimerAction
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from gfm_ros.nodes.plan import ARGUMENTS, make_plan

KILLED = {-signal.SIGKILL, -signal.SIGSEGV, -signal.SIGABRT}


def start(context: LaunchContext) -> list[Action]:
    """Check the settings once, before any node starts, and give every node the outcome."""
    scratch = ExitStack()
    atexit.register(scratch.close)
    plan = make_plan({name: context.launch_configurations[name] for name in ARGUMENTS}, scratch)
    # Typed, or a tree called 007 would reach its node as a number.
    parameters = {name: ParameterValue(value, value_type=type(value)) for name, value in plan.parameters.items()}

    def node(part: str) -> Node:
        def on_exit(event: ProcessExited, context: LaunchContext) -> Action | None:
            """A node that was killed starts again. One that stopped by itself has said why, and would again."""
            if context.is_shutdown:
                return None
            return (
                TimerAction(period=1.0, actions=[node(part)])
                if event.returncode in KILLED
                else Shutdown(reason="a node stopped")
            )

        return Node(
            package="gfm_ros",
            executable=f"{part}_node",
            namespace=plan.namespace or None,
            parameters=[parameters],
            output="screen",
            on_exit=on_exit,
        )

    return [node(part) for part in plan.parts]


def generate_launch_description() -> LaunchDescription:
    arguments = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
