from aiocl._core.pool.workers import Job

class Copy(Job):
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

class Fill(Job):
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
