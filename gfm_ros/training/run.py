"""One training run, from labelled photos to a checkpoint."""

import csv
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import torch

from gfm_ros.core.capture import content_id
from gfm_ros.core.version import __version__
from gfm_ros.datasets.yolo import Dataset, LabelledPhoto
from gfm_ros.detect.detector import Detector
from gfm_ros.detect.info import ModelInfo
from gfm_ros.evaluation.evaluator import evaluate
from gfm_ros.training.checkpoint import load_checkpoint, save_checkpoint
from gfm_ros.training.deploy import TorchHead
from gfm_ros.training.global_settings import seeded
from gfm_ros.training.input_size import ObjectSizes, choose_input_size
from gfm_ros.training.layout import load_layout
from gfm_ros.training.loop import Loop, Step
from gfm_ros.training.network import Network
from gfm_ros.training.parallel import process_group
from gfm_ros.training.recipe import Recipe
from gfm_ros.training.samples import Batches

CHECKPOINT = "model.safetensors"
LOSS_LOG = "losses.csv"
RESUME_STATE = "state.safetensors"


class Run:
    """A training run. Iterate over it to train; the file `checkpoint` exists once the iteration ends.

    Args:
        datasets: The data. Their stages are merged by name.
        recipe: The settings. The attribute `recipe` has the input size that was chosen.
        folder: Gets the checkpoint, the loss log and the resume state. A run that was interrupted there is resumed.
        start: A shipped model or a checkpoint to fine-tune. Without one, the recipe's layout is trained from scratch.
        processes: How many processes train together. The default is one for each GPU, or one on a CPU.
        rank: Which of those processes this is. Rank 0 starts the others.

    Raises:
        DatasetError: A photo or a label is damaged, or the objects are too small to learn.
        ConfigError: The folder holds a run with other data or settings.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        recipe: Recipe,
        folder: Path,
        start: str | Path | None = None,
        processes: int | None = None,
        rank: int = 0,
    ) -> None:
        self.folder = folder
        self.checkpoint = folder / CHECKPOINT
        self._datasets = datasets
        self._processes = processes or max(1, torch.cuda.device_count())
        self._train_other_rank = partial(_train_rank, datasets, recipe, folder, start, self._processes)

        stages = list(dict.fromkeys(stage for dataset in datasets for stage in dataset.stages))
        photos_by_dataset = [dataset.photos("train") for dataset in datasets]
        photos = [photo for dataset_photos in photos_by_dataset for photo in dataset_photos]
        sizes = ObjectSizes.measure(photos)
        self.recipe = recipe.model_copy(update={"size": choose_input_size(recipe, sizes)})

        network, start_info = _initial_network(self.recipe, stages, start)
        self._info = ModelInfo(
            stages=tuple(stages),
            size=self.recipe.size,
            photo_size=sizes.photo_size,
            object_size=round(sizes.large_object_px(self.recipe.size), 1),
            box_bins=network.head.reg_max,
            simulated=all(dataset.simulated for dataset in datasets),
            provenance={
                "made_by": f"gfm_ros {__version__}",
                "layout": network.layout.name,
                "data": [
                    {"name": dataset.name, "photos": len(dataset_photos), "simulated": dataset.simulated}
                    for dataset, dataset_photos in zip(datasets, photos_by_dataset, strict=True)
                ],
                "recipe": self.recipe.model_dump(mode="json", exclude={"layout", "pruning", "fit_size"}),
                "start": start_info.provenance if start_info else None,
            },
        )
        batches = Batches(photos, stages, self.recipe, rank=rank, processes=self._processes)
        self.loop = Loop(network, batches, folder / RESUME_STATE, _fingerprint(self._info, network, photos))

    def score(self, network: Network) -> float:
        """Return a network's mAP50 on the val photos."""
        photos = [photo for dataset in self._datasets for photo in dataset.photos("val")]
        return evaluate(Detector(TorchHead(network, self._info)), photos).map50

    def __iter__(self) -> Iterator[Step]:
        if self.loop.steps_done < self.recipe.steps:
            yield from self._train()
            self._save_checkpoint()
        elif not self.checkpoint.exists():
            self._save_checkpoint()

    def _train(self) -> Iterator[Step]:
        """Take the remaining steps, writing a row of the loss log for each."""
        self.folder.mkdir(parents=True, exist_ok=True)
        earlier_lines = self._log_up_to_resume()
        with (
            (self.folder / LOSS_LOG).open("w", encoding="utf-8", newline="", buffering=1) as file,
            process_group(self._processes, self._train_other_rank),
        ):
            file.writelines(earlier_lines)
            writer = csv.writer(file, lineterminator="\n")
            for step in self.loop.run(self.score):
                if file.tell() == 0:
                    writer.writerow(["step", *step.losses, "val_map50"])
                losses = [f"{loss:.4f}" for loss in step.losses.values()]
                writer.writerow([step.number, *losses, step.score])
                yield step

    def _log_up_to_resume(self) -> list[str]:
        """Return the loss log's header and its rows as far as the saved state. Later steps will be taken again."""
        log = self.folder / LOSS_LOG
        if self.loop.steps_done == 0 or not log.exists():
            return []
        return log.read_text("utf-8").splitlines(keepends=True)[: self.loop.steps_done + 1]

    def _save_checkpoint(self) -> None:
        finished = {"date": date.today().isoformat(), "minutes": round(self.loop.seconds / 60, 1)}
        info = self._info.model_copy(update={"provenance": self._info.provenance | finished})
        save_checkpoint(self.checkpoint, self.loop.result, info)


def _initial_network(
    recipe: Recipe, stages: Sequence[str], start: str | Path | None
) -> tuple[Network, ModelInfo | None]:
    """Return the network to train, and the description of the checkpoint that it came from, if any."""
    with seeded(recipe.seed):
        if not start:
            return Network(load_layout(recipe.layout), stages), None
        network, info = load_checkpoint(start)
        network.retarget(stages)
        return network, info


def _fingerprint(info: ModelInfo, network: Network, photos: Sequence[LabelledPhoto]) -> str:
    """Hash the settings, the layout and the labels, which must all be the same for a run to be resumed."""
    labels = [photo.labels.tobytes() + photo.boxes.tobytes() for photo in photos]
    return content_id(info.model_dump_json(exclude={"object_size"}), network.layout.model_dump_json(), *labels)


def _train_rank(
    datasets: Sequence[Dataset], recipe: Recipe, folder: Path, start: str | Path | None, processes: int, rank: int
) -> None:
    """Train as one of the other processes. Only rank 0 writes files."""
    run = Run(datasets, recipe, folder, start, processes, rank)
    for _ in run.loop.run(run.score):
        pass
