import pytest
import torch
from torch import nn

from gfm_ros.core.errors import ConfigError
from gfm_ros.detect.info import ModelInfo
from gfm_ros.training.blocks import GroupedHalfConv, PartialConv
from gfm_ros.training.channels import constraints, prunable_groups, trace
from gfm_ros.training.checkpoint import load_checkpoint, save_checkpoint
from gfm_ros.training.layout import load_layout
from gfm_ros.training.network import Network
from gfm_ros.training.pruning import prune

IMAGE = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))


def widths(module):
    return [layer.num_features for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]


@torch.no_grad()
def silence(module, channels):
    if isinstance(module, GroupedHalfConv):
        for half, start in zip(module.halves, module.sizes.cumsum(0) - module.sizes, strict=True):
            silence(half, [channel - start for channel in channels if channel >= start])
    elif isinstance(module, PartialConv):
        silence(module.conv, [channel for channel in channels if channel < module.conv.out_channels])
    elif isinstance(module, nn.Conv2d | nn.BatchNorm2d):
        for weight in module.parameters():
            weight[torch.tensor(channels, dtype=torch.long)] = 0


@pytest.mark.parametrize("layout", ["edge", "gfm-n", "gse"])
def test_removing_silent_channels_changes_no_output(layout, condition):
    network = condition(Network(load_layout(layout), "abc"))
    graph, cuts = trace(network), []
    for group in prunable_groups(network, graph):
        root, (unit, kept) = group[0].dep.target.module, constraints(group)
        rows = [row for row in torch.arange(root.out_channels).reshape(-1, unit).tolist() if not kept & set(row)]
        cuts.append((root, group[0].dep.handler, [channel for row in rows[1::3] for channel in row]))
    for cut in cuts:
        for dependency, channels in graph.get_pruning_group(*cut):
            if dependency.handler.__name__ == "prune_out_channels":
                silence(dependency.target.module, channels)
    before, flops = network(IMAGE)[0], network.gflops()
    for cut in cuts:
        graph.get_pruning_group(*cut).prune()
    assert network.gflops() < 0.65 * flops
    assert torch.allclose(network(IMAGE)[0], before, atol=0.01)


@pytest.mark.parametrize(
    ("layout", "importance"), [("gfm-n", "bn-scale"), ("gfm-n", "lamp"), ("gse", "magnitude"), ("edge", "bn-scale")]
)
def test_half_the_flops_go_in_whole_vectors_and_the_result_reloads(layout, importance, condition, tmp_path):
    network = condition(Network(load_layout(layout), "abc"))
    flops, head = network.gflops(), sum(widths(network.head))
    prune(network, 0.51, importance)
    assert 0.44 < network.gflops() / flops <= 0.49
    assert sum(widths(network.head)) < head
    assert all(width % 8 == 0 for width in widths(network))

    save_checkpoint(tmp_path / "m", network, ModelInfo(stages=network.stages, size=64, photo_size=64, box_bins=16))
    again, info = load_checkpoint(tmp_path / "m")
    assert (widths(again), info.gflops) == (widths(network), round(network.gflops(), 3))
    for weight in network.parameters():
        weight.data = weight.data.half().float() if weight.ndim == 4 else weight.data
    assert torch.allclose(again.eval()(IMAGE)[0], network(IMAGE)[0], atol=1e-3)


def test_the_smallest_scales_go_first(condition):
    network = condition(Network(load_layout("edge"), "abc"))
    scales = network.model[3].bn.weight
    scales.data[5:13] = 1e-4
    kept = scales[scales > 0.1].tolist()
    prune(network, 0.001, "bn-scale")
    assert network.model[3].bn.weight.tolist() == kept


@pytest.mark.parametrize(("layout", "cause"), [("edge", r"At most \d+%"), ("yolov8n", "cannot be pruned")])
def test_what_cannot_be_pruned_is_refused(layout, cause):
    with pytest.raises(ConfigError, match=cause):
        prune(Network(load_layout(layout), "abc"), 0.99, "lamp")
