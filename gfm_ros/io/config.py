"""Read the files that configure a season: crop profiles, camera rigs and sites."""

from collections.abc import Collection
from pathlib import Path

import yaml

from gfm_ros.core.crop import Crop
from gfm_ros.core.errors import ConfigError
from gfm_ros.core.settings import Rig
from gfm_ros.core.site import Site
from gfm_ros.io.resources import locate, shipped_names
from gfm_ros.io.yaml_files import load_yaml

DEFAULT_CROP = "torreya"

_FOLDER = "config/crops"


def load_crop(name_or_path: str | Path) -> Crop:
    """Read a shipped profile or a YAML file."""
    return load_yaml(Crop, locate(name_or_path, folder=_FOLDER, suffix=".yaml", kind="crop"))


def shipped_crop_with(stages: Collection[str]) -> Crop:
    """Find the shipped profile that has these stages, trying the default first."""
    for name in (DEFAULT_CROP, *shipped_names(_FOLDER, ".yaml")):
        if set(stages) <= set((crop := load_crop(name)).stages):
            return crop
    raise ConfigError(f"No shipped crop has the stages {', '.join(stages)}: name a profile with --crop (crop:=).")


def draft_profile(name: str, stages: Collection[str]) -> str:
    """A profile for a new model, refused until the user has finished it: label order says nothing of ripening."""
    values = {"draft": True, "name": name, "stages": list(stages), "target": ""}
    guide = "# Put the stages in ripening order, set the target to the one at which you act, and delete 'draft'.\n"
    return guide + yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def load_rig(path: Path | None, bag_topic: str = "") -> Rig:
    rig = load_yaml(Rig, path) if path else Rig()
    return rig.model_copy(update={"bag_topic": bag_topic or rig.bag_topic})


def load_site(path: Path | str | None) -> Site:
    if not path:
        return Site()
    site = load_yaml(Site, path := Path(path).expanduser())
    return site.model_copy(update={"station": site.station and path.parent / site.station.expanduser()})
