"""Train, prune, export and score models. All but scoring need the `train` extra, which is imported on first use."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gfm_ros.api.arguments import PathLike, Paths, as_path, as_paths
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.progress import Progress, no_progress
from gfm_ros.datasets.yolo import Dataset
from gfm_ros.detect.detector import Detector
from gfm_ros.evaluation.conditions import CONDITIONS
from gfm_ros.evaluation.evaluator import Evaluation, Evaluator

if TYPE_CHECKING:
    from gfm_ros.training.recipe import Recipe
    from gfm_ros.training.run import Run

_LOG = logging.getLogger(__name__)


def train(
    data: Paths,
    out: PathLike,
    *,
    start: PathLike | None = None,
    recipe: PathLike | None = None,
    prune: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Evaluation:
    """Train a model, export it as `out/model.onnx`, and score it. Call it again in the same way to resume.

    Args:
        data: One or more data sets in the YOLO layout, each as its `data.yaml` or its folder.
        out: Gets the model, its checkpoint, its scores and a draft `crop.yaml`.
        start: A shipped model, such as `base`, or a `.safetensors` checkpoint to fine-tune.
        recipe: A shipped recipe or a YAML file. The default is `fine-tune` with `start`, and `scratch` without.
        prune: Go on to prune the trained network, as `gfm_ros.prune` does.
        progress: Shows progress; `tqdm.tqdm` will do.
        **settings: Keys of the recipe to change, such as `steps`, `size`, `seed` or `layout`.

    Returns:
        The exported model's scores on the `val` photos.

    Raises:
        ConfigError: A setting is wrong, or `out` holds another run.
        DatasetError: A data set cannot be used.
        SetupError: The `train` extra is not installed.
    """
    from gfm_ros.training.pruning import require_prunable
    from gfm_ros.training.recipe import load_recipe
    from gfm_ros.training.run import Run

    if start and settings.get("layout"):
        raise ConfigError("--from brings its own layout: leave out --layout, or train from scratch.")
    default_recipe = "fine-tune" if start else "scratch"
    chosen = load_recipe(os.fspath(recipe or default_recipe), **settings)
    datasets = _open_datasets(data)
    folder = _output_folder(out, pruning=prune)

    run = Run(datasets, chosen, folder / "train" if prune else folder, os.fspath(start) if start else None)
    if prune:
        require_prunable(run.loop.network)
    runs = [_finish(run, "Training", progress)]
    if not prune:
        return _write_outputs(runs, datasets, folder, unpruned=None)
    runs += _prune(datasets, chosen, folder, run.checkpoint, progress)
    return _write_outputs(runs, datasets, folder, unpruned=run.checkpoint)


def prune(
    model: PathLike,
    data: Paths,
    out: PathLike,
    *,
    recipe: PathLike | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Evaluation:
    """Sparsify, prune and fine-tune a trained model, then export and score it as `train` does.

    Args:
        model: A shipped model or a `.safetensors` checkpoint.
        data: As for `train`.
        out: As for `train`.
        recipe: A shipped recipe or a YAML file. The default is `fine-tune`.
        progress: As for `train`.
        **settings: Keys of the recipe or of its `pruning` to change, such as `flops`, `importance` or `tune_steps`.
    """
    from gfm_ros.training.checkpoint import load_checkpoint
    from gfm_ros.training.recipe import load_recipe

    checkpoint = os.fspath(model)
    _, info = load_checkpoint(checkpoint)
    chosen = load_recipe(os.fspath(recipe or "fine-tune"), **({"size": info.size} | settings))
    datasets = _open_datasets(data)
    folder = _output_folder(out, pruning=True)
    runs = _prune(datasets, chosen, folder, checkpoint, progress)
    return _write_outputs(runs, datasets, folder, unpruned=checkpoint)


def export(model: PathLike, out: PathLike, *, data: Paths | None = None, fp32: bool = False) -> Path:
    """Export a checkpoint as an ONNX file that carries its stages, input size and provenance. Return its path.

    Args:
        model: A shipped model or a `.safetensors` checkpoint.
        out: The `.onnx` file to write.
        data: Data sets on whose training photos INT8 is calibrated. If INT8 loses too much there, FP32 is kept.
        fp32: Keep full precision, which needs no data.
    """
    from gfm_ros.training import checkpoint
    from gfm_ros.training import export as onnx_export

    path = as_path(out)
    if path.suffix != ".onnx":
        raise ConfigError(f"--out must name an .onnx file, not {path}.")
    if fp32:
        photos = []
    elif data:
        photos = [photo for dataset in as_paths(data) for photo in Dataset(dataset).photos("train")]
    else:
        raise ConfigError("INT8 is calibrated on photos: give --data, or ask for --fp32.")
    network, info = checkpoint.load_checkpoint(os.fspath(model))
    onnx_export.export(network, info, path, photos)
    return path


def evaluate(
    detector: Detector,
    data: PathLike,
    *,
    conditions: bool = False,
    plot: PathLike | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score a detector on a data set's `val` photos.

    Args:
        detector: It must know all of the data set's stages.
        data: A data set in the YOLO layout, as its `data.yaml` or its folder.
        conditions: Also score it under simulated low light, backlight, blur and occlusion.
        plot: A `.png` file for the PR and F1 curves and the confusion matrix. This needs the `train` extra.
        progress: Shows progress; `tqdm.tqdm` will do.

    Returns:
        An object whose attributes are the keys of `gfm evaluate --json`, such as `map50` and `stages`.
    """
    if plot and as_path(plot).suffix != ".png":
        raise ConfigError(f"--plot must name a .png file, not {plot}.")
    photos = Dataset(as_path(data)).photos("val")
    evaluator = Evaluator(detector, progress(photos, desc="Evaluating", total=len(photos)))
    evaluation = evaluator.evaluation()
    if conditions:
        for name, condition in CONDITIONS.items():
            harder = Evaluator(detector, progress(photos, desc=name.capitalize(), total=len(photos)), condition)
            evaluation.conditions[name] = harder.evaluation().map50
    if plot:
        from gfm_ros.training.plots import plot_scores

        plot_scores(evaluator, as_path(plot))
    return evaluation


def _open_datasets(data: Paths) -> list[Dataset]:
    datasets = [Dataset(path) for path in as_paths(data)]
    for dataset in datasets:
        dataset.photos("val")  # A fault there must show now, and not after an hour of training.
    return datasets


def _output_folder(out: PathLike, *, pruning: bool) -> Path:
    """Refuse a folder with a model in it, unless the run that made that model can be resumed."""
    from gfm_ros.training.run import CHECKPOINT, RESUME_STATE

    folder = as_path(out)
    resumable = any(folder.glob(f"*/{RESUME_STATE}" if pruning else RESUME_STATE))
    if (folder / CHECKPOINT).exists() and not resumable:
        raise ConfigError(f"{folder} holds a model that this command did not make. Give --out a new folder.")
    return folder


def _prune(
    datasets: list[Dataset], recipe: "Recipe", folder: Path, start: str | Path, progress: Progress
) -> list[Path]:
    """Finish each of the runs that pruning takes, and return their folders."""
    from gfm_ros.training.pipeline import pruning_runs

    return [
        _finish(run, run.folder.name.capitalize(), progress) for run in pruning_runs(datasets, recipe, folder, start)
    ]


def _finish(run: "Run", description: str, progress: Progress) -> Path:
    for _ in progress(run, desc=description, total=run.recipe.steps, initial=run.loop.steps_done):
        pass
    return run.folder


def _write_outputs(runs: list[Path], datasets: list[Dataset], out: Path, *, unpruned: str | Path | None) -> Evaluation:
    from gfm_ros.training.outputs import write_outputs

    _LOG.info("Exporting and evaluating.")
    return write_outputs(runs, datasets, out, unpruned=unpruned)
