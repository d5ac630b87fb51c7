"""What bytecode says of the source's variables and types, and of its own taps. It is plain data."""

from enum import IntEnum
from typing import Any, NamedTuple


class TypeKind(IntEnum):
    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2
    BOOL = 3
    POINTER = 4
    VECTOR = 5
    ARRAY = 6
    STRUCT = 7
    UNION = 8
    OPAQUE = 9  # an image, a sampler, an event or void


class SourceType(NamedTuple):
    """Other types are given by their positions in `Symbols.types`."""

    name: str
    kind: int
    size: int
    element: int = -1
    """What a pointer points to, or what a vector or an array has `length` of."""
    length: int = 0
    members: tuple[tuple[str, int, int], ...] = ()
    """The name, offset and type of each member. A struct or union inside may have no name."""
    labels: tuple[tuple[int, str], ...] = ()
    """The values of an enum, with their names."""


class SourceVariable(NamedTuple):
    """A function that is called in several places has its variables once for each."""

    name: str
    type: int
    scope: int
    """A position in `Symbols.scopes`, or -1 for a variable in local, constant or global memory."""
    line: int
    """That of its declaration, or 0 for an argument."""
    function: str
    """If it has no scope: the function that it is in, if any."""
    region: int
    """The region that it is in, or -1 if it lives in registers."""
    pieces: tuple[tuple[int, int, int], ...]
    """For each part that is in a register: its offset, its size, and the slot that has a copy."""
    target: int
    """For a pointer: the one region that it ever points into, or else -1."""

    @property
    def is_at_program_scope(self) -> bool:
        return self.scope < 0 and not self.function


class Point(NamedTuple):
    """What a `tap` instruction stands for."""

    kind: int
    """A `Tap`."""
    frame: int = -1
    size: int = 0
    """Of a store, in bytes."""
    is_float: bool = False
    continues: bool = False
    """Whether a store is a later piece of the one before, as a vector's second component is."""
    branch: int = 0
    """A branch's number in its line. The tap is for one `way` of it."""
    way: int = 0
    operation: str = ""
    """What gives a float result, as `ir.operation_of` names it."""
    operands: tuple[tuple[int, int, tuple[int, ...]], ...] = ()
    """For each of its operands: the `TypeKind` and size of the components, and their slots."""


class Symbols(NamedTuple):
    types: tuple[SourceType, ...] = ()
    variables: tuple[SourceVariable, ...] = ()
    """One that lives in registers has the address of the region `FIRST_KEPT` plus its position."""
    scopes: tuple[int, ...] = ()
    """For each block of the source, the one around it, or -1 for the whole of a function."""
    slot_sizes: bytes = b""
    points: tuple[Point, ...] = ()

    @property
    def keeps_variables(self) -> bool:
        return bool(self.variables or self.slot_sizes)

    @classmethod
    def from_tuples(cls, fields: tuple[Any, ...]) -> "Symbols":
        plain = cls(*fields)
        return plain._replace(
            types=tuple(map(SourceType._make, plain.types)),
            variables=tuple(map(SourceVariable._make, plain.variables)),
            points=tuple(map(Point._make, plain.points)),
        )
