"""The 2-D similarity transform by which frames are registered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Similarity2D:
    """A rotation, uniform scaling and translation of the plane. The default is the identity.

    Points are complex numbers, x + iy, and `z` maps to `rotation_scale * z + translation`.
    """

    rotation_scale: complex = 1
    """Its magnitude is the scale, and its argument is the angle of rotation."""
    translation: complex = 0

    def __call__(self, points: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """Transform an array of points of any shape."""
        return self.rotation_scale * points + self.translation

    def compose(self, first: "Similarity2D") -> "Similarity2D":
        """Return the transform that applies `first` and then this one."""
        rotation_scale = self.rotation_scale * first.rotation_scale
        translation = self.rotation_scale * first.translation + self.translation
        return Similarity2D(rotation_scale, translation)

    def inverse(self) -> "Similarity2D":
        """Return the transform that undoes this one."""
        return Similarity2D(1 / self.rotation_scale, -self.translation / self.rotation_scale)
