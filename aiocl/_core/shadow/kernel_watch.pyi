from aiocl._core.machine import Watch
from aiocl._core.shadow.report import Left, Report
from aiocl._core.shadow.watched import Watched

def poison(start: int, size: int) -> None:
    """Fill new SVM with a pattern, by which to tell later whether the host has written to it."""

def pages_written_by_host(start: int, poisoned: int, low: int, high: int) -> bytes:
    """The pages between two offsets in which that pattern has changed."""

class ByteSet:
    """Some of the bytes of a buffer. At first it has none."""

    @property
    def size(self) -> int: ...
    @property
    def count(self) -> int: ...
    def __init__(self, size: int) -> None: ...
    def add(self, ranges: bytes) -> None: ...
    def remove(self, ranges: bytes) -> None: ...
    def among(self, ranges: bytes, moved_to: bytes | None = None) -> bytes:
        """Its bytes within `ranges`, or where they land if each range is moved."""

    def lacks(self, ranges: bytes, moved_to: bytes | None = None) -> bytes:
        """The same for the bytes that it does not have."""

class KernelWatch(Watch):
    """Watches one launch. Ask for its results once the launch has ended."""

    def __init__(
        self,
        spans: list[Watched],
        write_only: bytes,
        exclusive: bytes,
        strict: bool,
        tolerated: int,
        limit: int,
        lane_by_lane: bool,
    ) -> None:
        """`spans` are the allocations that the launch may use, in order of address.

        `write_only` holds the start and size, as 64-bit integers, of each region that the kernel
        must not read. `exclusive` is empty, or has a byte for each region that is an argument,
        which is 1 if the argument is `restrict` or `constant`. `strict` also reports what is
        usually harmless. `tolerated` has a bit for each `FaultKind` after which the launch goes
        on. `limit` is the most bytes of shadow memory to use. `lane_by_lane` puts every access
        through all the rules, which is slower and must find the same.
        """

    @property
    def incomplete(self) -> bool:
        """Whether shadow memory ran out."""

    def footprint(self, index: int) -> tuple[bytes, bytes, list[Left], bool]:
        """A span's ranges that were read and those that were written, and whether it saw atomics.

        Before that last come the unspecified values among what was written.
        """

    def variables(self) -> list[tuple[int, int, bytes, bytes, list[Left]]]:
        """For each writable program-scope variable in use: its region, address and ranges."""

    def reports(self) -> dict[int, Report]:
        """Each by its number, which is a part of any origin that refers to it."""
