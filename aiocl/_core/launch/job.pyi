from collections.abc import Sequence
from typing import Any

from aiocl._core.machine import Listener, Watch
from aiocl._core.pool import Job

_Region = tuple[int, int, bool, int]  # address, size, whether it is writable, shift
_Triple = tuple[int, int, int]

class Routine:
    """A `Bytecode`, verified and linked for batches of up to `lanes`, a multiple of 32."""

    def __init__(self, code: object, lanes: int, variables: Sequence[_Region]) -> None: ...

class Launch(Job):
    details: Any
    """Whatever the creator of the launch wants to keep with it. The native code ignores it."""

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
