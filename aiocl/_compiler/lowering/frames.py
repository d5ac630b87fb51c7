"""Turns the IR's references to source lines into the bytecode's table of frames."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.code import Frame
from aiocl._compiler.lowering.scopes import Scopes


class Frames:
    """Each frame refers to its caller's, so the table grows no faster than the code."""

    def __init__(self, places: ir.Places, kernel: str, line: str, scopes: Scopes | None) -> None:
        self._places, self._scopes = places, scopes
        self._numbers = {Frame(*(places.find(line) or ("<unknown>", 0)), kernel, -1): 0}
        self._by_reference: dict[str, int] = {}

    def number(self, reference: str) -> int:
        """The index of its frame, or -1 if it leads to no line. The kernel's own line has 0."""
        chain = []
        while reference not in self._by_reference and (place := self._places.find(reference)):
            function, caller = self._places.call_of(reference)
            chain.append((reference, place, function))
            reference = caller
        number = self._by_reference.get(reference, -1)
        for reference, place, function in reversed(chain):
            scope = self._scopes.number(reference) if self._scopes else -1
            frame = Frame(*place, function, number, scope)
            number = self._numbers.setdefault(frame, len(self._numbers))
            self._by_reference[reference] = number
        return number

    def table(self) -> tuple[Frame, ...]:
        return tuple(self._numbers)
