from aiocl._core.pool.workers import Job

class TransferJob(Job):
    """Until it runs, it can be sent to other memory."""

    source_is_ready: bool
    """Set this if the source is a staged array that has been packed already."""

    def write_packed(self, address: int) -> None:
        """Write there instead, with no gaps between the rows. A few megabytes then run at once."""

    def read_packed(self, address: int) -> None: ...
    def shift(self, target_by: int, source_by: int) -> None: ...

class Copy(TransferJob):
    """Copies `slices` times `rows` runs of `size` bytes between addresses that do not overlap.

    Pitches are (row, slice), in bytes.
    """

    def __init__(
        self,
        target: int,
        source: int,
        size: int,
        rows: int = 1,
        slices: int = 1,
        target_pitches: tuple[int, int] = (0, 0),
        source_pitches: tuple[int, int] = (0, 0),
    ) -> None: ...

class Fill(TransferJob):
    """Repeats `pattern` over `size` bytes, a multiple of its length, in each row as for `Copy`."""

    def __init__(
        self,
        target: int,
        pattern: bytes,
        size: int,
        rows: int = 1,
        slices: int = 1,
        pitches: tuple[int, int] = (0, 0),
    ) -> None: ...
