def between(start: int, end: int) -> bytes: ...
def of_region(start: int, region: tuple[int, int, int], pitches: tuple[int, int]) -> bytes:
    """One range for each row, even where rows touch, so that two sides of a copy correspond."""

def bounds(ranges: bytes) -> tuple[int, int]:
    """The start of the first range, and the end of the last."""

def size(ranges: bytes) -> int: ...
def overlap(first: bytes, second: bytes) -> tuple[int, int, int] | None:
    """The start, end and number of the bytes that are in both sets of ranges; None if none is."""

def without(first: bytes, second: bytes) -> bytes:
    """The bytes of `first` that are not in `second`, with ranges that touch joined."""

def whole_pages(ranges: bytes) -> bytes:
    """The pages that lie wholly within one of these ranges of addresses."""
