"""Start the camera, detector, maturity and alert nodes. With no `source`, they play the simulated orchard.

`ros2 launch` runs this file under ROS's own Python, which may lack gfm_ros's libraries. So it imports none of them, and
asks the package's `plan_launch` executable, which runs under the same Python as the nodes.
"""

import atexit
import json
import signal
import subprocess
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction, Shutdown, TimerAction
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

KILLED = {-signal.SIGKILL, -signal.SIGSEGV, -signal.SIGABRT}
"""The return codes of a node that did not choose to stop."""
RESPAWN_DELAY_S = 1.0
"""Keeps a node that crashes at once from taking a whole core."""


def ask_planner(request: dict[str, Any]) -> Any:
    """Return the planner's answer. The request goes by stdin, since a stream's URL may hold a password."""
    planner = ExecutableInPackage(executable="plan_launch", package="gfm_ros").perform(LaunchContext())
    reply = subprocess.run([planner], input=json.dumps(request), capture_output=True, encoding="utf-8")
    if reply.returncode:
        raise RuntimeError(reply.stderr.strip())
    return json.loads(reply.stdout)


def make_node(part: str, plan: dict[str, Any]) -> Node:
    """Return the action that runs `detector`, `maturity` or `alert`."""

    def on_exit(event: ProcessExited, context: LaunchContext) -> Action | None:
        if context.is_shutdown:
            return None
        if event.returncode in KILLED:
            return TimerAction(period=RESPAWN_DELAY_S, actions=[make_node(part, plan)])
        # A node that stopped by itself has said why, and would stop again.
        return Shutdown(reason="a node stopped")

    # Without their types, a tree called 007 would reach its node as a number.
    parameters = {name: ParameterValue(value, value_type=type(value)) for name, value in plan["parameters"].items()}
    return Node(
        package="gfm_ros",
        executable=f"{part}_node",
        namespace=plan["namespace"] or None,
        parameters=[parameters],
        additional_env=plan["environment"],
        output="screen",
        on_exit=on_exit,
    )


def start_nodes(names: list[str], context: LaunchContext) -> list[Action]:
    """Check the arguments that were given once, before any node starts, and give every node the outcome."""
    given = {name: context.launch_configurations[name] for name in names if name in context.launch_configurations}
    scratch = TemporaryDirectory(prefix="gfm-")
    atexit.register(scratch.cleanup)
    plan = ask_planner({"ask": "plan", "arguments": given, "scratch": scratch.name})
    return [make_node(part, plan) for part in plan["parts"]]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes."""
    arguments = ask_planner({"ask": "arguments"})
    declarations = [
        DeclareLaunchArgument(name, default_value=argument["default"], description=argument["description"])
        for name, argument in arguments.items()
    ]
    return LaunchDescription(
        [
            # The group keeps the defaults to itself. Otherwise they would pass for given, and win over `params_file`.
            GroupAction(declarations),
            OpaqueFunction(function=partial(start_nodes, list(arguments))),
        ]
    )
