"""`gfm dataset`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import print_note, progress
from gfm_ros.core.errors import ConfigError


def dataset(
    sources: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Photos, with X-AnyLabeling, LabelMe, YOLO, VOC or COCO labels.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the data set, or any for --suggest.")],
    crop: Annotated[str | None, Option(help="Allow only this crop's stages, in English or Chinese.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Call a class by another name. Repeatable.")
    ] = None,
    val: Annotated[float, Option(min=0.01, max=0.5, help="The share of photos to hold back for scoring.")] = 0.2,
    suggest: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Instead, copy the N photos most worth labelling, with --model's guesses."),
    ] = None,
    model: options.Model = None,
) -> None:
    """Make a data set from labelled photos, or pick the photos to label next. The originals are never changed."""
    from gfm_ros import make_dataset, suggest_photos

    if suggest:
        for path in suggest_photos(sources, out, suggest, model=model, progress=progress):
            print(path)
        print_note(f"Open {out} in X-AnyLabeling" + (", and correct the model's guesses." if model else "."))
        return
    pairs = [text.partition("=") for text in rename or ()]
    if model or not all(separator for _, separator, _ in pairs):
        raise ConfigError("--model goes with --suggest, and --rename takes OLD=NEW.")
    new_names = {old.strip(): new.strip() for old, _, new in pairs}
    print(make_dataset(sources, out, crop=crop, rename=new_names, val=val, progress=progress))
