"""Pictures that are held as a file's bytes, or as pixels."""

from dataclasses import dataclass

from gfm_ros.core.frame import MinSide, Pixels
from gfm_ros.io.images import decode_photo, open_photo, upright_extent

SIMULATION_MARK = b"gfm_ros simulation"
"""Rendered JPEGs carry this in their header, so that they are recognised in a folder, in a bag or on a topic."""
_HEADER_BYTES = 1024
"""How much of a file's start is searched for the mark, which saves scanning every photo whole."""


@dataclass(frozen=True)
class EncodedPicture:
    """A `Picture` that is the content of an image file, such as a JPEG or PNG."""

    data: bytes

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return len(self.data)

    @property
    def extent(self) -> tuple[int, int]:
        """The upright (width, height), read from the header."""
        with open_photo(self.data) as photo:
            return upright_extent(photo)

    @property
    def simulated(self) -> bool:
        """Whether the simulator rendered it."""
        return SIMULATION_MARK in self.data[:_HEADER_BYTES]

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        """Return upright pixels, perhaps reduced to no less than `size`, and the full extent."""
        return decode_photo(self.data, size)


@dataclass(frozen=True, eq=False)
class DecodedPicture:
    """A `Picture` that is upright BGR pixels already."""

    pixels: Pixels
    full: tuple[int, int] | None = None
    """The (width, height) that they were reduced from, if they were."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.pixels.nbytes

    @property
    def extent(self) -> tuple[int, int]:
        """The (width, height) before any reduction."""
        return self.full or (self.pixels.shape[1], self.pixels.shape[0])

    def decode(self, size: MinSide = None) -> tuple[Pixels, tuple[int, int]]:
        """Return the pixels as they are, and the full extent."""
        return self.pixels, self.extent
