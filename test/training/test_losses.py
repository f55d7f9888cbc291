"""The expected values come from the definitions, written here in plain arithmetic and differenced numerically."""

import math

import pytest
import torch

from gfm_ros.training.layout import load_layout
from gfm_ros.training.losses import OverlapLoss, build_criterion, focusing_gain
from gfm_ros.training.network import Network

BOX, TARGET, MEAN = [1.0, 2.0, 11.0, 8.0], [3.0, 3.0, 15.0, 12.0], 0.4


def terms(box):
    (left, top, right, bottom), (t_left, t_top, t_right, t_bottom) = box, TARGET
    width, height, t_width, t_height = right - left, bottom - top, t_right - t_left, t_bottom - t_top
    overlap = (min(right, t_right) - max(left, t_left)) * (min(bottom, t_bottom) - max(top, t_top))
    apart = ((left + right - t_left - t_right) / 2) ** 2 + ((top + bottom - t_top - t_bottom) / 2) ** 2
    return {
        "loss": 1 - overlap / (width * height + t_width * t_height - overlap),
        "apart": apart,
        "hull": (max(right, t_right) - min(left, t_left)) ** 2 + (max(bottom, t_bottom) - min(top, t_top)) ** 2,
        "aspect": 4 / math.pi**2 * (math.atan(t_width / t_height) - math.atan(width / height)) ** 2,
        "nwd": 1 - math.exp(-math.sqrt(apart + ((width - t_width) ** 2 + (height - t_height) ** 2) / 4) / 12.8),
    }


def expected(kind, nwd, box):
    """What the definitions detach is taken at BOX, and so stays fixed while `box` is nudged."""
    now, fixed = terms(box), terms(BOX)
    beta, first = fixed["loss"] / MEAN, now["loss"] * math.exp(now["apart"] / fixed["hull"])
    trade_off = fixed["aspect"] / (fixed["loss"] + fixed["aspect"])
    loss = {
        "ciou": now["loss"] + now["apart"] / now["hull"] + trade_off * now["aspect"],
        "wiou-v1": first,
        "wiou-v2": first * beta**0.5,
        "wiou-v3": first * beta / (3 * 1.9 ** (beta - 3)),
    }[kind]
    return (1 - nwd) * loss + nwd * now["nwd"]


@pytest.mark.parametrize(
    ("kind", "nwd"), [("ciou", 0), ("wiou-v1", 0), ("wiou-v2", 0), ("wiou-v3", 0), ("wiou-v3", 0.5)]
)
def test_values_and_gradients(kind, nwd):
    overlap = OverlapLoss(kind, nwd).eval()
    overlap.mean.fill_(MEAN)
    box = torch.tensor([BOX], requires_grad=True)
    loss = overlap(box, torch.tensor([TARGET]))
    loss.sum().backward()
    nudged = [[value + 1e-6 * (index == place) for index, value in enumerate(BOX)] for place in range(4)]
    slopes = [(expected(kind, nwd, moved) - expected(kind, nwd, BOX)) / 1e-6 for moved in nudged]
    assert loss.item() == pytest.approx(expected(kind, nwd, BOX), rel=1e-5)
    assert box.grad[0].tolist() == pytest.approx(slopes, rel=1e-3)


def test_the_gain_is_one_at_three_and_peaks_for_ordinary_boxes():
    outlier_degree = torch.linspace(0, 6, 601)
    gain = focusing_gain(outlier_degree)
    assert (gain[300], gain.max(), outlier_degree[gain.argmax()]) == pytest.approx((1, 1.31, 1.56), abs=0.005)


def test_the_running_mean_moves_a_hundredth_of_the_way_and_survives_an_empty_batch():
    overlap = OverlapLoss("wiou-v3")
    overlap(torch.tensor([BOX]), torch.tensor([TARGET]))
    assert len(overlap(torch.zeros(0, 4), torch.zeros(0, 4))) == 0
    assert overlap.mean.item() == pytest.approx(0.99 + 0.01 * terms(BOX)["loss"])


def test_the_criterion_is_ultralytics_own_and_hands_over_pixels(quick):
    network, overlap, targets = Network(load_layout("edge"), "a"), OverlapLoss("ciou"), []
    overlap.register_forward_hook(lambda _, inputs, __: targets.append(inputs[1]))
    batch = {"batch_idx": torch.zeros(1), "cls": torch.zeros(1), "bboxes": torch.tensor([[0.5, 0.5, 0.5, 0.25]])}
    predictions = network(torch.rand(2, 3, 128, 128))
    ours = build_criterion(network, quick, overlap)(predictions, batch)[0]
    assert torch.allclose(ours, network.init_criterion()(predictions, batch)[0], rtol=1e-4)
    assert targets[0].unique(dim=0).tolist() == [[32, 48, 96, 80]]
