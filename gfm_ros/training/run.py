"""One training run, from labelled photos to a checkpoint."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median_low

import numpy as np
import torch

from gfm_ros import __version__
from gfm_ros.detect.dataset import Dataset, LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.evaluate import evaluate
from gfm_ros.detect.info import ModelInfo
from gfm_ros.errors import DatasetError
from gfm_ros.ingest.frame import content_id
from gfm_ros.training.checkpoint import load_checkpoint, retarget, save_checkpoint
from gfm_ros.training.deploy import TorchBackend
from gfm_ros.training.layout import load_layout
from gfm_ros.training.loop import Loop, Step
from gfm_ros.training.network import Network
from gfm_ros.training.parallel import process_group
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.samples import Batches

CHECKPOINT, LOG = "model.safetensors", "losses.csv"
MIN_OBJECT_PX = 5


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
        self.folder, self.checkpoint, self.recipe = folder, folder / CHECKPOINT, recipe
        self._datasets, self._processes = datasets, processes or max(1, torch.cuda.device_count())
        self._help = partial(_help, datasets, recipe, folder, start, self._processes)
        stages = list(dict.fromkeys(stage for dataset in datasets for stage in dataset.stages))
        splits = [dataset.photos("train") for dataset in datasets]
        photos = [photo for split in splits for photo in split]
        # Reading every photo now reports a damaged one at once, not an hour into the run.
        sizes = [photo.read(1)[1] for photo in photos]
        _require_visible(photos, sizes, recipe.size)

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
            box_bins=network.head.reg_max,
            simulated=all(dataset.simulated for dataset in datasets),
            provenance={
                "made_by": f"gfm_ros {__version__}",
                "layout": network.layout.name,
                "data": [
                    {"name": dataset.name, "photos": len(split), "simulated": dataset.simulated}
                    for dataset, split in zip(datasets, splits, strict=True)
                ],
                "recipe": recipe.model_dump(mode="json", exclude={"layout", "pruning"}),
                "start": parent and parent.provenance,
            },
        )
        labels = (photo.labels.tobytes() + photo.boxes.tobytes() for photo in photos)
        fingerprint = content_id(self._info.model_dump_json(), network.layout.model_dump_json(), *labels)
        batches = Batches(photos, stages, recipe, part=(rank, self._processes))
        self.loop = Loop(network, batches, folder / "state.safetensors", fingerprint)

    def score(self, network: Network) -> float:
        """mAP50 on val."""
        photos = [photo for dataset in self._datasets for photo in dataset.photos("val")]
        return evaluate(Detector(TorchBackend(network, self._info)), photos).map50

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


def _require_visible(photos: Sequence[LabelledPhoto], sizes: Sequence[tuple[int, int]], size: int) -> None:
    """Refuse to spend an hour on objects that scaling has made too small to learn."""
    lengths = [
        ((photo.boxes[:, 2:] - photo.boxes[:, :2]) * extent).max(axis=1) * size / max(extent)
        for photo, extent in zip(photos, sizes, strict=True)
    ]
    if (typical := np.median(np.concatenate(lengths))) < MIN_OBJECT_PX:
        raise DatasetError(
            f"With photos scaled to {size} px, a typical object is {typical:.1f} px long, which is too small to learn. "
            "Raise --size, in multiples of 32, until it is about 16 px, or take the photos closer."
        )


def _help(
    datasets: Sequence[Dataset], recipe: Recipe, folder: Path, start: str | Path | None, processes: int, rank: int
) -> None:
    run = Run(datasets, recipe, folder, start, processes, rank)
    deque(run.loop.run(run.score), maxlen=0)
