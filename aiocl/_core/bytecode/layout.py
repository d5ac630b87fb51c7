"""How bytecode describes memory and faults.

A *region* is a range of memory that a kernel may use, such as a buffer argument or a local array.
The build turns the enums here into C constants (`Storage.LOCAL` becomes `STORAGE_LOCAL`). It loads
this file as a script, so the file imports nothing from the package.
"""

from enum import IntEnum, IntFlag

TAGGED = 1 << 56
"""The bit that marks a private or local address. These are not host addresses: region `n` starts at
`tagged_start(n)` for every work-item, as on a GPU. So pointers into such a region are uniform, and
the interpreter is free to lay out its bytes as it likes."""


def tagged_start(region: int) -> int:
    # Each region has 4 GiB of addresses, and starts in the middle of them. So an address a little
    # before its start still tells which region was meant.
    return TAGGED + (region << 32) + (1 << 31)


class Storage(IntEnum):
    """Where a region's bytes are."""

    BUFFER = 0  # a pointer argument
    VALUE = 1  # a struct argument
    VARIABLE = 2  # at program scope
    PRINTED = 3  # the records that printf writes
    LOCAL = 4
    PRIVATE = 5


class Mode(IntFlag):
    """How a memory instruction reads its operands. An atomic's operation is in bits 8 and up."""

    UNSIGNED = 1  # the 32-bit index is zero-extended
    WIDE = 2  # the index has 64 bits, and is in the place of the bias
    REGION_VARIES = 4  # the region operand is a vector: lanes may point into different regions
    ATOMIC = 8  # the access is atomic
    PADDING = 16  # a load that may be of a struct's padding, which need not have been written


class Note(IntEnum):
    """What a `note` instruction tells the watch. Only checked kernels have these instructions.

    Most come from the built-in functions, and their arguments are those of `__aiocl_note_*` in the
    library's primitives.h. Every `barrier` instruction follows a note that says what it is for.
    """

    BARRIER = 1
    LEGACY_BARRIER = 2  # one that names no scope, as in OpenCL C 1.x
    FENCE = 3
    LEGACY_FENCE = 4
    ORDER = 5  # of the next atomic, which is otherwise relaxed and has the device as its scope
    RESULT_USED = 6  # of the next atomic; the argument is whether a loop waits for that result
    COLLECTIVE = 7
    BROADCAST = 8
    COPY_IN = 9  # an async copy to local memory; the note's result is its event
    COPY_OUT = 10
    COPIED = 11  # the accesses since one of those two were the copy's
    WAIT = 12
    EVENT = 13  # one that is in the list of that wait


class FaultKind(IntEnum):
    """Why a kernel was stopped."""

    OUT_OF_BOUNDS = 1
    NULL = 2
    STRAY = 3  # an address that lies in no region
    READ_ONLY = 4
    MISALIGNED = 5
    ARRAY_INDEX = 6
    UNREACHABLE = 7
    BARRIER = 8  # only a part of a work-group reached it
    OUT_OF_MEMORY = 9


PRINT_CAPACITY = 64 << 20
"""Bytes of printf records that one launch keeps; pages are only committed when written."""
