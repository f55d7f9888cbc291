import pytest

# The repository's own launch/ folder would satisfy a plain `import launch`.
pytest.importorskip("launch.actions", reason="ROS 2's launch has no wheel: source a ROS 2 and run scripts/test")

import launch_pytest
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, RegisterEventHandler
from launch.event_handlers import OnProcessExit

from ros_support import check_replay
from support import ROOT


@pytest.fixture
def exit_codes():
    return []


@launch_pytest.fixture
def orchard(probe, bag, exit_codes):
    arguments = {"source": str(bag), "model": "torreya-sim", "namespace": probe.namespace, "timezone": "Asia/Shanghai"}
    return LaunchDescription(
        [
            RegisterEventHandler(OnProcessExit(on_exit=lambda event, _: exit_codes.append(event.returncode))),
            IncludeLaunchDescription(str(ROOT / "launch/orchard.launch.py"), launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=orchard)
def test_a_bag_through_the_launch_file(probe, bag, season, exit_codes, tmp_path):
    check_replay(probe, bag, season, tmp_path)
    yield
    assert exit_codes == [0, 0, 0]
