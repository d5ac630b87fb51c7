"""LLVM's types, each with its layout in memory on spir64."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from aiocl._model import cached_property


class Kind(Enum):
    INTEGER = auto()
    FLOAT = auto()
    POINTER = auto()
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()
    HANDLE = auto()  # `target("spirv.Event")` and the like: an event, an image, a sampler
    FUNCTION = auto()  # only a call of a variadic function spells one out
    EMPTY = auto()  # `void`, `label` and `metadata`, which take no memory


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Type:
    """A scalar, or `count` times `element`, or a struct of `fields`. The functions below make them.

    Two named structs are equal if their names are. Other types are equal if their parts are.
    """

    def __init__(self, kind: Kind, size: int, align: int, bits: int = 0, name: str = "") -> None:
        self.kind = kind
        self.size = size
        self.align = align
        self.bits = bits
        """The width of a scalar, or of each component of a vector."""
        self.name = name
        """The name of a named struct or a handle, or the keyword of a type such as `float`."""
        self.is_float = kind is Kind.FLOAT
        """Also true of a vector of floats."""
        self.space = 0
        """The address space that a pointer points into."""
        self.element: Type | None = None
        """What a vector or an array holds, or what a function returns."""
        self.count = 1
        self.fields: tuple[Type, ...] = ()
        """The members of a struct, or the fixed parameters of a function."""
        self.offsets: tuple[int, ...] = ()
        self.is_packed = False
        self.details = ""
        """What follows a handle's name, such as an image's dimensions."""

    def _identity(self) -> tuple[object, ...]:
        if self.name:
            return self.kind, self.name, self.details
        parts = self.element, self.count, self.fields, self.is_packed
        return self.kind, self.bits, self.space, *parts

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Type) and self._identity() == other._identity())

    def __hash__(self) -> int:
        return hash((self.name, self.bits))

    def member(self, index: int) -> tuple[int, "Type"]:
        """The offset and type of an element or a field."""
        if self.element is None:
            return self.offsets[index], self.fields[index]
        return index * self.element.size, self.element

    @cached_property
    def leaves(self) -> list[tuple[int, int]]:
        """The offset in bytes and the width in bits of each scalar in a value of this type."""
        if self.element is None and self.bits:
            return [(0, self.bits)]
        members = map(self.member, range(self.count if self.element else len(self.fields)))
        return [(start + at, bits) for start, member in members for at, bits in member.leaves]


def _power_of_two_bytes(bits: int) -> int:
    return 1 << ((bits + 7) // 8 - 1).bit_length()


def _new_integer(bits: int) -> Type:
    align = min(_power_of_two_bytes(bits), 8)  # the data layout lists no integer wider than i64
    return Type(Kind.INTEGER, round_up((bits + 7) // 8, align), align, bits)


def _new_pointer(space: int) -> Type:
    result = Type(Kind.POINTER, 8, 8, 64)
    result.space = space
    return result


# A source can name any width and any address space, so a long-lived process must not keep them all.
# Each of the usual ones has a single object, which other modules compare with `is`.
_USUAL_INTEGERS = {bits: _new_integer(bits) for bits in (1, 8, 16, 32, 64, 128)}
_USUAL_POINTERS = {space: _new_pointer(space) for space in range(5)}


def integer(bits: int) -> Type:
    return _USUAL_INTEGERS.get(bits) or _new_integer(bits)


def pointer(space: int) -> Type:
    return _USUAL_POINTERS.get(space) or _new_pointer(space)


@lru_cache(256)
def vector(element: Type, count: int) -> Type:
    size = _power_of_two_bytes(element.bits * count)
    result = Type(Kind.VECTOR, size, size, element.bits)
    result.is_float, result.element, result.count = element.is_float, element, count
    return result


def array(element: Type, count: int) -> Type:
    result = Type(Kind.ARRAY, element.size * count, element.align)
    result.element, result.count = element, count
    return result


def struct(fields: Sequence[Type], is_packed: bool = False, name: str = "") -> Type:
    offsets, size, align = [], 0, 1
    for field in fields:
        field_align = 1 if is_packed else field.align
        offsets.append(round_up(size, field_align))
        size, align = offsets[-1] + field.size, max(align, field_align)
    result = Type(Kind.STRUCT, round_up(size, align), align, name=name)
    result.fields, result.offsets, result.is_packed = tuple(fields), tuple(offsets), is_packed
    return result


def handle(name: str, details: str) -> Type:
    result = Type(Kind.HANDLE, 8, 8, 64, name)
    result.details = details
    return result


def variadic_function(result_type: Type, parameters: Sequence[Type]) -> Type:
    result = Type(Kind.FUNCTION, 0, 1)
    result.element, result.fields = result_type, tuple(parameters)
    return result


VOID, LABEL, METADATA = (Type(Kind.EMPTY, 0, 1, name=n) for n in ("void", "label", "metadata"))
HALF, BFLOAT, FLOAT, DOUBLE, FP128 = (
    Type(Kind.FLOAT, bits // 8, bits // 8, bits, name)
    for name, bits in {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}.items()
)
