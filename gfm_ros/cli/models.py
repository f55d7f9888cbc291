"""`gfm export` and `gfm evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gfm_ros.cli import options
from gfm_ros.cli.console import progress, show
from gfm_ros.core.errors import ConfigError

if TYPE_CHECKING:
    from gfm_ros.evaluation.evaluator import Evaluation


def export(
    model: Annotated[str, Option(help="A shipped model or a .safetensors checkpoint.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    data: Annotated[
        list[Path] | None, Option(metavar="YAML", help="INT8 is calibrated on this data set's training photos.")
    ] = None,
    fp32: Annotated[bool, Option("--fp32", help="Keep full precision; needs no --data.")] = False,
) -> None:
    """Export a checkpoint as an ONNX file that carries its stages, input size and provenance."""
    from gfm_ros.datasets.yolo import Dataset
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
    data: Annotated[Path, Option(metavar="YAML", help="A data set in the YOLO layout.")],
    model: options.Model = None,
    size: options.Size = None,
    conditions: Annotated[
        bool, Option("--conditions", help="Also score under simulated low light, backlight, blur and occlusion.")
    ] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw PR and F1 curves and the confusion matrix (train extra).")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a model on a data set's val photos."""
    from gfm_ros.datasets.yolo import Dataset
    from gfm_ros.detect.detector import Detector
    from gfm_ros.detect.info import locate_model
    from gfm_ros.evaluation.conditions import CONDITIONS
    from gfm_ros.evaluation.evaluator import Evaluator

    if plot and plot.suffix != ".png":
        raise ConfigError(f"--plot must name a .png file, not {plot}.")
    detector, photos = Detector.load(model, size=size), Dataset(data).photos("val")
    trial = Evaluator(detector, progress(photos, "Evaluating", len(photos)))
    evaluation = trial.evaluation()
    evaluation.megabytes = locate_model(model).stat().st_size / 1e6
    for name, condition in CONDITIONS.items() if conditions else ():
        harder = Evaluator(detector, progress(photos, name.capitalize(), len(photos)), condition)
        evaluation.conditions[name] = harder.evaluation().map50
    if plot:
        from gfm_ros.training.plots import plot_scores

        plot_scores(trial, plot)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        show_evaluation(evaluation)


def show_evaluation(evaluation: "Evaluation") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    headings = ("Stage", "Objects", "Precision", "Recall", "F1", "mAP50", "mAP50-95")
    table = Table(*headings, title=f"{evaluation.photos} val photos", box=box.SIMPLE_HEAD)
    for name, each in [*evaluation.stages.items(), ("all", evaluation)]:
        figures = (each.precision, each.recall, each.f1, each.map50, each.map50_95)
        table.add_row(Text(name), str(each.objects), *(f"{figure:.3f}" for figure in figures))
    show(table)
    if evaluation.parameters:
        print(f"{evaluation.parameters:,} parameters, {evaluation.gflops} GFLOPs at 640 px")
    print(f"{evaluation.number_format.upper()}, {evaluation.megabytes:.1f} MB, {evaluation.latency_ms:.1f} ms a photo")
    for name, score in evaluation.conditions.items():
        print(f"mAP50 under simulated {name}: {score:.3f}")
