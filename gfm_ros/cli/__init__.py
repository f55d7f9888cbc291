"""The `gfm` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import io
import os
import sys

import typer

from gfm_ros import __version__
from gfm_ros.cli import datasets, detect, doctor, field, live, models, season, simulate, site, train
from gfm_ros.cli.console import show_log
from gfm_ros.core.errors import GfmError

_COMMANDS = (
    simulate.demo,
    season.survey,
    season.status,
    season.report,
    doctor.doctor,
    field.calibrate,
    field.correct,
    field.receptive,
    site.weather,
    site.notify,
    detect.detect,
    live.live,
    datasets.dataset,
    train.train,
    train.prune,
    train.recipe,
    models.export,
    models.evaluate,
)
"""In the order of `--help`."""

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(simulate.app, name="simulate")


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Tell an orchard which trees are ready, and when."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    """Run the command line. An error that the user can put right ends it with one line and the status 1."""
    # Tree names and paths may be in any script, and a detections file is UTF-8 wherever it is written.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    show_log()
    try:
        app()
    except GfmError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        path = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        sys.exit(f"Error: {path}{error.strerror or error}.")
