import pytest

from gfm_ros.datasets.yolo import Dataset
from gfm_ros.simulate.labelled import write_dataset


@pytest.fixture(scope="session")
def cones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "cones"
    list(write_dataset(folder, photos=8, seed=7))
    return Dataset(folder)


@pytest.fixture
def quick():
    from gfm_ros.training.recipe import Recipe

    return Recipe(size=320, window=64, batch=2, steps=6)


@pytest.fixture(autouse=True)
def _subnormal_floats():
    """Training flushes them to zero for its whole thread, which Hypothesis refuses."""
    import torch

    yield
    torch.set_flush_denormal(False)
