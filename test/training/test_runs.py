import copy
import json
import shutil
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch

from gfm_ros.core.errors import ConfigError, DatasetError
from gfm_ros.datasets.yolo import Dataset, LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.io.images import encode_jpeg
from gfm_ros.io.resources import shipped_names
from gfm_ros.training import loop
from gfm_ros.training.checkpoint import load_checkpoint, read_tensors
from gfm_ros.training.deploy import to_input
from gfm_ros.training.export import export, quantise
from gfm_ros.training.losses import OverlapLoss, build_criterion
from gfm_ros.training.recipe import Augmentation, Recipe, load_recipe
from gfm_ros.training.run import Run
from gfm_ros.training.samples import Batches
from support import gfm


def weights(run):
    list(run)
    return read_tensors(run.checkpoint)[0]


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("name", shipped_names("config/recipes", ".yaml"))
def test_options_win_over_a_shipped_recipe(name):
    recipe = load_recipe(name, steps=3, flops=0.2, size=None)
    assert (recipe.steps, recipe.pruning.flops, recipe.size) == (3, 0.2, load_recipe(name).size)


def test_labels_follow_their_objects_through_every_augmentation(tmp_path):
    image = np.zeros((200, 320, 3), np.uint8)
    image[40:100, 200:240] = (0, 0, 255)
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(image))
    photo = LabelledPhoto(
        tmp_path / "a.jpg", ("ripe",), np.array([0]), np.float32([[200, 40, 240, 100]]) / ([320, 200] * 2)
    )
    batches = Batches(
        [photo], ["other", "ripe"], Recipe(size=320, window=192, augmentation=Augmentation(turn=0.7, mosaic=0))
    )
    samples = [batches.sample(np.random.default_rng(seed)) for seed in range(60)]
    assert sum(len(rows) for _, rows in samples) > 30
    for pixels, rows in samples:
        y, x = np.nonzero(pixels[..., 2].astype(int) - pixels[..., 0] > 60)
        for row in rows:
            assert row == pytest.approx([1, x.min(), y.min(), x.max() + 1, y.max() + 1], abs=2.5)


def test_noise_and_occlusion_change_few_pixels_and_no_labels(cones):
    def sample(**changes):
        recipe = Recipe(augmentation=Augmentation(hue=0, saturation=0, brightness=0, blur=0, **changes))
        return Batches(cones.photos("train"), cones.stages, recipe).sample(np.random.default_rng(1))

    plain, labels = sample()
    for changes in ({"salt_and_pepper": 1}, {"occlusion": 1}):
        pixels, rows = sample(**changes)
        assert 0 < (pixels != plain).any(axis=2).mean() < 0.05
        assert np.array_equal(rows, labels)


@pytest.mark.parametrize(
    "changes", [{"box_loss": "wiou-v3", "keep_best": True}, {"layout": "yolo26n", "optimizer": "adamw"}]
)
def test_an_interrupted_run_ends_as_an_unbroken_one(cones, quick, tmp_path, monkeypatch, changes):
    monkeypatch.setattr(loop, "SAVE_EVERY_STEPS", 3)
    recipe = quick.model_copy(update=changes)
    list(islice(Run([cones], recipe, tmp_path / "broken"), 4))
    resumed = Run([cones], recipe, tmp_path / "broken")
    assert resumed.loop.steps_done == 3
    assert same(weights(resumed), weights(Run([cones], recipe, tmp_path / "whole")))
    assert (tmp_path / "broken/losses.csv").read_text() == (tmp_path / "whole/losses.csv").read_text()
    with pytest.raises(ConfigError, match="other data or settings"):
        Run([cones], recipe.model_copy(update={"seed": 1}), tmp_path / "broken")


def test_a_damaged_photo_is_named_before_training_starts(cones, quick, tmp_path):
    folder = shutil.copytree(cones.path.parent, tmp_path / "data")
    (folder / "images/train/00000.jpg").write_text("junk")
    with pytest.raises(DatasetError, match=r"00000\.jpg: not a readable image"):
        Run([Dataset(folder)], quick, tmp_path / "out")


def test_objects_too_small_to_learn_are_refused_at_once(cones, quick, tmp_path):
    with pytest.raises(DatasetError, match="raise --size"):
        Run([cones], quick.model_copy(update={"size": 64}), tmp_path)


def test_training_lowers_the_loss(cones, quick, tmp_path):
    """The losses that a run logs vary more with each batch's objects than with learning, so one batch is fixed."""
    # At this size the cones are large enough for an untrained network's boxes to overlap them.
    recipe = quick.model_copy(update={"size": 640, "steps": 50, "batch": 4, "window": 96, "learning_rate": 0.01})
    batch = Batches(cones.photos("train"), cones.stages, recipe.model_copy(update={"batch": 64}))[recipe.steps]

    @torch.no_grad()
    def loss_terms(network):
        # In training mode, so that merely gathering batch normalisation's statistics gains nothing.
        network = copy.deepcopy(network).cpu().train()
        criterion = build_criterion(network, recipe, OverlapLoss(recipe.box_loss))
        return criterion(network(to_input(batch["img"])), batch)[0]

    run = Run([cones], recipe, tmp_path)
    before = loss_terms(run.loop.network)
    list(run)
    after = loss_terms(load_checkpoint(run.checkpoint)[0])
    assert (after / before).max().item() < 0.6


def test_training_leaves_the_process_as_it_found_it(cones, tmp_path):
    program = """
import sys
from pathlib import Path
import cv2, numpy as np, PIL.Image, torch

def settings():
    printed = repr(np.arange(30) / 7), repr(torch.arange(30) / 7)
    denormal = sys.float_info.min / 2
    return printed, denormal > 0, cv2.getNumThreads(), torch.initial_seed(), torch.save, PIL.Image.open

np.set_printoptions(precision=3)
torch.set_printoptions(precision=2)
cv2.setNumThreads(3)
before = settings()

from gfm_ros.datasets.yolo import Dataset
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.run import Run

for step in Run([Dataset(Path(sys.argv[1]))], Recipe(size=320, window=64, batch=2, steps=2), Path(sys.argv[2])):
    assert settings() == before
assert settings() == before
"""
    done = subprocess.run([sys.executable, "-c", program, cones.path, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_best_weights_are_kept(cones, quick, tmp_path):
    run, scored = Run([cones], quick.model_copy(update={"keep_best": True}), tmp_path), []

    def score(network):
        scored.append({name: tensor.clone() for name, tensor in network.state_dict().items()})
        return -abs(len(scored) - 2) / 10

    list(run.loop.run(score))
    assert same(run.loop.result.state_dict(), scored[1])
    assert not same(scored[1], scored[-1])


def test_sparse_training_shrinks_the_scales(cones, quick, tmp_path):
    def mean_scale(sparsity):
        recipe = quick.model_copy(update={"sparsity": sparsity, "steps": 20, "learning_rate": 0.02})
        found = weights(Run([cones], recipe, tmp_path / str(sparsity)))
        return torch.cat([tensor for name, tensor in found.items() if name.endswith("bn.weight")]).abs().mean()

    assert mean_scale(0.1) < 0.95 * mean_scale(0.0)


def test_two_processes_train_one_model_on_both_their_batches(cones, quick, tmp_path):
    alone = weights(Run([cones], quick, tmp_path / "one", processes=1))
    together = weights(Run([cones], quick, tmp_path / "two", processes=2))
    assert alone.keys() == together.keys()
    assert not same(alone, together)
    assert all(tensor.isfinite().all() for tensor in together.values())


def test_int8_keeps_the_accuracy_of_the_checkpoint(cones, tmp_path):
    photos = cones.photos("train")
    for name, calibration in (("fp32", []), ("int8", photos)):
        export(*load_checkpoint("torreya-sim"), tmp_path / f"{name}.onnx", calibration)
    full, small = (Detector.load(tmp_path / f"{name}.onnx") for name in ("fp32", "int8"))
    assert (full.info.precision, small.info.precision) == ("fp32", "int8")
    assert (tmp_path / "int8.onnx").stat().st_size < 0.45 * (tmp_path / "fp32.onnx").stat().st_size
    assert evaluate(small, photos).map50 == pytest.approx(evaluate(full, photos).map50, abs=0.02)


def test_a_model_that_int8_would_harm_stays_fp32(cones, tmp_path, monkeypatch, caplog):
    def miscalibrated(model, images):
        return quantise(model, [image // 64 for image in images])

    monkeypatch.setattr("gfm_ros.training.export.quantise", miscalibrated)
    export(*load_checkpoint("torreya-sim"), tmp_path / "m.onnx", cones.photos("train"))
    detector = Detector.load(tmp_path / "m.onnx")
    assert detector.info.precision == "fp32"
    assert evaluate(detector, cones.photos("train")).map50 > 0.9
    assert "FP32 is kept" in caplog.text


def test_train_works_offline_and_leaves_a_model_and_a_draft_profile(cones, tmp_path):
    watched = """
import os, sys
sys.addaudithook(lambda event, _: os._exit(9) if event in ("socket.connect", "socket.getaddrinfo") else None)
from gfm_ros.cli import main
main()
"""
    before = sorted(cones.path.parent.rglob("*"))
    arguments = ["train", "--data", cones.path, "--from", "base", "--out", tmp_path, "--steps", "2"]
    done = subprocess.run([sys.executable, "-c", watched, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(cones.path.parent.rglob("*")) == before

    scores = json.loads(
        gfm("evaluate", "--model", tmp_path / "model.onnx", "--data", cones.path, "--json", "--conditions").stdout
    )
    assert scores["map50"] == json.loads((tmp_path / "evaluation.json").read_text())["map50"] > 0.5
    assert list(scores["conditions"]) == ["low light", "backlight", "blur", "occlusion"]
    survey = ("survey", cones.path.parent, "--model", tmp_path / "model.onnx", "--store", tmp_path / "s.db")
    assert "draft" in gfm(*survey, "--crop", tmp_path / "crop.yaml", code=1).stderr


def test_the_recipe_prunes_the_papers_layout_for_the_detector_node(cones, photos, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "{layout: gfm-n, size: 192, window: 64, batch: 2, steps: 3, box_loss: wiou-v3, nwd: 0.5,"
        " pruning: {sparse_steps: 2, tune_steps: 2, rounds: 2}}"
    )
    out = tmp_path / "out"
    gfm("recipe", "--data", cones.path, "--out", out, "--recipe", tmp_path / "r.yaml")
    flops = [load_checkpoint(out / run / "model.safetensors")[1].gflops for run in ("train", "tune-1", "tune-2")]
    assert (flops[1] / flops[0], flops[2] / flops[0]) == pytest.approx((0.745, 0.49), abs=0.04)
    pruned, tuned = (read_tensors(out / name)[0] for name in ("tune-2/pruned.safetensors", "model.safetensors"))
    assert {name: tensor.shape for name, tensor in pruned.items()} == {
        name: tensor.shape for name, tensor in tuned.items()
    }
    assert not same(pruned, tuned)
    assert {path.stem for path in out.glob("*.png")} == {"scores", "losses", "channels", "activations"}
    assert {path.suffix for path in out.rglob("*.*")} == {".safetensors", ".onnx", ".json", ".yaml", ".csv", ".png"}

    log = gfm("live", "--once", "--namespace=pruned", "--source", photos, "--model", out / "model.onnx").stderr
    assert "ended after 8 frames" in log
