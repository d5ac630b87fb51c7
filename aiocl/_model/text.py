"""Users' text, such as a label or a line of source, as it may be shown."""

import re

# Control codes, line and direction marks, and code points that are not characters.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: object, keep: str = "") -> str:
    """Spells out control characters, so that a user's text cannot steer a terminal or a parser."""
    if (shown := str(text)).isprintable():
        return shown
    return re.sub(_CONTROLS, lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], shown)


def printable_lines(text: object) -> str:
    """As `printable`, for a message that has lines and indents of its own."""
    return printable(text, keep="\n\t")
