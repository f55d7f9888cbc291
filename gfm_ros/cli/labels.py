"""`gfm dataset`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gfm_ros.cli import options
from gfm_ros.cli.console import new_folder, print_note, progress
from gfm_ros.core.errors import ConfigError, DatasetError

if TYPE_CHECKING:
    from gfm_ros.datasets.collection import PhotoCollection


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
    from gfm_ros.datasets.build import name_classes, write_dataset
    from gfm_ros.datasets.collection import collect
    from gfm_ros.datasets.split import choose_val
    from gfm_ros.io.config import load_crop

    if suggest:
        _suggest(collect([*sources, *[out] * out.is_dir()]), suggest, model, out)
        return
    if model or not all("=" in each for each in rename or ()):
        raise ConfigError("--model goes with --suggest, and --rename takes OLD=NEW.")
    found, folder = collect(sources), new_folder(out)
    renames = {old.strip(): new.strip() for old, _, new in (each.partition("=") for each in rename or ())}
    classes = name_classes(found, load_crop(crop).stages if crop else (), renames)
    found.problems += [(photo.path, "has no labels") for photo in found.unlabelled]
    try:
        if sum(bool(photo.names) for photo in found.labelled) < 2:
            raise DatasetError("It takes at least two photos with labelled objects, and about 50 for a useful model.")
        held, method = choose_val(found.labelled, val)
        images = sum(progress(write_dataset(found, classes, held, folder), "Writing", len(found.labelled)))
    finally:
        for path, problem in found.problems:
            print_note(f"Left out {path}: {problem}.")
    print_note(f"{len(found.labelled)} photos gave {images} images. {len(held)} went to val, {method}.")
    for name, photos in (("train", set(found.labelled) - held), ("val", held)):
        counts = Counter(each for photo in photos for each in photo.names)
        print_note(f"{name}: {', '.join(f'{counts[each]} {each}' for each in classes)}")
    print(folder / "data.yaml")


def _suggest(found: "PhotoCollection", count: int, model: str | None, out: Path) -> None:
    from gfm_ros.core.settings import DEFAULT_CONFIDENCE
    from gfm_ros.datasets import suggest
    from gfm_ros.detect.detector import Detector

    detector = Detector.load(model, confidence=suggest.SUGGEST_CONFIDENCE, throughput=False) if model else None
    candidates = suggest.consider(progress(found.unlabelled, "Looking", len(found.unlabelled)), detector)
    if not (chosen := suggest.pick(candidates, suggest.consider(found.labelled, None), count)):
        raise DatasetError("There is no sharp photo left without labels.")
    for candidate in chosen:
        print(suggest.write_suggestion(candidate, out, DEFAULT_CONFIDENCE if detector else None))
    print_note(f"Open {out} in X-AnyLabeling" + (", and correct the model's guesses." if detector else "."))
