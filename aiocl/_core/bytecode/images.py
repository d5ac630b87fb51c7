"""What a kernel is told of each of its images, and what it tells the checks of their misuse.

The built-ins in the compiler's library/image.h repeat the numbers here.
"""

from enum import IntEnum
from typing import NamedTuple

Four = tuple[int, ...]


class Encoding(IntEnum):
    """How a channel's bits stand for its value."""

    UNORM = 0
    SRGB = 1
    SNORM = 2
    HALF = 3
    FLOAT = 4
    SIGNED = 5
    UNSIGNED = 6


class ImageDescription(NamedTuple):
    """A launch gets this as a hidden argument for each image, in 32-bit fields."""

    parameter: int
    """The image's position among the kernel's parameters, for messages."""
    sizes: tuple[int, int, int]
    steps: tuple[int, int, int]
    """The bytes from one pixel to the next, along each axis."""
    order: int
    type: int
    encoding: Encoding
    unit: int
    """The bytes of one load or store."""
    is_one_unit: bool
    """Whether that is a whole pixel. Otherwise it is one channel."""
    positions: Four
    """The bit of a pixel at which red, green, blue and alpha start."""
    read_masks: Four
    """A 1 for each bit of a channel's value. A channel that the format lacks has none."""
    written_masks: Four


IMAGE_FIELDS = 24


class ImageProblem(IntEnum):
    """What an `Alert.IMAGE` is about."""

    OUTSIDE = 1  # a read whose sampler has no addressing mode
    OUTSIDE_UNSAMPLED = 2
    NOT_FINITE = 3
    # The value of these is the sampler.
    INTEGER_COORDINATES = 4
    REPEAT_UNNORMALIZED = 5
    INTEGERS_FILTERED = 6
    # The image does not hold what the built-in takes it for.
    AS_FLOATS = 7
    AS_HALVES = 8
    AS_SIGNED = 9
    AS_UNSIGNED = 10
    BAD_SAMPLER = 11


class ImageDetails(NamedTuple):
    """The value of an `Alert.IMAGE`. A write outside an image has one too, as its offset."""

    parameter: int
    axis: int
    value: int
    """A coordinate, unless the problem says otherwise."""

    @classmethod
    def unpack(cls, packed: int) -> "ImageDetails":
        return cls(packed >> 40, packed >> 32 & 0xFF, (packed + 2**31) % 2**32 - 2**31)
