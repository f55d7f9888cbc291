"""Recipes: the settings with which a network is trained and pruned."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from gfm_ros.core.schema import StrictModel, validate
from gfm_ros.detect.info import MAX_SIZE
from gfm_ros.io.resources import locate
from gfm_ros.io.yaml_files import load_yaml

BoxLoss = Literal["ciou", "wiou-v1", "wiou-v2", "wiou-v3"]


class Augmentation(StrictModel):
    """Random changes to each training sample."""

    mosaic: float = Field(0.7, ge=0, le=1)
    """Share of samples that are put together from four photos."""
    on_object: float = Field(0.6, ge=0, le=1)
    """Share of crops placed so that they show an object."""
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.6)
    """The least and greatest scale of a crop, relative to the photo at the recipe's `size`."""
    turn: float = Field(0.25, ge=0, le=1)
    """Share of crops rotated by a multiple of 90 degrees. Besides this, half of all crops are mirrored."""
    hue: float = Field(4.0, ge=0, le=180)
    """Largest shift in degrees. Colour tells the stages apart, so this stays small."""
    saturation: float = Field(0.4, ge=0, lt=1)
    """Largest change either way, as a share of the saturation."""
    brightness: float = Field(0.4, ge=0, lt=1)
    """Largest change either way, as a share of the brightness."""
    blur: float = Field(0.1, ge=0, le=1)
    """Share of samples that are blurred."""
    salt_and_pepper: float = Field(0.0, ge=0, le=1)
    """Share of samples in which up to 2% of the pixels turn black or white."""
    occlusion: float = Field(0.0, ge=0, le=1)
    """Share of objects that get a patch over up to a third of their box."""


class Pruning(StrictModel):
    """What `gfm recipe` and `gfm prune` do with a trained network."""

    sparsity: float = Field(0.01, ge=0)
    """The weight of the L1 penalty on batch normalisation's scales during sparse training."""
    sparse_steps: NonNegativeInt = 400
    """Steps of sparse training before any channel is removed; 0 skips it."""
    importance: Literal["bn-scale", "lamp", "magnitude"] = "bn-scale"
    """The criterion by which channels are ranked."""
    flops: float = Field(0.51, gt=0, lt=1)
    """The share of FLOPs to remove."""
    rounds: PositiveInt = 1
    """Prune in this many equal rounds, fine-tuning after each."""
    tune_steps: PositiveInt = 1200
    """Fine-tuning steps, shared among the rounds."""


class Recipe(StrictModel):
    """The settings of one training run."""

    layout: str = "edge"
    """A shipped name or a file; a run that starts from a checkpoint keeps that checkpoint's."""
    size: int = Field(416, ge=64, le=MAX_SIZE, multiple_of=32)
    """The longer side of a photo as the model sees it."""
    fit_size: bool = False
    """Raise `size` until the smaller objects are large enough to learn."""
    window: int = Field(320, ge=64, multiple_of=32)
    """The side of the square crops trained on. Cost follows this, not `size`."""
    steps: PositiveInt = 1500
    """Optimiser steps, of one batch each."""
    batch: int = Field(16, ge=2)
    """Samples in a batch, over all GPUs together."""
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 0.003
    """The peak of the schedule."""
    weight_decay: float = Field(0.05, ge=0)
    box_loss: BoxLoss = "ciou"
    nwd: float = Field(0.0, ge=0, le=1)
    """The share of the box loss that is normalised Wasserstein distance (NWD)."""
    sparsity: float = Field(0.0, ge=0)
    """The weight of an L1 penalty on batch normalisation's scales, in this run."""
    keep_best: bool = False
    """End with the weights that scored best in ten validations, and not with the last."""
    seed: int = Field(0, ge=0)
    augmentation: Augmentation = Augmentation()
    pruning: Pruning = Pruning()


def load_recipe(name_or_path: str | Path, **changes: object) -> Recipe:
    """Read a shipped recipe or a YAML file.

    Args:
        name_or_path: The recipe.
        changes: Values that replace the recipe's, unless they are None. A key of `Pruning` is set there. Giving a
            `size` turns `fit_size` off.

    Raises:
        ConfigError: The recipe or a change is wrong.
    """
    path = locate(name_or_path, folder="config/recipes", suffix=".yaml", kind="recipe")
    values = load_yaml(Recipe, path).model_dump()
    for name, value in changes.items():
        if value is None:
            continue
        if name in Pruning.model_fields:
            values["pruning"][name] = value
        else:
            values[name] = value
        if name == "size":
            values["fit_size"] = False
    return validate(Recipe, values, origin="The options")
