"""Numbers that the compiler and the interpreter agree on. The build turns them into C enums."""

from enum import IntEnum, IntFlag

TAGGED = 1 << 56
"""Private and local addresses are not the host's: region `n` starts at `tagged_start(n)` for every
work-item, as on a GPU. Pointers into them are then uniform, and their layout is ours to choose."""


def tagged_start(region: int) -> int:
    # Mid-way through the region's 4 GiB, so that an underrun still names it.
    return TAGGED + (region << 32) + (1 << 31)


class Storage(IntEnum):
    """Where a region's bytes are."""

    BUFFER = 0  # a pointer argument
    VALUE = 1  # a struct argument
    VARIABLE = 2  # at program scope
    PRINTED = 3
    LOCAL = 4
    PRIVATE = 5


class Mode(IntFlag):
    """How a memory instruction reads its operands. An atomic's operation is in bits 8 and up."""

    UNSIGNED = 1  # the 32-bit index is zero-extended
    WIDE = 2  # the index has 64 bits, and is in the place of the bias
    REGION_VARIES = 4
    ATOMIC = 8
    PADDING = 16  # a load that may be of a struct's padding, which need not have been written


class FaultKind(IntEnum):
    OUT_OF_BOUNDS = 1
    NULL = 2
    STRAY = 3
    READ_ONLY = 4
    MISALIGNED = 5
    ARRAY_INDEX = 6
    UNREACHABLE = 7
    BARRIER = 8
    OUT_OF_MEMORY = 9


PRINT_CAPACITY = 64 << 20
"""Bytes of printf records that one launch keeps; pages are only committed when written."""
