"""Keep recent scenes in memory, and build any other again from its stored frames."""

from collections.abc import Callable, Iterable

from gfm_ros.counting.registration import pose_of
from gfm_ros.counting.scene import Key, Scene
from gfm_ros.counting.views import make_view
from gfm_ros.store.store import Store
from gfm_ros.trees.assignment import TreeAssigner

_MAX_SCENES = 16
"""Enough for several cameras at once, and for the stills that a new one may overlap."""


class SceneCache:
    """Scenes by number. Each is kept with its version, which shows if the store has changed or rolled back since.

    Call its methods inside a write transaction.
    """

    def __init__(self, store: Store, get_assigner: Callable[[], TreeAssigner]) -> None:
        self._store = store
        self._get_assigner = get_assigner
        self._scenes: dict[int, tuple[int, Scene]] = {}
        """Least recently saved first."""

    def get(self, number: int) -> Scene:
        """Return a scene. If it has to be built again, its stored tallies are replaced too."""
        version, scene = self._scenes.get(number, (None, None))
        if scene and version == self._store.scenes.version(number):
            return scene

        scene = Scene(len(self._store.crop.stages))
        for frame in self._store.frames.usable_in(number):
            scene.add(make_view(frame, self._get_assigner()), pose_of(frame))
        self._store.scenes.delete_tallies(number)
        self.save(number, scene, [key for key, tally in scene.tallies.items() if tally.frames or tally.sums.any()])
        return scene

    def take(self, number: int) -> Scene:
        """Return a scene to change. It leaves the cache until it is saved, since saving may fail."""
        scene = self.get(number)
        del self._scenes[number]
        return scene

    def save(self, number: int, scene: Scene, changed: Iterable[Key]) -> None:
        """Store the tallies that have changed, and keep the scene."""
        for tree, day in changed:
            tally = scene.tallies[tree, day]
            self._store.scenes.save_tally(number, tree, day, tally.time, tally.frames, tally.sums)
        self._scenes.pop(number, None)
        self._scenes[number] = self._store.scenes.mark_current(number), scene
        if len(self._scenes) > _MAX_SCENES:
            del self._scenes[next(iter(self._scenes))]
