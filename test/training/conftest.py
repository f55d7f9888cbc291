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
def _seed():
    """A test's random weights must not depend on which tests ran before it."""
    import torch

    torch.manual_seed(0)


@pytest.fixture
def condition():
    """A function that makes an untrained network's outputs depend on its input, but hardly on rounding."""
    import torch

    def conditioned(network, images=None):
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                # Without the statistics of some data, the signal fades to nothing. One batch sets them.
                module.momentum = 1.0
                module.weight.data.uniform_(0.5, 1.5)
                # With inputs centred on the activation's bend, every layer amplifies rounding errors.
                module.bias.data.uniform_(0.75, 1.25)
        with torch.no_grad():
            network.train()(torch.rand(4, 3, 128, 128) if images is None else images)
        return network.eval()

    return conditioned
