"""`gfm train`, `gfm export` and `gfm evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import progress, show, tell
from gfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from gfm_ros.detect.evaluate import Evaluation

_Data = Annotated[Path, Option(metavar="YAML", help="A data set in the YOLO layout.")]


def train(
    data: Annotated[list[Path], Option(metavar="YAML", help="A data set in the YOLO layout. Repeat to merge several.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets model.onnx, the checkpoint and a draft crop.yaml.")],
    start: Annotated[
        str | None, Option("--from", help="Fine-tune a shipped model, such as base, or a .safetensors checkpoint.")
    ] = None,
    recipe: Annotated[
        str | None, Option(help="A shipped recipe or a YAML file. Default: fine-tune with --from, else scratch.")
    ] = None,
    layout: Annotated[str | None, Option(help="The network to start from scratch, by name or YAML file.")] = None,
    size: options.Size = None,
    steps: Annotated[int | None, Option(min=1, help="Optimiser steps, in place of the recipe's.")] = None,
) -> None:
    """Train, export and evaluate a model. Run the same command again to resume."""
    from gfm_ros.detect.dataset import Dataset
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.evaluate import evaluate as score
    from gfm_ros.orchard.crop import draft_profile
    from gfm_ros.training.checkpoint import load_checkpoint
    from gfm_ros.training.export import export as write
    from gfm_ros.training.recipe import load_recipe
    from gfm_ros.training.run import Run

    if start and layout:
        raise ConfigError("--from brings its own layout: leave out --layout, or train from scratch.")
    settings = load_recipe(recipe or ("fine-tune" if start else "scratch"), layout=layout, size=size, steps=steps)
    datasets = [Dataset(path) for path in data]
    held_out = [photo for each in datasets for photo in each.photos("val")]
    run = Run(datasets, settings, out, start=start)
    for _ in progress(run, "Training", settings.steps, done=run.loop.done):
        pass

    tell("Exporting as INT8.")
    network, info = load_checkpoint(run.checkpoint)
    write(network, info, out / "model.onnx", [photo for each in datasets for photo in each.photos("train")])
    if not (out / "crop.yaml").exists():
        (out / "crop.yaml").write_text(draft_profile(datasets[0].name, info.stages), "utf-8")
    evaluation = score(Detector.load(out / "model.onnx"), progress(held_out, "Evaluating", len(held_out)))
    (out / "evaluation.json").write_text(evaluation.model_dump_json(indent=1), "utf-8")
    _show(evaluation)
    tell(f"Wrote {out / 'model.onnx'}. Finish {out / 'crop.yaml'} before you survey with it.")


def export(
    model: Annotated[str, Option(help="A shipped model or a .safetensors checkpoint.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    data: Annotated[
        list[Path] | None, Option(metavar="YAML", help="INT8 is calibrated on this data set's training photos.")
    ] = None,
    fp32: Annotated[bool, Option("--fp32", help="Keep full precision; needs no --data.")] = False,
) -> None:
    """Export a checkpoint as an ONNX file that carries its stages, input size and provenance."""
    from gfm_ros.detect.dataset import Dataset
    from gfm_ros.training.checkpoint import load_checkpoint
    from gfm_ros.training.export import export as write

    if out.suffix != ".onnx":
        raise ConfigError(f"--out must name an .onnx file, not {out}.")
    if not (data or fp32):
        raise ConfigError("INT8 is calibrated on photos: give --data, or ask for --fp32.")
    photos = [] if fp32 else [photo for path in data or () for photo in Dataset(path).photos("train")]
    write(*load_checkpoint(model), out, photos)
    print(out)


def evaluate(
    data: _Data, model: options.Model = None, size: options.Size = None, as_json: options.AsJson = False
) -> None:
    """Score a model on a data set's val photos."""
    from gfm_ros.detect.dataset import Dataset
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.evaluate import evaluate as score

    detector, photos = Detector.load(model, size=size), Dataset(data).photos("val")
    evaluation = score(detector, progress(photos, "Evaluating", len(photos)))
    if as_json:
        print(evaluation.model_dump_json())
    else:
        _show(evaluation)


def _show(evaluation: "Evaluation") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    headings = ("Stage", "Objects", "Precision", "Recall", "F1", "mAP50", "mAP50-95")
    table = Table(*headings, title=f"{evaluation.photos} val photos", box=box.SIMPLE_HEAD)
    for name, each in [*evaluation.stages.items(), ("all", evaluation)]:
        figures = (each.precision, each.recall, each.f1, each.map50, each.map50_95)
        table.add_row(Text(name), str(each.objects), *(f"{figure:.3f}" for figure in figures))
    show(table)
