"""Chain runs: train, sparsify, prune and fine-tune. Each has a folder of its own, and a rerun skips what is done."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gfm_ros.datasets.yolo import Dataset
from gfm_ros.training.checkpoint import load_checkpoint, save_checkpoint
from gfm_ros.training.pruning import prune, require_prunable
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.run import Run


def pruning_runs(datasets: Sequence[Dataset], recipe: Recipe, folder: Path, start: str | Path) -> Iterator[Run]:
    """Yield the runs that turn the checkpoint `start` into a pruned one. Finish each before asking for the next."""
    settings, (network, _) = recipe.pruning, load_checkpoint(start)
    require_prunable(network)
    # Each run has a seed of its own, so that it draws other batches.
    if settings.sparse_steps:
        changes = {"steps": settings.sparse_steps, "sparsity": settings.sparsity, "seed": recipe.seed + 500}
        yield (run := Run(datasets, recipe.model_copy(update=changes), folder / "sparse", start))
        start = run.checkpoint

    full = network.gflops()
    for number in range(1, settings.rounds + 1):
        network, info = load_checkpoint(start)
        wanted = full * (1 - settings.flops * number / settings.rounds)
        if network.gflops() > wanted:
            prune(network, 1 - wanted / network.gflops(), settings.importance)
        record = {"importance": settings.importance, "flops_removed": round(1 - network.gflops() / full, 3)}
        pruned = folder / f"tune-{number}" / "pruned.safetensors"
        save_checkpoint(pruned, network, info.model_copy(update={"provenance": info.provenance | {"pruned": record}}))

        changes = {"steps": max(1, settings.tune_steps // settings.rounds), "seed": recipe.seed + 1000 * number}
        yield (run := Run(datasets, recipe.model_copy(update=changes | {"keep_best": True}), pruned.parent, pruned))
        start = run.checkpoint
