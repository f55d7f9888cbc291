"""`gfm train`, `gfm prune` and `gfm recipe`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gfm_ros
from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress
from gfm_ros.cli.models import print_evaluation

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
    recipe_name: _Recipe = None,
    layout: _Layout = None,
    size: options.Size = None,
    steps: _Steps = None,
    seed: _Seed = None,
) -> None:
    """Train, export and evaluate a model. Run the same command again to resume."""
    evaluation = gfm_ros.train(
        data, out, start=start, recipe=recipe_name, progress=progress, layout=layout, size=size, steps=steps, seed=seed
    )
    _print_result(evaluation, out)


def prune(
    start: Annotated[str, Option("--model", help="A shipped model or a .safetensors checkpoint.")],
    data: _Data,
    out: _Out,
    recipe_name: _Recipe = None,
    importance: _Importance = None,
    flops: _Flops = None,
    rounds: _Rounds = None,
    sparse_steps: _SparseSteps = None,
    tune_steps: _TuneSteps = None,
) -> None:
    """Sparsify, prune and fine-tune a trained model, then export and evaluate it. Run it again to resume."""
    evaluation = gfm_ros.prune(
        start,
        data,
        out,
        recipe=recipe_name,
        progress=progress,
        importance=importance,
        flops=flops,
        rounds=rounds,
        sparse_steps=sparse_steps,
        tune_steps=tune_steps,
    )
    _print_result(evaluation, out)


def recipe(
    data: _Data,
    out: _Out,
    start: _From = None,
    recipe_name: _Recipe = None,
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
    evaluation = gfm_ros.train(
        data,
        out,
        start=start,
        recipe=recipe_name,
        prune=True,
        progress=progress,
        layout=layout,
        size=size,
        steps=steps,
        seed=seed,
        importance=importance,
        flops=flops,
        rounds=rounds,
        sparse_steps=sparse_steps,
        tune_steps=tune_steps,
    )
    _print_result(evaluation, out)


def _print_result(evaluation: "gfm_ros.Evaluation", out: Path) -> None:
    print_evaluation(evaluation)
    print_note(f"Wrote {out / 'model.onnx'}. Finish {out / 'crop.yaml'} before you survey with it.")
