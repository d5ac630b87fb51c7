"""How bytecode describes memory, faults and unspecified values.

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


FIRST_KEPT = 1 << 23
"""A variable that lives in registers has the address of a region from this number on. Only the
copies that are kept for reports ever hold such an address."""
UNSET = 0xFFB5A5A5
"""Each word of a slot holds this from a variable's declaration until its first value."""
SNAPSHOT_BYTES = 256
"""How much of a variable in memory a report can show."""


class Storage(IntEnum):
    """Where a region's bytes are."""

    BUFFER = 0  # a pointer argument
    VALUE = 1  # a struct argument
    VARIABLE = 2  # at program scope
    PRINTED = 3  # the records that printf writes
    LOCAL = 4
    PRIVATE = 5


class Mode(IntFlag):
    """How a memory instruction reads its operands. The fields below lie in its higher bits."""

    UNSIGNED = 1  # the 32-bit index is zero-extended
    WIDE = 2  # the index has 64 bits, and is in the place of the bias
    REGION_VARIES = 4  # the region operand is a vector: lanes may point into different regions
    ATOMIC = 8  # the access is atomic
    VOLATILE = 1024
    # Only checked kernels have the rest.
    BLOCK = 16  # the access is a part of the copy of a whole struct or array
    FIRST = 32  # and is its first part, whose first byte cannot be padding
    UNUSED = 64  # nothing uses the value that is loaded, so only its address matters
    HAS_SHADOW = 128  # a `give_shadow` came before; otherwise the value that is stored is specified
    BEFORE_SWAP = 256  # a load that a compare-and-swap of the same region may follow
    PIXEL = 512  # the access is to an image


ALIGNMENT_SHIFT = 12
"""Four bits hold the logarithm of the alignment that the source promises for the address."""
TYPE_SHIFT = 16
"""Four bits hold the type of the access: an index into `ACCESS_TYPES`."""
OPERATION_SHIFT = 20
"""The rest holds an atomic's operation."""
ACCESS_TYPES = ("", "short", "int", "long", "half", "float", "double", "pointer")
"""The first is for an access that may alias any other, as one of a `char` or in a union does."""


class Byte(IntEnum):
    """What it means that a byte of a variable was never written."""

    MEMBER = 0  # it is a part of a value, which is unspecified
    DOUBTFUL = 1  # it may be padding, so it is harmless as long as it is only copied in a block
    PADDING = 2


# In a checked kernel a value may have a *shadow*, which is 0 if the value is specified. Otherwise
# its low byte has a bit for each unspecified byte of the value, and the 16 bits above say where the
# value came from. That *origin* is the sum of a source, a number, and perhaps FIRM.
ORIGIN_SHIFT = 8
MOST_ORIGINS = (1 << 13) - 1
"""The highest number. It stands for all origins that have no number of their own."""
FROM_CODE = 0 << 13
"""The number is a position in the bytecode's `origins`, counted from 1."""
FROM_READ = 1 << 13
"""The number is that of the watch's report about a read of unwritten memory."""
FROM_EARLIER = 2 << 13
"""An earlier launch stored the value. The number is one that the watch was given for it."""
FIRM = 1 << 15
"""The bytes are known not to be padding."""


class Cause(IntEnum):
    """Why a value is unspecified, if it does not come from memory."""

    UNSET = 1  # a variable that has no value yet
    NO_RETURN = 2
    CONSTANT = 3  # an expression that the compiler found to have no value
    DIVISION = 4
    CONVERSION = 5
    # The library gives these to `__aiocl_unspecified_if`, and primitives.h repeats their numbers.
    MUL24 = 6
    CLAMP = 7
    SMOOTHSTEP = 8
    BITFIELD = 9
    NO_SUCH_LANE = 10  # a sub-group local id that is past the end of the sub-group
    INACTIVE_LANE = 11
    EMPTY_BALLOT = 12
    # These count only in a strict check, since devices mostly agree on the value.
    MIN_MAX = 32
    MIX = 33


class Alert(IntEnum):
    """What an `alert` instruction tells the watch of the lanes in which its operand is not 0."""

    # The operand is the shadow of a value that is used for one of these.
    BRANCH = 1
    ADDRESS = 2
    PRINT = 3
    CALL = 4  # an argument of a barrier, a fence or an async copy
    # The operand is the outcome of a test.
    OVERFLOW = 5
    INDEX = 6  # of an array; the instruction's other operand is that index
    ENDED = 7  # the variable that is accessed belongs to a function that has returned
    IMAGE = 8  # the test is an `ImageProblem` in an origin's place; the other operand has details


FAR_BIT = 62
"""A kernel that goes on after a bad index adds this bit to the address, which no memory has."""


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
    DECLARED = 14  # the private variable with this address and size has no value yet
    ENDED = 15  # its function returns
    CLUSTER = 16  # the size that a clustered function of a sub-group is given
    # The watch reads the rest for each sub-group by itself.
    SUB_GROUP_BARRIER = 32
    SUB_GROUP_BROADCAST = 33
    NON_UNIFORM_BROADCAST = 34
    INVERSE_BALLOT = 35
    ROTATE = 36


class Tap(IntEnum):
    """What a `tap` instruction says of the active lanes in which its test is not 0."""

    STEP = 1  # they begin a line
    CALL = 2  # they have entered a function, whose arguments are set
    ARM = 3  # they take one way of a branch
    STORE = 4  # they have stored a value, or assigned it to a variable in registers
    NAN = 5  # a result is NaN; the test is 2 if no operand was, and otherwise 1


class Reason(IntEnum):
    """Why a launch has stopped for a prompt."""

    POINT = 1
    INTERRUPTED = 2
    FAULT = 3
    REPORT = 4  # The watch has made one, which may be a finding.
    LEFT = 5  # It has stored an unspecified value, which is a finding only if that is used.
    GROUP_ENDED = 6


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
    SUB_GROUP = 10  # only a part of a sub-group reached a function that all of it must reach


PRINT_CAPACITY = 64 << 20
"""Bytes of printf records that one launch keeps; pages are only committed when written."""
