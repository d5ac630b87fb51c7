"""How the output of one run differs from that of another."""

import itertools
import re
from collections.abc import Sequence, Set

from aiocl._cli.invocation import Outcome

MAX_WIDTH = 70
# Many programs print the driver's version, to which a profile may add this.
_COMPILER_TAG = re.compile(r"\+compiler\.[0-9a-f]{8}")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)


def lines_of(outcome: Outcome) -> list[str]:
    return _COMPILER_TAG.sub("", outcome.output.decode(errors="replace")).splitlines()


def _shape(line: str) -> str:
    """The line with every number replaced by 0."""
    return " ".join(_NUMBER.sub("0", line).split())


def unsteady_shapes(first: Sequence[str], second: Sequence[str]) -> set[str]:
    """The shapes of the lines that differ between two runs under the same profile."""
    return {_shape(line) for line in set(first) ^ set(second)}


def steady_form(lines: Sequence[str], unsteady: Set[str]) -> list[str]:
    """The lines, without the numbers that vary by themselves."""
    return [shape if (shape := _shape(line)) in unsteady else line for line in lines]


def first_difference(expected: Sequence[str], found: Sequence[str], unsteady: Set[str]) -> str:
    for number, (wanted, line) in enumerate(itertools.zip_longest(expected, found), 1):
        if line is None:
            return f"ends before line {number}: {_clipped(wanted)}"
        if wanted is None or (
            line != wanted and not (_shape(line) == _shape(wanted) and _shape(line) in unsteady)
        ):
            # The last line of a traceback is the one that says what happened.
            shown = found[-1] if line.startswith("Traceback (") else line
            return f"line {number}: {_clipped(shown)}"
    return ""


def _clipped(line: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in line[:1000])
    text = text.strip()
    return text if len(text) <= MAX_WIDTH else f"{text[: MAX_WIDTH - 3]}..."
