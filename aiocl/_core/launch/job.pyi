from collections.abc import Sequence
from typing import Any

from aiocl._core.machine import Listener, Watch
from aiocl._core.pool import Job

_Region = tuple[int, int, bool, int]  # address, size, whether it is writable, shift
_Triple = tuple[int, int, int]

class Routine:
    """A `Bytecode`, verified and linked for batches of up to `lanes`, a multiple of 32."""

    def __init__(self, code: object, lanes: int, variables: Sequence[_Region]) -> None: ...

FUSES_MAD: bool
"""Whether the handlers round `mad` only once. Native code must do the same."""

class Alarm:
    """Workers can ring it without the GIL. Each ring ends one wait, and so may a signal."""

    def ring(self) -> None: ...
    def wait(self) -> None: ...

class Tiers:
    """The interpreter, and up to two forms of native code, for the launches of one `Bytecode`."""

    def __init__(self, alarm: Alarm) -> None: ...
    @property
    def spent_ns(self) -> int:
        """The time that all strands of those launches have taken."""
    def ring_at(self, spent_ns: int) -> None:
        """Ring the alarm once, when a slice ends with that much time spent."""
    def add(self, code: object, is_forced: bool = False) -> None:
        """Load a `NativeCode`, even while launches run. If it is forced, no other tier is used."""

class Launch(Job):
    details: Any
    """Whatever the creator of the launch wants to keep with it."""

    def __init__(
        self,
        routine: Routine,
        shape: tuple[_Triple, _Triple, _Triple],
        sub_group_size: int,
        offset: Sequence[int],
        arguments: Sequence[bytes | tuple[int, _Region | None] | int],
        others: Sequence[_Region],
    ) -> None:
        """`shape` is the global size, the local size, and the size of a batch along each axis.

        An argument is a value's bytes, a pointer with its region, or a size of local memory.
        `others` is what else the kernel's pointers may lead to, sorted by address.
        """

    def print_into(self, region: _Region) -> None:
        """Give `printf` the memory for its records."""
    def use_tiers(self, tiers: Tiers) -> None: ...
    def shuffle(self, step: int, start: int) -> None:
        """Run batch `(n * step + start) % batch_count` as the nth."""
    def part_sub_groups(self) -> None:
        """Run sub-groups one at a time, if the kernel has a barrier for them."""
    def attach(self, watch: Watch) -> None: ...
    def listen(self, listener: Listener) -> None: ...
    @property
    def listener(self) -> Listener | None: ...
    def count_instructions(self) -> None: ...
    @property
    def batch_count(self) -> int: ...
    @property
    def native_batches(self) -> int:
        """How many batches the strands that have ended ran, or finished, in native code."""
    @property
    def counts(self) -> list[int]:
        """How many work-items ran each instruction, after `count_instructions`."""
    @property
    def position(self) -> int:
        """An instruction that the launch was at lately."""
    @property
    def fault(self) -> dict[str, Any] | None:
        """The first fault, if there was one, with the fields of `Fault` in machine/state.pxd.

        Its `values` are a snapshot's work-item and data, or None.
        """
