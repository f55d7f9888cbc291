"""The 2-D similarity transform by which frames are registered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Similarity2D:
    """A turn, zoom and shift of the plane: `z` goes to `turn * z + shift`, with points as x + iy."""

    rotation_scale: complex = 1
    translation: complex = 0

    def __call__(self, points: NDArray[np.complex128]) -> NDArray[np.complex128]:
        return self.rotation_scale * points + self.translation

    def compose(self, first: "Similarity2D") -> "Similarity2D":
        return Similarity2D(
            self.rotation_scale * first.rotation_scale, self.rotation_scale * first.translation + self.translation
        )

    def inverse(self) -> "Similarity2D":
        return Similarity2D(1 / self.rotation_scale, -self.translation / self.rotation_scale)
