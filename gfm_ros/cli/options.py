"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="Photos, folders, videos or bags.")]
Model = Annotated[str | None, Option(help="A shipped model (strawberry, torreya-sim) or an ONNX file.")]
Size = Annotated[
    int | None, Option(min=32, max=4096, metavar="PX", help="Scale each frame to this longer side, not the model's.")
]
BagTopic = Annotated[str, Option(help="The image topic to read from a bag that has several.", show_default=False)]
StorePath = Annotated[Path, Option("--store", help="The season store, a SQLite file.")]
CropName = Annotated[
    str | None, Option(help="A shipped crop or a YAML profile. Default: the store's, or the one that fits the model.")
]
Trees = Annotated[Path | None, Option(help="A CSV tree list. Only names on it count as trees.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, help="Chooses the simulated orchard.")]
Day = Annotated[str | None, Option(metavar="DAY", help="The day (YYYY-MM-DD) of frames that carry no capture time.")]
Zone = Annotated[
    str | None, Option(metavar="ZONE", help="Such as Asia/Shanghai. Default: the store's, or this machine's.")
]
