"""Turn finished runs into what a user takes away."""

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
from gfm_ros.training.run import CHECKPOINT, LOG


def write_outputs(
    runs: Sequence[Path], datasets: Sequence[Dataset], out: Path, *, unpruned: str | Path | None
) -> Evaluation:
    """Write the last run's checkpoint, its export, a draft crop profile, its scores and figures to `out`."""
    if runs[-1] != out:
        shutil.copyfile(runs[-1] / CHECKPOINT, out / CHECKPOINT)
    network, info = load_checkpoint(out / CHECKPOINT)
    export(network, info, out / "model.onnx", [photo for each in datasets for photo in each.photos("train")])
    if not (out / "crop.yaml").exists():
        (out / "crop.yaml").write_text(draft_profile(datasets[0].name, info.stages), "utf-8")

    held_out = [photo for each in datasets for photo in each.photos("val")]
    trial = Evaluator(Detector.load(out / "model.onnx"), held_out)
    evaluation = trial.evaluation().model_copy(update={"megabytes": (out / "model.onnx").stat().st_size / 1e6})
    (out / "evaluation.json").write_text(evaluation.model_dump_json(indent=1), "utf-8")
    plots.plot_scores(trial, out / "scores.png")
    plots.plot_losses([run / LOG for run in runs], out / "losses.png")
    plots.plot_activations(network, held_out[:: len(held_out) // 4 + 1], info.size, out / "activations.png")
    if unpruned:
        plots.plot_channels(load_checkpoint(unpruned)[0], network, out / "channels.png")
    return evaluation
