"""What a `KernelWatch` says about each problem that it found."""

import enum
from typing import Any, TypedDict


class Problem(enum.IntEnum):
    """The build gives these numbers to the native code."""

    RACE = 1
    UNWRITTEN = 2
    """A remark: the first read by an instruction of bytes of a region that nothing has written."""
    WRITE_ONLY = 3
    """A read of a write-only buffer."""
    LEFT = 4
    """A remark: the first store of an unspecified value to global memory by an instruction."""
    ALERTED = 5
    """The `Alert` in `argument` is true. If it is about an unspecified value, that has `origin`.

    `value` is the alert's other operand.
    """
    FAULTED = 6
    """The launch went on after its `fault`."""
    MISALIGNED = 7
    """The address is no multiple of `value`, or else its variable's alignment, `other_value`."""
    DANGLING = 8
    """An access to a variable whose function has returned."""
    PUNNED = 9
    """A read as the type `value` of bytes that were written as `other_value`; see ACCESS_TYPES."""
    ARGUMENTS_DIFFER = 10
    """Work-items give a call of the whole group `value` and `other_value` for one argument."""
    CALLERS_DIFFER = 11
    """Only `value` of a group's `other_value` work-items call an async copy."""
    NEVER_WAITED = 12
    NO_SUCH_EVENT = 13
    """No pending copy has the event `value`. The group has made `other_value` events so far."""
    ZERO_STRIDE = 14
    NO_SUCH_ITEM = 15
    """A broadcast is from the id `value`, and the group's size is `other_value`."""
    SPIN_LOCK = 16
    """An atomic write ends the spinning of the other work-item, which is in the same group."""
    ALIASED = 17
    """The bytes are also used through `other_region`, and one of the two must be exclusive."""
    BAD_CLUSTER = 18
    """A cluster's size is `value`, and may be up to `other_value`. It is constant if `argument`."""
    UNFENCED = 19
    """A read of a pixel whose writer, in the same group, has had no image fence since."""


Left = tuple[int, bytes, int, tuple[int, int, int]]
"""An origin, the ranges in which a launch has left its values, and the instruction and the
work-item that stored the first of them.
"""


class Report(TypedDict):
    """Each problem uses only some of the fields."""

    problem: int
    """A `Problem`."""
    instruction: int
    earlier: int
    """The instruction that made the other access."""
    region: int
    """An index into the bytecode's regions, or -1 if the memory is in none of them."""
    span: int
    """An index into the spans that the watch was given, or -1."""
    offset: int
    """Of the access, from the start of the span."""
    region_offset: int
    write: bool
    other_write: bool
    other_group: bool
    """Whether the two work-items are in different work-groups."""
    other_sub_group: bool
    """Whether they are in different sub-groups of one, in a kernel to which that matters."""
    by_copy: bool
    """Whether an async copy made the access. `item` is then the first of its group."""
    other_by_copy: bool
    other_pending: bool
    """Whether the other access is by a copy that had not been waited for."""
    narrow: bool
    """Whether both accesses are atomic, so that they race only because of a scope."""
    barrier: int
    """The instruction of a barrier that lay between the accesses but did not order them, or -1."""
    atomic: int
    """The instruction of an atomic whose result may have been meant to order them, or -1."""
    has_acquired: bool
    """Whether the later work-item had acquired something, so that the release is what lacks."""
    note: int
    """The `Note` of the call that is at fault, or of that barrier."""
    argument: int
    """A position among the note's arguments."""
    value: int
    other_value: int
    other_region: int
    origin: int
    fault: dict[str, Any]
    """As `Launch.fault` gives it."""
    values: tuple[tuple[int, int, int], bytes] | None
    """A snapshot of the work-item's variables: its global id, and the data."""
    item: list[int]
    """The work-item's global id."""
    other_item: list[int]
