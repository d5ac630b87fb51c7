from aiocl._core.machine import Watch
from aiocl._core.shadow.report import Report

def overlap(first: bytes, second: bytes) -> tuple[int, int, int] | None:
    """Where the bytes that two sets of ranges share start and end, and how many there are."""

class Written:
    """Which bytes of a buffer something has written."""

    @property
    def missing(self) -> int: ...
    def __init__(self, size: int) -> None: ...
    def mark(self, ranges: bytes) -> None: ...
    def among(self, ranges: bytes) -> bytes: ...

class KernelWatch(Watch):
    """For one launch. Ask for its results once the launch has ended."""

    def __init__(
        self,
        spans: list[tuple[int, int, bool, Written | None, int]],
        write_only: bytes,
        strict: bool,
        limit: int,
    ) -> None:
        """Each span, in order of address: start, size, whether it may be written, what has been
        (None for all), and its place among the arguments.

        `write_only` packs the start and size of such regions; `limit` is for shadow memory.
        """

    @property
    def incomplete(self) -> bool:
        """Whether shadow memory ran out."""

    def footprint(self, index: int) -> tuple[bytes, bytes, bool]:
        """A span's ranges that were read, those that were written, and whether it saw atomics."""

    def variables(self) -> list[tuple[int, int, bytes, bytes]]:
        """For each writable program-scope variable in use: its region, address and ranges."""

    def reports(self) -> list[Report]: ...
