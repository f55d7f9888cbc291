"""Turn finished runs into the files that a user takes away."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from gfm_ros.datasets.yolo import Dataset
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.evaluator import Evaluation, Evaluator
from gfm_ros.io.config import draft_profile
from gfm_ros.training import plots
from gfm_ros.training.checkpoint import load_checkpoint
from gfm_ros.training.export import export
from gfm_ros.training.run import CHECKPOINT, LOSS_LOG

_MAX_ACTIVATION_PHOTOS = 4
"""The heat maps have a row for each photo, and this many fit on a page."""


def write_outputs(
    runs: Sequence[Path], datasets: Sequence[Dataset], out: Path, *, unpruned: str | Path | None
) -> Evaluation:
    """Write the final checkpoint, its export, a draft crop profile, its scores and figures, and return the scores.

    Args:
        runs: The folders of finished runs, in order. The last has the final checkpoint.
        datasets: Their training photos calibrate INT8, and their val photos are scored.
        out: The folder to write to. A crop profile that is already there is kept.
        unpruned: The checkpoint from before pruning, to compare channels with, or None if nothing was pruned.
    """
    if runs[-1] != out:
        shutil.copyfile(runs[-1] / CHECKPOINT, out / CHECKPOINT)
    network, info = load_checkpoint(out / CHECKPOINT)
    model_file = out / "model.onnx"
    export(network, info, model_file, [photo for dataset in datasets for photo in dataset.photos("train")])
    profile_file = out / "crop.yaml"
    if not profile_file.exists():
        profile_file.write_text(draft_profile(datasets[0].name, info.stages), "utf-8")

    val_photos = [photo for dataset in datasets for photo in dataset.photos("val")]
    evaluator = Evaluator(Detector.load(model_file), val_photos)
    evaluation = evaluator.evaluation()
    (out / "evaluation.json").write_text(evaluation.model_dump_json(indent=1), "utf-8")

    plots.plot_scores(evaluator, out / "scores.png")
    plots.plot_losses([run / LOSS_LOG for run in runs], out / "losses.png")
    spacing = len(val_photos) // _MAX_ACTIVATION_PHOTOS + 1
    plots.plot_activations(network, val_photos[::spacing], info.size, out / "activations.png")
    if unpruned:
        unpruned_network, _ = load_checkpoint(unpruned)
        plots.plot_channels(unpruned_network, network, out / "channels.png")
    return evaluation
