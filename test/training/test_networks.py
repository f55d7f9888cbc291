import numpy as np
import pytest
import torch

from gfm_ros.core.errors import ConfigError, ModelError
from gfm_ros.detect.decode import anchors, sides_to_xyxy
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.info import ModelInfo
from gfm_ros.io.resources import shipped_names
from gfm_ros.training.blocks import Fusion, GroupedHalfConv, MultiScaleAttention, PartialConv
from gfm_ros.training.checkpoint import load_checkpoint
from gfm_ros.training.deploy import to_input
from gfm_ros.training.export import export
from gfm_ros.training.layout import load_layout
from gfm_ros.training.network import Network


@pytest.mark.parametrize(
    ("layout", "classes", "parameters", "gflops"),
    [
        ("yolov8s", 3, 11_126_745, 28.8),
        ("gfm-s-faster", 3, 8_305_945, 21.4),
        ("gfm-s-bifpn", 3, 7_402_359, 25.2),
        ("gfm-s-faster-bifpn", 3, 5_281_427, 17.5),
        ("gfm-s", 3, 5_281_427, 17.5),
        ("gse", 4, 2_660_358, None),
    ],
)
def test_sizes_are_within_three_percent_of_the_papers(layout, classes, parameters, gflops):
    network = Network(load_layout(layout), "abcd"[:classes])
    assert network.count_parameters() == pytest.approx(parameters, rel=0.03)
    assert gflops is None or network.gflops() == pytest.approx(gflops, rel=0.03)


def test_every_shipped_layout_is_another_network():
    names = shipped_names("config/layouts", ".yaml")
    assert len({Network(load_layout(name), "abc").count_parameters() for name in names}) == len(names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("extends: edge\nneck_width: 50", "multiple of 8"), ("extends: edge\nneck_widht: 8", "neck_widht"), ("-", "keys")],
)
def test_a_bad_layout_names_the_cause(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        load_layout(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("block", "changed"), [(PartialConv(12), [0, 1, 2]), (GroupedHalfConv(12), [0, 1, 4, 5, 8, 9])]
)
def test_partial_convolutions_leave_the_other_channels_alone(block, changed):
    x = torch.rand(1, 12, 5, 5)
    assert (block(x) != x).flatten(2).any(2)[0].nonzero().flatten().tolist() == changed


def test_fusion_is_a_weighted_mean_that_ignores_negative_weights():
    fusion = Fusion(3)
    fusion.weight.data = torch.tensor([1.0, 3.0, -5.0])
    assert fusion([torch.tensor(value) for value in (4.0, 8.0, 99.0)]).item() == pytest.approx(28 / 4.001)


def test_attention_follows_its_definition():
    attention, x = MultiScaleAttention(8, 2), torch.rand(1, 8, 5, 7)
    assert sum(weight.numel() for weight in attention.parameters()) == 10 * 4**2 + 4 * 4
    second = x[:, 4:]
    strips = attention.strip(torch.cat([second.mean(3), second.mean(2)], dim=2)[..., None]).sigmoid()[0, :, :, 0]
    a = attention.norm(second * strips[:, :5, None] * strips[:, None, 5:])[0].flatten(1)
    b = attention.local(second)[0].flatten(1)
    gate = (a.mean(1).softmax(0) @ b + b.mean(1).softmax(0) @ a).sigmoid().reshape(5, 7)
    assert torch.allclose(attention(x)[:, 4:], second * gate, atol=1e-6)


@pytest.mark.parametrize("layout", ["edge", "gfm-n", "gse", "yolo26n"])
def test_an_export_gives_ultralytics_own_boxes_at_any_shape(layout, condition, tmp_path):
    network = condition(Network(load_layout(layout), "abc"))
    export(network, ModelInfo(stages=["a", "b", "c"], size=160, photo_size=160, box_bins=1), tmp_path / "m.onnx")
    image = np.random.default_rng(0).integers(0, 255, (160, 128, 3), np.uint8)
    logits, sides = Detector.load(tmp_path / "m.onnx").head.run(image)
    network.head.xyxy = True
    expected = network(to_input(torch.tensor(image[None])))[0][0].T.detach().numpy()
    assert sides_to_xyxy(sides, anchors(160, 128)) == pytest.approx(expected[:, :4], abs=0.05, rel=1e-3)
    assert 1 / (1 + np.exp(-logits)) == pytest.approx(expected[:, 4:], rel=0.01)


def test_a_known_stage_keeps_its_filters_and_a_new_one_starts_from_their_mean():
    network, info = load_checkpoint("base")
    before = network.head.cv3[0][-1].weight.detach().clone()
    network.retarget(["new", "ripe"])
    after = network.head.cv3[0][-1].weight
    assert torch.equal(after[1], before[info.stages.index("ripe")])
    assert torch.allclose(after[0], before.mean(0))


def test_a_pickle_is_never_loaded(tmp_path):
    torch.save({"model": None}, tmp_path / "best.pt")
    with pytest.raises(ModelError, match="not a readable safetensors"):
        load_checkpoint(tmp_path / "best.pt")
