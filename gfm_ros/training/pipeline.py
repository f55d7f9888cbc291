"""The runs that prune a trained network: sparse training, then rounds of pruning and fine-tuning.

Each run has a folder of its own, so starting again skips the runs that are finished.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gfm_ros.datasets.yolo import Dataset
from gfm_ros.training.checkpoint import load_checkpoint, save_checkpoint
from gfm_ros.training.pruning import prune, require_prunable
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.run import Run

_SPARSE_SEED_OFFSET = 500
"""Added to the recipe's seed, so that sparse training draws other batches than the first training did."""
_ROUND_SEED_OFFSET = 1000
"""Added once for each round of fine-tuning, for the same reason."""


def pruning_runs(datasets: Sequence[Dataset], recipe: Recipe, folder: Path, start: str | Path) -> Iterator[Run]:
    """Yield the runs that turn the checkpoint `start` into a pruned one. Finish each before asking for the next.

    Raises:
        ConfigError: The network cannot be pruned, or not by as much as the recipe asks.
    """
    settings = recipe.pruning
    network, _ = load_checkpoint(start)
    require_prunable(network)
    checkpoint = start
    if settings.sparse_steps:
        run = Run(datasets, _sparse_recipe(recipe), folder / "sparse", checkpoint)
        yield run
        checkpoint = run.checkpoint

    full_gflops = network.gflops()
    for round_number in range(1, settings.rounds + 1):
        round_folder = folder / f"tune-{round_number}"
        pruned = round_folder / "pruned.safetensors"
        share = settings.flops * round_number / settings.rounds
        _prune_checkpoint(checkpoint, pruned, full_gflops, share, settings.importance)
        run = Run(datasets, _tuning_recipe(recipe, round_number), round_folder, pruned)
        yield run
        checkpoint = run.checkpoint


def _sparse_recipe(recipe: Recipe) -> Recipe:
    changes = {
        "steps": recipe.pruning.sparse_steps,
        "sparsity": recipe.pruning.sparsity,
        "seed": recipe.seed + _SPARSE_SEED_OFFSET,
    }
    return recipe.model_copy(update=changes)


def _tuning_recipe(recipe: Recipe, round_number: int) -> Recipe:
    changes = {
        "steps": max(1, recipe.pruning.tune_steps // recipe.pruning.rounds),
        "seed": recipe.seed + _ROUND_SEED_OFFSET * round_number,
        "keep_best": True,
    }
    return recipe.model_copy(update=changes)


def _prune_checkpoint(source: str | Path, target: Path, full_gflops: float, share: float, importance: str) -> None:
    """Write a copy of a checkpoint from which `share` of `full_gflops` is gone, counting earlier rounds."""
    network, info = load_checkpoint(source)
    gflops = network.gflops()
    wanted_gflops = full_gflops * (1 - share)
    if gflops > wanted_gflops:
        prune(network, 1 - wanted_gflops / gflops, importance)
    record = {"importance": importance, "flops_removed": round(1 - network.gflops() / full_gflops, 3)}
    provenance = info.provenance | {"pruned": record}
    save_checkpoint(target, network, info.model_copy(update={"provenance": provenance}))
