"""What the tools for debugging ask of a build."""

from collections.abc import Iterable
from enum import IntFlag
from typing import NamedTuple

from aiocl._model.enums import Scrutiny


class Taps(IntFlag):
    """What the form of a kernel that is built for debugging tells of itself."""

    LINES = 1
    BRANCHES = 2
    STORES = 4
    """To memory, and to the variables that live in registers."""
    NANS = 8
    VARIABLES = 16
    """It keeps a copy of each variable that lives in registers, as a checked kernel does."""


class Form(NamedTuple):
    """What a program's code is made for, besides running."""

    scrutiny: Scrutiny = Scrutiny.PLAIN
    taps: Taps = Taps(0)

    @property
    def is_plain(self) -> bool:
        """Only such code is optimised."""
        return not (self.scrutiny or self.taps)

    @property
    def keeps_variables(self) -> bool:
        return bool(self.scrutiny or self.taps & Taps.VARIABLES)


class Tapping(NamedTuple):
    """Which programs get a form for debugging beside their usual one, and what that tells."""

    taps: Taps = Taps(0)
    kernels: frozenset[str] | None = frozenset()
    """The programs that have one of these get it. None stands for every kernel."""

    def __or__(self, other: "Tapping") -> "Tapping":
        if self.kernels is None or other.kernels is None:
            return Tapping(self.taps | other.taps, None)
        return Tapping(self.taps | other.taps, self.kernels | other.kernels)

    def taps_for(self, kernels: Iterable[str]) -> Taps:
        is_left_out = self.kernels is not None and self.kernels.isdisjoint(kernels)
        return Taps(0) if is_left_out else self.taps


class Coverable(NamedTuple):
    """A line that has code. It may also begin a function, or have a branch with some `ways`."""

    file: str
    line: int
    function: str = ""
    branch: int = 0
    ways: int = 0


PLAIN_FORM, NO_TAPPING = Form(), Tapping()
