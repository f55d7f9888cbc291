"""Turn launch arguments into checked parameters for all four nodes. The launch file and `gfm live` share this."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.schema import validate
from gfm_ros.core.settings import SOURCE_VARIABLE, Settings
from gfm_ros.detect.detector import Detector
from gfm_ros.ingest.sources import Kind, kind_of
from gfm_ros.io.files import public_url
from gfm_ros.io.yaml_files import read_yaml
from gfm_ros.nodes.main import ALL
from gfm_ros.simulate import season
from gfm_ros.store.store import Store, choose_crop


class _Arguments(Settings):
    use_sim_time: bool = False
    """Follow /clock, as for 'ros2 bag play --clock'."""
    namespace: str = ""
    """Put every node and topic under this name, such as one for each drone."""
    role: Literal["all", "drone", "ground"] = "all"
    """drone: only the camera and detector nodes. ground: only the maturity and alert nodes. Default: all."""
    params_file: str = ""
    """A ROS parameter file. Arguments win over it."""


ARGUMENTS = {name: field.description or "" for name, field in _Arguments.model_fields.items()}


@dataclass(frozen=True)
class Plan:
    namespace: str
    parameters: dict[str, Any]
    parts: tuple[str, ...] = ALL


def make_plan(arguments: Mapping[str, Any], scratch: ExitStack) -> Plan:
    """An empty argument is one that was not given. A temporary store lasts as long as `scratch`."""
    given = {name: value for name, value in arguments.items() if value not in {"", None}}
    file = given.get("params_file")
    from_file = _flatten(read_yaml(Path(file).expanduser()), file) if file else {}
    settings = validate(_Arguments, from_file | given, origin=f"The arguments or {file}" if file else "The arguments")
    for name in (settings.namespace, *map(str.strip, settings.drones.split(","))):
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", name, re.ASCII):
            raise ConfigError(f"'{name}' is not a ROS namespace: use letters, digits and underscores.")

    values = settings.model_dump(exclude={"namespace", "params_file", "role"})
    if settings.role == "ground":
        return _ground(settings, values)
    if kind_of(settings.source or ".") is Kind.STREAM and settings.source != public_url(settings.source):
        # Anyone on the DDS domain can read parameters, so a stream's password goes by the environment.
        os.environ[SOURCE_VARIABLE], values["source"] = settings.source, public_url(settings.source)
    if not settings.source:
        values |= {"model": settings.model or season.MODEL, "timezone": settings.timezone or season.TIMEZONE}
    if not settings.source or kind_of(settings.source) in {Kind.FILES, Kind.BAG}:
        values["lossless"] = True

    model = Detector.load(values["model"], backend=settings.backend, device=settings.device).info
    if settings.role == "drone":
        return Plan(settings.namespace, values, ("detector",))
    simulated = model.simulated or not settings.source
    store = Path(settings.store).expanduser() if settings.store else None
    crop = choose_crop(settings.crop, store, model.stages)
    crop.require_model(model.stages)
    if not store and simulated:
        store = Path(scratch.enter_context(TemporaryDirectory(prefix="gfm-simulation-")), "season.db")
    elif not store:
        # The default store is named for the crop, and may hold an edited profile of it.
        store = default_store(crop.name)
        crop = choose_crop(settings.crop, store, model.stages)

    # Starting the store here finds a clash before any node runs, and tells the nodes the crop and the zone.
    trees = None if settings.source else season.SimulatedSeason(seed=settings.seed).tree_list()
    with closing(Store(store, crop=crop, timezone=values["timezone"], trees=trees, simulated=simulated)) as opened:
        return Plan(settings.namespace, values | {"store": str(store), "timezone": str(opened.zone)})


def _ground(settings: _Arguments, values: dict[str, Any]) -> Plan:
    """A ground station need not have the model, so the crop may have to be named."""
    store = Path(settings.store).expanduser() if settings.store else None
    crop = choose_crop(settings.crop, store, Detector.load(settings.model).info.stages if settings.model else ())
    store = store or default_store(crop.name)
    with closing(
        Store(store, crop=choose_crop(settings.crop, store, crop.stages), timezone=settings.timezone)
    ) as opened:
        return Plan(settings.namespace, values | {"store": str(store), "timezone": str(opened.zone)}, ALL[:2])


def default_store(crop: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "gfm_ros" / (re.sub(r"[^\w-]", "_", crop) + ".db")


def _flatten(section: Any, file: str) -> dict[str, Any]:
    """Gather every `ros__parameters` of a parameter file; a name means the same in each node."""
    if not isinstance(section, dict):
        raise ConfigError(f"{file}: parameters belong under a node's name (or '/**'), then 'ros__parameters'.")
    merged: dict[str, Any] = {}
    for key, inner in section.items():
        found = inner if key == "ros__parameters" and isinstance(inner, dict) else _flatten(inner, file)
        for name, value in found.items():
            if merged.setdefault(name, value) != value:
                raise ConfigError(f"{file} sets '{name}' to two different values.")
    return merged
