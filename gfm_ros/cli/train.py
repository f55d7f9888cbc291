"""`gfm train`, `gfm prune` and `gfm recipe`."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress
from gfm_ros.cli.models import show_evaluation
from gfm_ros.core.errors import ConfigError

if TYPE_CHECKING:
    from gfm_ros.training.run import Run

_Data = Annotated[list[Path], Option(metavar="YAML", help="A data set in the YOLO layout. Repeat to merge several.")]
_Out = Annotated[Path, Option(metavar="DIR", help="Gets model.onnx, the checkpoint, scores and a draft crop.yaml.")]
_From = Annotated[
    str | None, Option("--from", help="Fine-tune a shipped model, such as base, or a .safetensors checkpoint.")
]
_Recipe = Annotated[
    str | None, Option("--recipe", help="A shipped recipe or a YAML file. Default: fine-tune, or else scratch.")
]
_Layout = Annotated[str | None, Option(help="The network to train from scratch, by name or YAML file.")]
_Steps = Annotated[int | None, Option(min=1, help="Optimiser steps of training, in place of the recipe's.")]
_Seed = Annotated[int | None, Option(min=0, help="In place of the recipe's.")]
_Importance = Annotated[str | None, Option(help="bn-scale, lamp or magnitude.")]
_Flops = Annotated[float | None, Option(help="The share of FLOPs to remove.")]
_Rounds = Annotated[int | None, Option(min=1, help="Prune in this many steps, fine-tuning after each.")]
_SparseSteps = Annotated[
    int | None, Option(min=0, help="Steps of sparse training; 0 for a checkpoint that has had it.")
]
_TuneSteps = Annotated[int | None, Option(min=1, help="Steps of fine-tuning after pruning.")]


def train(
    data: _Data,
    out: _Out,
    start: _From = None,
    name: _Recipe = None,
    layout: _Layout = None,
    size: options.Size = None,
    steps: _Steps = None,
    seed: _Seed = None,
) -> None:
    """Train, export and evaluate a model. Run the same command again to resume."""
    _make(**locals(), trains=True, prunes=False)


def prune(
    start: Annotated[str, Option("--model", help="A shipped model or a .safetensors checkpoint.")],
    data: _Data,
    out: _Out,
    name: _Recipe = None,
    importance: _Importance = None,
    flops: _Flops = None,
    rounds: _Rounds = None,
    sparse_steps: _SparseSteps = None,
    tune_steps: _TuneSteps = None,
) -> None:
    """Sparsify, prune and fine-tune a trained model, then export and evaluate it. Run it again to resume."""
    _make(**locals(), trains=False, prunes=True)


def recipe(
    data: _Data,
    out: _Out,
    start: _From = None,
    name: _Recipe = None,
    layout: _Layout = None,
    size: options.Size = None,
    steps: _Steps = None,
    seed: _Seed = None,
    importance: _Importance = None,
    flops: _Flops = None,
    rounds: _Rounds = None,
    sparse_steps: _SparseSteps = None,
    tune_steps: _TuneSteps = None,
) -> None:
    """Train, sparsify, prune, fine-tune, quantise and evaluate. Run the same command again to resume."""
    _make(**locals(), trains=True, prunes=True)


def _make(
    data: list[Path],
    out: Path,
    start: str | Path | None,
    name: str | None,
    trains: bool,
    prunes: bool,
    **changes: object,
) -> None:
    from gfm_ros.datasets.yolo import Dataset
    from gfm_ros.training.checkpoint import load_checkpoint
    from gfm_ros.training.outputs import write_outputs
    from gfm_ros.training.pipeline import pruning_runs
    from gfm_ros.training.pruning import require_prunable
    from gfm_ros.training.recipe import load_recipe
    from gfm_ros.training.run import CHECKPOINT, Run

    if start and changes.get("layout"):
        raise ConfigError("--from brings its own layout: leave out --layout, or train from scratch.")
    if start and not trains:
        changes["size"] = load_checkpoint(start)[1].size
    settings = load_recipe(name or ("fine-tune" if start else "scratch"), **changes)
    datasets, folders = [Dataset(path) for path in data], []
    for dataset in datasets:
        dataset.photos("val")
    if (out / CHECKPOINT).exists() and not any(out.glob("*/state.safetensors" if prunes else "state.safetensors")):
        raise ConfigError(f"{out} holds a model that this command did not make. Give --out a new folder.")

    if trains:
        run = Run(datasets, settings, out / "train" if prunes else out, start)
        if prunes:
            require_prunable(run.loop.network)
        folders.append(_finish(run, "Training"))
        start = run.checkpoint
    if prunes:
        assert start
        folders += [_finish(run, run.folder.name.capitalize()) for run in pruning_runs(datasets, settings, out, start)]
    print_note("Exporting and evaluating.")
    show_evaluation(write_outputs(folders, datasets, out, unpruned=start if prunes else None))
    print_note(f"Wrote {out / 'model.onnx'}. Finish {out / 'crop.yaml'} before you survey with it.")


def _finish(run: "Run", description: str) -> Path:
    deque(progress(run, description, run.recipe.steps, done=run.loop.done), maxlen=0)
    return run.folder
