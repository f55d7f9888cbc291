from contextlib import closing

import pytest


@pytest.fixture
def probe():
    from ros_support import Probe

    with closing(Probe()) as opened:
        yield opened


@pytest.fixture
def live(probe, tmp_path):
    return lambda **arguments: probe.live(tmp_path / "live.log", **arguments)
