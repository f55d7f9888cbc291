"""Pictures that are held as a file's bytes, or as pixels."""

from dataclasses import dataclass

from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.io.images import decode_photo, open_photo, upright_extent

SIMULATION_MARK = b"gfm_ros simulation"
"""Rendered JPEGs carry this in their header, so that they are known in a folder, a bag or on a topic."""


@dataclass(frozen=True)
class EncodedPicture:
    """A JPEG, PNG or the like."""

    data: bytes

    @property
    def nbytes(self) -> int:
        return len(self.data)

    @property
    def extent(self) -> tuple[int, int]:
        with open_photo(self.data) as photo:
            return upright_extent(photo)

    @property
    def simulated(self) -> bool:
        return SIMULATION_MARK in self.data[:1024]

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        return decode_photo(self.data, size)


@dataclass(frozen=True, eq=False)
class DecodedPicture:
    """Pixels that are ready."""

    pixels: Pixels
    full: tuple[int, int] | None = None
    """The (width, height) that they were reduced from, if they were."""

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    @property
    def extent(self) -> tuple[int, int]:
        return self.full or (self.pixels.shape[1], self.pixels.shape[0])

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        return self.pixels, self.extent
