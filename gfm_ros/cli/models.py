"""`gfm export` and `gfm evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import gfm_ros
from gfm_ros.cli import options
from gfm_ros.cli.console import print_table, progress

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
    print(gfm_ros.export(model, out, data=data, fp32=fp32))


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
    detector = gfm_ros.Detector.load(model, size=size)
    evaluation = gfm_ros.evaluate(detector, data, conditions=conditions, plot=plot, progress=progress)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        print_evaluation(evaluation)


def print_evaluation(evaluation: "Evaluation") -> None:
    """Print the scores by stage, and the model's cost."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    headings = ("Stage", "Objects", "Precision", "Recall", "F1", "mAP50", "mAP50-95")
    table = Table(*headings, title=f"{evaluation.photos} val photos", box=box.SIMPLE_HEAD)
    for name, scores in [*evaluation.stages.items(), ("all", evaluation)]:
        figures = (scores.precision, scores.recall, scores.f1, scores.map50, scores.map50_95)
        table.add_row(Text(name), str(scores.objects), *(f"{figure:.3f}" for figure in figures))
    print_table(table)
    if evaluation.parameters:
        print(f"{evaluation.parameters:,} parameters, {evaluation.gflops} GFLOPs at 640 px")
    print(f"{evaluation.number_format.upper()}, {evaluation.megabytes:.1f} MB, {evaluation.latency_ms:.1f} ms a photo")
    for name, score in evaluation.conditions.items():
        print(f"mAP50 under simulated {name}: {score:.3f}")
