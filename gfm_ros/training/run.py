"""One training run, from labelled photos to a checkpoint."""

import csv
import math
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median_low

import numpy as np
import torch

from gfm_ros.core.capture import content_id
from gfm_ros.core.errors import DatasetError
from gfm_ros.core.version import __version__
from gfm_ros.datasets.yolo import Dataset, LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.info import ModelInfo
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.training.checkpoint import load_checkpoint, retarget, save_checkpoint
from gfm_ros.training.deploy import TorchHead
from gfm_ros.training.layout import load_layout
from gfm_ros.training.loop import Loop, Step
from gfm_ros.training.network import Network
from gfm_ros.training.parallel import process_group
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.samples import Batches

CHECKPOINT, LOG = "model.safetensors", "losses.csv"
MIN_OBJECT_PX, SMALL_OBJECT_PX, MAX_FITTED = 5, 16, 1280


class Run:
    """Iterate over it to train; `checkpoint` exists once the last step is done. Stages are merged by name."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        recipe: Recipe,
        folder: Path,
        start: str | Path | None = None,
        processes: int | None = None,
        rank: int = 0,
    ) -> None:
        """By default there is one process for each GPU."""
        self.folder, self.checkpoint = folder, folder / CHECKPOINT
        self._datasets, self._processes = datasets, processes or max(1, torch.cuda.device_count())
        self._help = partial(_help, datasets, recipe, folder, start, self._processes)
        stages = list(dict.fromkeys(stage for dataset in datasets for stage in dataset.stages))
        splits = [dataset.photos("train") for dataset in datasets]
        photos = [photo for split in splits for photo in split]
        # Reading every photo now reports a damaged one at once, not an hour into the run.
        sizes = [photo.read(1)[1] for photo in photos]
        shares = _object_lengths(photos, sizes)
        self.recipe = recipe = _sized(recipe, shares, median_low(map(max, sizes)))

        torch.manual_seed(recipe.seed)
        parent = None
        if start:
            network, parent = load_checkpoint(start)
            retarget(network, stages)
        else:
            network = Network(load_layout(recipe.layout), stages)

        self._info = ModelInfo(
            stages=tuple(stages),
            size=recipe.size,
            photo_size=median_low(map(max, sizes)),
            object_size=round(float(np.percentile(shares, 95)) * recipe.size, 1),
            box_bins=network.head.reg_max,
            simulated=all(dataset.simulated for dataset in datasets),
            provenance={
                "made_by": f"gfm_ros {__version__}",
                "layout": network.layout.name,
                "data": [
                    {"name": dataset.name, "photos": len(split), "simulated": dataset.simulated}
                    for dataset, split in zip(datasets, splits, strict=True)
                ],
                "recipe": recipe.model_dump(mode="json", exclude={"layout", "pruning", "fit_size"}),
                "start": parent and parent.provenance,
            },
        )
        labels = (photo.labels.tobytes() + photo.boxes.tobytes() for photo in photos)
        fingerprint = content_id(
            self._info.model_dump_json(exclude={"object_size"}), network.layout.model_dump_json(), *labels
        )
        batches = Batches(photos, stages, recipe, part=(rank, self._processes))
        self.loop = Loop(network, batches, folder / "state.safetensors", fingerprint)

    def score(self, network: Network) -> float:
        """mAP50 on val."""
        photos = [photo for dataset in self._datasets for photo in dataset.photos("val")]
        return evaluate(Detector(TorchHead(network, self._info)), photos).map50

    def __iter__(self) -> Iterator[Step]:
        if self.loop.done < self.recipe.steps:
            yield from self._train()
        elif self.checkpoint.exists():
            return
        finished = {"date": date.today().isoformat(), "minutes": round(self.loop.seconds / 60, 1)}
        info = self._info.model_copy(update={"provenance": self._info.provenance | finished})
        save_checkpoint(self.checkpoint, self.loop.result, info)

    def _train(self) -> Iterator[Step]:
        self.folder.mkdir(parents=True, exist_ok=True)
        log = self.folder / LOG
        kept = log.read_text("utf-8").splitlines(True)[: self.loop.done + 1] if self.loop.done and log.exists() else []
        with (
            log.open("w", encoding="utf-8", newline="", buffering=1) as file,
            process_group(self._processes, self._help),
        ):
            file.writelines(kept)
            rows = csv.writer(file, lineterminator="\n")
            for step in self.loop.run(self.score):
                if not file.tell():
                    rows.writerow(["step", *step.losses, "val_map50"])
                rows.writerow([step.number, *(f"{loss:.4f}" for loss in step.losses.values()), step.score])
                yield step


def _object_lengths(photos: Sequence[LabelledPhoto], sizes: Sequence[tuple[int, int]]) -> np.ndarray:
    """As shares of their photo's longer side."""
    pairs = zip(photos, sizes, strict=True)
    return np.concatenate(
        [((each.boxes[:, 2:] - each.boxes[:, :2]) * size).max(axis=1) / max(size) for each, size in pairs]
    )


def _sized(recipe: Recipe, lengths: np.ndarray, photo_size: int) -> Recipe:
    """Settle the input size, and refuse to spend an hour on objects that it makes too small to learn."""
    if recipe.fit_size:
        wanted = min(SMALL_OBJECT_PX / max(np.percentile(lengths, 20), 1e-6), photo_size, MAX_FITTED)
        recipe = recipe.model_copy(update={"size": max(recipe.size, 32 * math.ceil(wanted / 32))})
    if (typical := np.median(lengths) * recipe.size) < MIN_OBJECT_PX:
        raise DatasetError(
            f"With photos scaled to {recipe.size} px, a typical object is {typical:.1f} px long, which is too small to "
            "learn. Cut large photos into tiles with 'gfm dataset', raise --size, or take the photos closer."
        )
    return recipe


def _help(
    datasets: Sequence[Dataset], recipe: Recipe, folder: Path, start: str | Path | None, processes: int, rank: int
) -> None:
    run = Run(datasets, recipe, folder, start, processes, rank)
    deque(run.loop.run(run.score), maxlen=0)
