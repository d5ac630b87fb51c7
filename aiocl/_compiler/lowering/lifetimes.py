"""What a checked kernel's variables hold before they are set, once `promote` has them in registers.

The watch does the same for the variables that stay in memory.
"""

from typing import NamedTuple

from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.graph import Function, Node, Region, Subject, Unspecified
from aiocl._compiler.lowering.undefined import alert
from aiocl._core.bytecode import Alert, Byte, Cause, Note


class Piece(NamedTuple):
    """A part of a variable that is a register of its own."""

    region: Region
    start: int
    size: int


def is_mark(node: Node) -> bool:
    """Whether the node says that a variable is declared, or that its function returns."""
    return node.op == "note" and node.imm in (Note.DECLARED, Note.ENDED)


class Lifetimes:
    """A variable that can end also has a flag to say so, whose `get` and `set` name the region."""

    def __init__(self, function: Function) -> None:
        self._function = function
        ends = (
            node.args[0] for node in function.nodes() if is_mark(node) and node.imm == Note.ENDED
        )
        self._mortal = {address.imm for address in ends}
        self._first_values: dict[Piece, Node] = {}

    def apply_mark(self, b: Builder, mark: Node, region: Region, pieces: list[Piece]) -> None:
        if region in self._mortal:
            b.make("set", 0, [b.constant(32, mark.imm == Note.ENDED)], region)
        for piece in pieces if mark.imm == Note.DECLARED else ():
            b.make("set", 0, [b.block.add(_unset(piece, mark.args[2].imm, mark.line))], piece)

    def check_access(self, b: Builder, region: Region) -> None:
        if region in self._mortal:
            alert(b, b.make("get", 32, [], region), Subject(Alert.ENDED, region.name))

    def first_value(self, variable: Piece | Region, bits: int) -> Node:
        """What a variable holds if a jump has skipped its declaration."""
        if isinstance(variable, Region):
            return self._function.constant(bits, 0)
        if variable not in self._first_values:
            line = variable.region.line
            self._first_values[variable] = _unset(
                variable, Unspecified(Cause.UNSET, 0, variable.region.name), line
            )
        return self._first_values[variable]

    def finish(self) -> None:
        entry = self._function.blocks[0]
        nodes, entry.nodes = entry.nodes, []
        for node in (*self._first_values.values(), *nodes):
            entry.add(node)


def _unset(piece: Piece, about: Unspecified, line: str) -> Node:
    region, start, size = piece
    pattern = region.pattern or bytes([Byte.MEMBER])
    kinds = [pattern[(start + at) % len(pattern)] for at in range(size)]
    bits = sum(0xFF << 8 * at for at, kind in enumerate(kinds) if kind != Byte.PADDING)
    about = about._replace(bits=bits, is_firm=Byte.MEMBER in kinds)
    return Node("unspecified", container(8 * size), [], about, line)
