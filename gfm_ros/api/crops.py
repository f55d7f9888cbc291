"""Choose a season's crop when the user may not have named one."""

from collections.abc import Collection
from pathlib import Path

from gfm_ros.core.crop import Crop
from gfm_ros.io.config import load_crop, shipped_crop_with
from gfm_ros.store.store import crop_in


def choose_crop(named: str | None, store: Path | None, stages: Collection[str]) -> Crop:
    """Return the crop that was named; else the store's; else the shipped one that has these stages.

    Raises:
        ConfigError: The named profile cannot be read, or no shipped one has the stages.
    """
    if named:
        return load_crop(named)
    stored = crop_in(store) if store else None
    return stored or shipped_crop_with(stages)
