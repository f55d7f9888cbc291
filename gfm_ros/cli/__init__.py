"""The `gfm` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import os
import sys

import typer

from gfm_ros import __version__
from gfm_ros.cli import detect, doctor, field, labels, live, models, season, simulate, site, train
from gfm_ros.core.errors import GfmError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(simulate.demo, season.survey, season.status, season.report, doctor.doctor),
    *(field.calibrate, field.correct, field.receptive, site.weather, site.notify, detect.detect, live.live),
    *(labels.dataset, train.train, train.prune, train.recipe, models.export, models.evaluate),
):
    app.command()(command)
app.add_typer(simulate.app, name="simulate")


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Tell an orchard which trees are ready, and when."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # Tree names and paths may be in any script, and a detections file is UTF-8 wherever it is written.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except GfmError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {os.fsdecode(error.filename) + ': ' if error.filename else ''}{error.strerror or error}.")
