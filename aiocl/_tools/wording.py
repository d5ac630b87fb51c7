"""Small pieces of text that the formats share."""

import re
from collections.abc import Sequence

# Control codes, line and direction marks, and code points that are not characters.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= size:
            value = nanoseconds / size
            return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
    return f"{nanoseconds:.0f} ns"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str, keep: str = "\n") -> str:
    """Spells out control characters, so that a user's text cannot steer a terminal or a parser."""
    return _CONTROLS.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """`alignment` has a "<" or a ">" for each column."""
    cells = [[printable(cell, keep="") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignment, widths, strict=True)]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in cells]
