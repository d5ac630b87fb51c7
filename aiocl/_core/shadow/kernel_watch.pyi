from aiocl._core.machine import Watch
from aiocl._core.shadow.report import Report

def overlap(first: bytes, second: bytes) -> tuple[int, int, int] | None:
    """The start, end and number of the bytes that are in both sets of ranges; None if none is."""

class Written:
    """Which bytes of a buffer something has written."""

    @property
    def missing(self) -> int:
        """How many bytes are still unwritten."""
    def __init__(self, size: int) -> None: ...
    def mark(self, ranges: bytes) -> None: ...
    def among(self, ranges: bytes) -> bytes:
        """The parts of `ranges` that have been written."""

class KernelWatch(Watch):
    """Watches one launch. Ask for its results once the launch has ended."""

    def __init__(
        self,
        spans: list[tuple[int, int, bool, Written | None, int]],
        write_only: bytes,
        exclusive: bytes,
        strict: bool,
        limit: int,
    ) -> None:
        """`spans` are the allocations that the launch may use, in order of address.

        Each is its start, its size, whether the launch may write it, which of its bytes are
        written already (None if all are), and its place among the arguments. `write_only` holds
        the start and size, as 64-bit integers, of each region that the kernel must not read.
        `exclusive` is empty, or has a byte for each region that is an argument, which is 1 if the
        argument is `restrict` or `constant`.
        `strict` also reports the races that are usually harmless. `limit` is the most bytes of
        shadow memory to use.
        """

    @property
    def incomplete(self) -> bool:
        """Whether shadow memory ran out."""

    def footprint(self, index: int) -> tuple[bytes, bytes, bool]:
        """A span's ranges that were read, those that were written, and whether it saw atomics."""

    def variables(self) -> list[tuple[int, int, bytes, bytes]]:
        """For each writable program-scope variable in use: its region, address and ranges."""

    def reports(self) -> list[Report]: ...
