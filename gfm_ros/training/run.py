"""One training run, from labelled photos to a checkpoint."""

import csv
import hashlib
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from statistics import median_low

import torch

from gfm_ros import __version__
from gfm_ros.detect.dataset import Dataset
from gfm_ros.detect.info import ModelInfo
from gfm_ros.training.checkpoint import load_checkpoint, retarget, save_checkpoint
from gfm_ros.training.layout import load_layout
from gfm_ros.training.loop import Loop, Step
from gfm_ros.training.network import Network
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.samples import Batches


class Run:
    """Iterate over it to train; `checkpoint` exists once the last step is done. Stages are merged by name."""

    def __init__(self, datasets: Sequence[Dataset], recipe: Recipe, folder: Path, *, start: str | None = None) -> None:
        self.checkpoint = folder / "model.safetensors"
        self._folder, self._recipe = folder, recipe
        stages = list(dict.fromkeys(stage for dataset in datasets for stage in dataset.stages))
        splits = [dataset.photos("train") for dataset in datasets]
        photos = [photo for split in splits for photo in split]
        # Reading every photo now reports a damaged one at once, not an hour into the run.
        photo_size = median_low(max(photo.read(1)[1]) for photo in photos)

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
            photo_size=photo_size,
            box_bins=network.layout.box_bins,
            simulated=all(dataset.simulated for dataset in datasets),
            provenance={
                "made_by": f"gfm_ros {__version__}",
                "layout": network.layout.name,
                "data": [
                    {"name": dataset.name, "photos": len(split), "simulated": dataset.simulated}
                    for dataset, split in zip(datasets, splits, strict=True)
                ],
                "recipe": recipe.model_dump(mode="json", exclude={"layout"}),
                "start": parent and parent.provenance,
            },
        )
        fingerprint = hashlib.sha256((self._info.model_dump_json() + network.layout.model_dump_json()).encode())
        for photo in photos:
            fingerprint.update(photo.labels.tobytes() + photo.boxes.tobytes())
        self.loop = Loop(
            network, Batches(photos, stages, recipe), folder / "state.safetensors", fingerprint.hexdigest()
        )

    def __iter__(self) -> Iterator[Step]:
        self._folder.mkdir(parents=True, exist_ok=True)
        log = self._folder / "losses.csv"
        kept = log.read_text("utf-8").splitlines(keepends=True)[: self.loop.done + 1] if self.loop.done else []
        with log.open("w", encoding="utf-8", newline="", buffering=1) as file:
            file.writelines(kept)
            rows = csv.writer(file, lineterminator="\n")
            for step in self.loop:
                if step.number == 1:
                    rows.writerow(["step", *step.losses])
                rows.writerow([step.number, *(f"{loss:.4f}" for loss in step.losses.values())])
                yield step
        finished = {"date": date.today().isoformat(), "minutes": round(self.loop.seconds / 60, 1)}
        info = self._info.model_copy(update={"provenance": self._info.provenance | finished})
        save_checkpoint(self.checkpoint, self.loop.result, info)
